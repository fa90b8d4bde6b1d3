package dra

import (
	"context"
	"encoding/json"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"
	resourceapply "k8s.io/client-go/applyconfigurations/resource/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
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
			ParentUUID:        device.parentUUID,
			GPUInstanceID:     device.GPUInstanceID,
			ComputeInstanceID: device.ComputeInstanceID,
			UUID:              device.UUID,
		})
		if err != nil {
			return err
		}
		status.WithDevices(p.deviceStatus(device.Slice).WithData(runtime.RawExtension{Raw: data}))
	}
	return p.persistStatus(ctx, claim, status)
}

// reportFailure records in the claim that it has no slice at a place, and will get none.
func (p *plugin) reportFailure(ctx context.Context, claim claimRef, slice geometry.Slice, message string) error {
	condition := metaapply.Condition().WithType(api.DeviceReady).WithStatus(metav1.ConditionFalse).
		WithReason(api.ReasonSliceFailed).WithMessage(message).WithLastTransitionTime(metav1.Now())
	return p.persistStatus(ctx, claim, resourceapply.ResourceClaimStatus().WithDevices(p.deviceStatus(slice).WithConditions(condition)))
}

func (p *plugin) deviceStatus(slice geometry.Slice) *resourceapply.AllocatedDeviceStatusApplyConfiguration {
	return resourceapply.AllocatedDeviceStatus().WithDriver(api.DriverName).WithPool(p.NodeName).WithDevice(api.DeviceName(slice))
}

func (p *plugin) persistStatus(ctx context.Context, claim claimRef, status *resourceapply.ResourceClaimStatusApplyConfiguration) error {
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

// allocatedClaim returns nil if the claim is gone, or has no allocation any more.
func (p *plugin) allocatedClaim(ctx context.Context, ref claimRef) (*resourceapi.ResourceClaim, error) {
	claim, err := p.client.ResourceV1().ResourceClaims(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil || claim.UID != ref.UID || claim.Status.Allocation == nil {
		return nil, client.IgnoreNotFound(err)
	}
	return claim, nil
}

// claimIsGone includes a conflict: a forced apply meets one only over the UID.
func claimIsGone(err error) bool {
	return apierrors.IsNotFound(err) || apierrors.IsConflict(err)
}
