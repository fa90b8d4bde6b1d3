package allocator

import (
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
	"github.com/migslice/migslice/pkg/geometry"
)

// writer carries decisions to the API. Each of its methods can be repeated after
// a failure, whether or not the failed write took effect.
type writer struct {
	client kubernetes.Interface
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
func (w writer) allocateClaims(ctx context.Context, pod *corev1.Pod, claims []api.PodClaim, placed placement) error {
	var group errgroup.Group
	for i, claim := range claims {
		group.Go(func() error {
			if err := w.allocateClaim(ctx, pod, claim, allocation(placed.node, placed.shares[i])); err != nil {
				return markRefusal(fmt.Errorf("ResourceClaim %s: %w", claimName(pod, claim), err))
			}
			return nil
		})
	}
	return group.Wait()
}

func (w writer) allocateClaim(ctx context.Context, pod *corev1.Pod, podClaim api.PodClaim, wanted *resourceapi.AllocationResult) error {
	claims := w.client.ResourceV1().ResourceClaims(pod.Namespace)
	claim, err := w.getOrCreateClaim(ctx, pod, podClaim)
	if err != nil {
		return err
	}
	if err := resourceclaim.IsForPod(pod, claim, false); err != nil {
		return refusedError{err}
	}
	if !equality.Semantic.DeepEqual(claim.Spec, podClaim.ClaimSpec()) {
		return refusedError{fmt.Errorf("it does not ask for %d x %s", podClaim.Count, podClaim.Profile.Dotted())}
	}
	// With this finalizer, kube-controller-manager releases the claim when the pod ends.
	if controllerutil.AddFinalizer(claim, resourceapi.Finalizer) {
		if claim, err = claims.Update(ctx, claim, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	if current := claim.Status.Allocation; current != nil {
		if equality.Semantic.DeepEqual(current.Devices, wanted.Devices) {
			return nil
		}
		// An allocation cannot be changed, only cleared.
		if claim, err = w.clearClaim(ctx, claim); err != nil {
			return err
		}
	}
	claim.Status.Allocation = wanted
	claim.Status.ReservedFor = []resourceapi.ResourceClaimConsumerReference{{Resource: "pods", Name: pod.Name, UID: pod.UID}}
	_, err = claims.UpdateStatus(ctx, claim, metav1.UpdateOptions{})
	return err
}

func (w writer) getOrCreateClaim(ctx context.Context, pod *corev1.Pod, podClaim api.PodClaim) (*resourceapi.ResourceClaim, error) {
	claims, name := w.client.ResourceV1().ResourceClaims(pod.Namespace), claimName(pod, podClaim)
	if podClaim.FromTemplate() {
		return claims.Get(ctx, name, metav1.GetOptions{})
	}
	created, err := claims.Create(ctx, &resourceapi.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{
			Name:            name,
			Labels:          api.ManagedLabels(),
			Finalizers:      []string{resourceapi.Finalizer},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID, Controller: new(true)}},
		},
		Spec: podClaim.ClaimSpec(),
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
func (w writer) clearClaims(ctx context.Context, pod *corev1.Pod, claims []api.PodClaim) error {
	for _, podClaim := range claims {
		name := claimName(pod, podClaim)
		if name == "" {
			continue
		}
		claim, err := w.client.ResourceV1().ResourceClaims(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err == nil && claim.Status.Allocation != nil && slices.Contains(podsUsing(claim), pod.UID) {
			_, err = w.clearClaim(ctx, claim)
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("clear ResourceClaim %s: %w", name, err)
		}
	}
	return nil
}

func (w writer) clearClaim(ctx context.Context, claim *resourceapi.ResourceClaim) (*resourceapi.ResourceClaim, error) {
	// The API server drops the status of devices that are no longer allocated.
	claim.Status.Allocation, claim.Status.ReservedFor = nil, nil
	return w.client.ResourceV1().ResourceClaims(claim.Namespace).UpdateStatus(ctx, claim, metav1.UpdateOptions{})
}

func allocation(nodeName string, share []geometry.Slice) *resourceapi.AllocationResult {
	result := &resourceapi.AllocationResult{
		NodeSelector: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{nodeName}}},
		}}},
		// Without a timestamp, the scheduler of 1.37 can never reserve the claim.
		AllocationTimestamp: new(metav1.Now()),
	}
	for _, slice := range share {
		result.Devices.Results = append(result.Devices.Results, resourceapi.DeviceRequestAllocationResult{
			Request: api.RequestName, Driver: api.DriverName, Pool: nodeName, Device: api.DeviceName(slice),
		})
	}
	return result
}
