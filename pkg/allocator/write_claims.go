package allocator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/migslice/migslice/pkg/api"
)

// writer carries decisions to the API. Each of its methods can be repeated after
// a failure, whether or not the failed write took effect.
type writer struct {
	client kubernetes.Interface
	kueue  client.Client
}

// refusedError is a failure that repeating the write will not cure.
type refusedError struct {
	error
}

// markRefusal makes a [refusedError] of a denial by admission or a missing object.
func markRefusal(err error) error {
	_, marked := errors.AsType[refusedError](err)
	if marked || apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsNotFound(err) {
		return refusedError{err}
	}
	return err
}

// allocateClaims gives each of a pod's claims its share of a placement.
func (w writer) allocateClaims(ctx context.Context, pod *corev1.Pod, claims []neededClaim, placed placement, seen []*resourceapi.ResourceClaim) error {
	var group errgroup.Group
	for i, needed := range claims {
		group.Go(func() error {
			if err := w.allocateClaim(ctx, pod, needed, seen[i], allocation(placed.shares[i])); err != nil {
				return markRefusal(fmt.Errorf("ResourceClaim %s: %w", needed.name, err))
			}
			return nil
		})
	}
	return group.Wait()
}

func (w writer) allocateClaim(ctx context.Context, pod *corev1.Pod, needed neededClaim, seen *resourceapi.ResourceClaim, wanted *resourceapi.AllocationResult) (err error) {
	claims := w.client.ResourceV1().ResourceClaims(pod.Namespace)
	// The cache will do where a write follows, which fails if the claim has changed since.
	claim := seen.DeepCopy()
	if claim == nil || claim.Status.Allocation != nil || checkIsNeeded(claim, needed, pod) != nil {
		if claim, err = w.getOrCreateClaim(ctx, pod, needed); err != nil {
			return err
		}
	}
	if err := checkIsNeeded(claim, needed, pod); err != nil {
		return refusedError{err}
	}
	// With this finalizer, kube-controller-manager releases the claim when its pods end.
	if controllerutil.AddFinalizer(claim, resourceapi.Finalizer) {
		if claim, err = claims.Update(ctx, claim, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	// An allocation cannot be changed, only cleared.
	if current := claim.Status.Allocation; current != nil && !equality.Semantic.DeepEqual(current.Devices, wanted.Devices) {
		if claim, err = w.leaveClaim(ctx, pod, claim); err != nil {
			return err
		}
		if claim.Status.Allocation != nil {
			return refusedError{errors.New("other pods have it with other slices")}
		}
	}
	if resourceclaim.IsReservedForPod(pod, claim, false) {
		return nil
	}
	claim.Status.Allocation = cmp.Or(claim.Status.Allocation, wanted)
	claim.Status.ReservedFor = append(claim.Status.ReservedFor, resourceapi.ResourceClaimConsumerReference{Resource: "pods", Name: pod.Name, UID: pod.UID})
	_, err = claims.UpdateStatus(ctx, claim, metav1.UpdateOptions{})
	return err
}

// checkIsNeeded makes sure that the claim of that name is the one that was placed.
func checkIsNeeded(claim *resourceapi.ResourceClaim, needed neededClaim, pod *corev1.Pod) error {
	switch request := needed.generated; {
	case request == nil && claim.UID != needed.uid:
		return errors.New("it was replaced")
	case request != nil && owningPod(claim) != pod.UID:
		return errMadeForAnother
	case request != nil && !equality.Semantic.DeepEqual(claim.Spec, request.ClaimSpec()):
		return fmt.Errorf("it does not ask for %d x %s", request.Count, request.Profile.Dotted())
	}
	return checkUsable(claim, pod)
}

func (w writer) getOrCreateClaim(ctx context.Context, pod *corev1.Pod, needed neededClaim) (*resourceapi.ResourceClaim, error) {
	claims, name := w.client.ResourceV1().ResourceClaims(pod.Namespace), needed.name
	if !needed.madeByUs() {
		return claims.Get(ctx, name, metav1.GetOptions{})
	}
	created, err := claims.Create(ctx, &resourceapi.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{
			Name:            name,
			Labels:          api.ManagedLabels(),
			Finalizers:      []string{resourceapi.Finalizer},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID, Controller: new(true)}},
		},
		Spec: needed.generated.ClaimSpec(),
	}, metav1.CreateOptions{})
	// A quota that the claim itself has filled says Forbidden, not AlreadyExists.
	if apierrors.IsAlreadyExists(err) || apierrors.IsForbidden(err) {
		if existing, getErr := claims.Get(ctx, name, metav1.GetOptions{}); !apierrors.IsNotFound(getErr) {
			return existing, getErr
		}
	}
	return created, err
}

// clearClaims undoes allocateClaims, except that the claims stay.
func (w writer) clearClaims(ctx context.Context, pod *corev1.Pod, claims []neededClaim) error {
	for _, needed := range claims {
		claim, err := w.client.ResourceV1().ResourceClaims(pod.Namespace).Get(ctx, needed.name, metav1.GetOptions{})
		if err == nil && isHeldFor(claim, pod) {
			_, err = w.leaveClaim(ctx, pod, claim)
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("clear ResourceClaim %s: %w", needed.name, err)
		}
	}
	return nil
}

// leaveClaim drops the pod's reservation, and with the last one the allocation.
// The API server then drops the devices' status.
func (w writer) leaveClaim(ctx context.Context, pod *corev1.Pod, claim *resourceapi.ResourceClaim) (*resourceapi.ResourceClaim, error) {
	status := &claim.Status
	status.ReservedFor = slices.DeleteFunc(status.ReservedFor, func(consumer resourceapi.ResourceClaimConsumerReference) bool { return consumer.UID == pod.UID })
	if len(status.ReservedFor) == 0 {
		status.Allocation = nil
	}
	return w.client.ResourceV1().ResourceClaims(claim.Namespace).UpdateStatus(ctx, claim, metav1.UpdateOptions{})
}

func allocation(devices []api.AllocatedDevice) *resourceapi.AllocationResult {
	result := &resourceapi.AllocationResult{
		NodeSelector: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchFields: []corev1.NodeSelectorRequirement{api.NodeNamed(devices[0].Node)},
		}}},
		// Without a timestamp, the scheduler of 1.37 can never reserve the claim.
		AllocationTimestamp: new(metav1.Now()),
	}
	for _, device := range devices {
		result.Devices.Results = append(result.Devices.Results, resourceapi.DeviceRequestAllocationResult{
			Request: device.Request, Driver: api.DriverName, Pool: device.Node, Device: api.DeviceName(device.Slice),
		})
	}
	return result
}
