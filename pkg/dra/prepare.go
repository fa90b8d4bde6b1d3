package dra

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/mig"
)

// preparedDevice is an allocated device whose slice exists.
type preparedDevice struct {
	mig.Instance
	parentUUID  string
	parentMinor int
}

func (p *plugin) PrepareResourceClaims(ctx context.Context, claims []*resourceapi.ResourceClaim) (map[types.UID]kubeletplugin.PrepareResult, error) {
	prepared, errs := concurrently(claims, func(claim *resourceapi.ResourceClaim) ([]kubeletplugin.Device, error) {
		start := time.Now()
		devices, err := p.prepare(ctx, claim)
		prepareDuration.observe("prepare", start, err)
		return devices, err
	})
	results := map[types.UID]kubeletplugin.PrepareResult{}
	for i, claim := range claims {
		results[claim.UID] = kubeletplugin.PrepareResult{Devices: prepared[i], Err: errs[i]}
	}
	return results, nil
}

// prepare leaves the slices that it made in place when it fails. They may be in
// use since an earlier call, and the kubelet will retry or unprepare the claim.
func (p *plugin) prepare(ctx context.Context, claim *resourceapi.ResourceClaim) ([]kubeletplugin.Device, error) {
	owner := claimRef{UID: claim.UID, Namespace: claim.Namespace, Name: claim.Name}
	allocated, err := api.AllocatedDevices(claim)
	if err != nil {
		return nil, err
	}
	if err := p.cancelRelease(claim.UID); err != nil {
		return nil, err
	}
	prepared, errs := concurrently(allocated, func(device api.AllocatedDevice) (preparedDevice, error) {
		// The kubelet does not check this.
		if device.Node != p.NodeName {
			return preparedDevice{}, fmt.Errorf("%s is allocated on node %s, and this is %s", api.DeviceName(device.Slice), device.Node, p.NodeName)
		}
		return p.gpu(device.GPU).create(ctx, owner, device.Slice)
	})
	for i, err := range errs {
		if err != nil {
			errs[i] = p.explainFailure(ctx, claim, owner, allocated[i].Slice, err)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	if err := p.specs.write(owner, prepared); err != nil {
		return nil, fmt.Errorf("write the CDI spec: %w", err)
	}
	if err := p.reportDevices(ctx, owner, prepared); err != nil {
		return nil, fmt.Errorf("write the claim's device status: %w", err)
	}

	var devices []kubeletplugin.Device
	for _, device := range allocated {
		devices = append(devices, kubeletplugin.Device{
			Requests:     []string{device.Request},
			PoolName:     device.Node,
			DeviceName:   api.DeviceName(device.Slice),
			CDIDeviceIDs: []string{cdiDeviceID(claim.UID, device.Slice)},
		})
	}
	return devices, nil
}

// explainFailure has the allocator fail the pods that wait for a hopeless slice. It
// spares those of a claim that has been prepared, which may be running.
func (p *plugin) explainFailure(ctx context.Context, claim *resourceapi.ResourceClaim, owner claimRef, slice geometry.Slice, cause error) error {
	err := fmt.Errorf("cut %s on node %s: %w", api.DeviceName(slice), p.NodeName, cause)
	if _, hopeless := errors.AsType[hopelessError](cause); !hopeless || p.specs.exists(claim.UID) {
		return err
	}
	p.warnPods(claim, api.ReasonSliceFailed, err.Error())
	return errors.Join(err, p.reportFailure(ctx, owner, slice, err.Error()))
}

// concurrently calls do for all items at once, and returns each one's outcome.
func concurrently[Item, Result any](items []Item, do func(Item) (Result, error)) ([]Result, []error) {
	results, errs := make([]Result, len(items)), make([]error, len(items))
	var group sync.WaitGroup
	for i, item := range items {
		group.Go(func() { results[i], errs[i] = do(item) })
	}
	group.Wait()
	return results, errs
}
