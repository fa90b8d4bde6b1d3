package dra

import (
	"context"
	"encoding/json"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	resourceapply "k8s.io/client-go/applyconfigurations/resource/v1"
	"k8s.io/client-go/util/retry"

	"github.com/migslice/migslice/pkg/api"
)

// statusBackoff waits out a brief API failure, because the kubelet repeats a
// failed Prepare only after a minute.
var statusBackoff = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Steps: 9}

// retractTimeout bounds how long an unreachable API server delays a pod's end.
const retractTimeout = 2 * time.Second

// reportDevices records in the claim which slices exist for it.
func (p *plugin) reportDevices(ctx context.Context, claim claimRef, devices []preparedDevice) error {
	status := resourceapply.ResourceClaimStatus()
	for _, device := range devices {
		data, err := json.Marshal(api.DeviceStatus{
			Slice:             device.Slice,
			ParentUUID:        device.parent.UUID,
			GPUInstanceID:     device.GPUInstanceID,
			ComputeInstanceID: device.ComputeInstanceID,
			UUID:              device.UUID,
		})
		if err != nil {
			return err
		}
		status.WithDevices(resourceapply.AllocatedDeviceStatus().
			WithDriver(api.DriverName).
			WithPool(p.nodeName).
			WithDevice(api.DeviceName(device.Slice)).
			WithData(runtime.RawExtension{Raw: data}))
	}
	mayPass := func(err error) bool {
		return ctx.Err() == nil && !claimIsGone(err) && !apierrors.IsInvalid(err) && !apierrors.IsForbidden(err)
	}
	return retry.OnError(statusBackoff, mayPass, func() error { return p.applyStatus(ctx, claim, status) })
}

// retractDevices undoes reportDevices.
func (p *plugin) retractDevices(ctx context.Context, claim claimRef) error {
	ctx, cancel := context.WithTimeout(ctx, retractTimeout)
	defer cancel()
	if err := p.applyStatus(ctx, claim, resourceapply.ResourceClaimStatus()); !claimIsGone(err) {
		return err
	}
	return nil
}

func (p *plugin) applyStatus(ctx context.Context, claim claimRef, status *resourceapply.ResourceClaimStatusApplyConfiguration) error {
	_, err := p.client.ResourceV1().ResourceClaims(claim.Namespace).ApplyStatus(ctx,
		resourceapply.ResourceClaim(claim.Name, claim.Namespace).WithUID(claim.UID).WithStatus(status),
		metav1.ApplyOptions{FieldManager: api.DriverName, Force: true})
	return err
}

// claimIsGone includes a conflict: a forced apply meets one only over the UID.
func claimIsGone(err error) bool {
	return apierrors.IsNotFound(err) || apierrors.IsConflict(err)
}
