package dra

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/klog/v2"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/mig"
)

// preparedDevice is an allocated device whose slice exists.
type preparedDevice struct {
	mig.Instance
	parent *mig.GPU
}

func (p *plugin) PrepareResourceClaims(ctx context.Context, claims []*resourceapi.ResourceClaim) (map[types.UID]kubeletplugin.PrepareResult, error) {
	prepared, errs := concurrently(claims, func(claim *resourceapi.ResourceClaim) ([]kubeletplugin.Device, error) {
		return p.prepare(ctx, claim)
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
	prepared, errs := concurrently(allocated, func(device api.AllocatedDevice) (preparedDevice, error) {
		gpu, err := p.gpuOf(device)
		if err != nil {
			return preparedDevice{}, err
		}
		instance, err := gpu.create(ctx, owner, device.Slice)
		if err != nil {
			return preparedDevice{}, fmt.Errorf("cut %s: %w", api.DeviceName(device.Slice), err)
		}
		return preparedDevice{instance, gpu.GPU}, nil
	})
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	if err := p.specs.write(claim.UID, prepared); err != nil {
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

// gpuOf checks that a device is one of ours, which the kubelet does not.
func (p *plugin) gpuOf(device api.AllocatedDevice) (*gpu, error) {
	name := api.DeviceName(device.Slice)
	if device.Node != p.nodeName {
		return nil, fmt.Errorf("%s is allocated on node %s, and this is %s", name, device.Node, p.nodeName)
	}
	for _, gpu := range p.knownGPUs() {
		shape := gpu.Shape(device.Profile)
		if shape != nil && gpu.Slice(shape, device.Start) == device.Slice && slices.Contains(shape.Starts, device.Start) {
			return gpu, nil
		}
	}
	return nil, fmt.Errorf("node %s has no device %s", p.nodeName, name)
}

func (p *plugin) UnprepareResourceClaims(ctx context.Context, claims []kubeletplugin.NamespacedObject) (map[types.UID]error, error) {
	_, errs := concurrently(claims, func(claim kubeletplugin.NamespacedObject) (struct{}, error) {
		return struct{}{}, p.unprepare(ctx, claimRef{UID: claim.UID, Namespace: claim.Namespace, Name: claim.Name})
	})
	results := map[types.UID]error{}
	for i, claim := range claims {
		results[claim.UID] = errs[i]
	}
	return results, nil
}

func (p *plugin) unprepare(ctx context.Context, claim claimRef) error {
	known := p.knownGPUs()
	_, errs := concurrently(known, func(gpu *gpu) (struct{}, error) {
		return struct{}{}, gpu.destroy(ctx, claim.UID)
	})
	if err := errors.Join(append(errs, p.checkAbsentGPUs(known, claim))...); err != nil {
		return err
	}
	if err := p.specs.remove(claim.UID); err != nil {
		return fmt.Errorf("remove the CDI spec: %w", err)
	}
	// The slices are gone, so the pod must not be kept from ending. The status
	// goes with the allocation at the latest.
	if err := p.retractDevices(ctx, claim); err != nil {
		klog.FromContext(ctx).Error(err, "Could not clear the claim's device status", "claim", claim)
	}
	return nil
}

// checkAbsentGPUs fails while the claim has a slice on a GPU that we cannot reach,
// since the kubelet never asks again after a success.
func (p *plugin) checkAbsentGPUs(known []*gpu, claim claimRef) error {
	files, err := os.ReadDir(p.dataDir)
	if err != nil {
		return err
	}
	for _, file := range files {
		uuid, isCheckpoint := strings.CutSuffix(file.Name(), ".json")
		if !isCheckpoint || slices.ContainsFunc(known, func(g *gpu) bool { return g.UUID == uuid }) {
			continue
		}
		records, err := checkpoint{filepath.Join(p.dataDir, file.Name()), p.bootID}.load()
		if err != nil {
			return err
		}
		if slices.ContainsFunc(records, func(r record) bool { return r.Claim.UID == claim.UID }) {
			return fmt.Errorf("the claim has a slice on %s, which NVML does not show in MIG mode now", uuid)
		}
	}
	return nil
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
