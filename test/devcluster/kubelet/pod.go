package kubelet

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/klog/v2"
	drapb "k8s.io/kubelet/pkg/apis/dra/v1"
	"tags.cncf.io/container-device-interface/pkg/cdi"
)

const (
	// prepareRetryDelay is as long as the real kubelet's, so that a Prepare which
	// fails where it should have waited is not overlooked.
	prepareRetryDelay = time.Minute
	retryDelay        = time.Second
)

// podWorker takes one pod through its life.
type podWorker struct {
	*Kubelet
	pod *corev1.Pod
	// claims have been sent to the plugin, whatever it answered.
	claims  []*drapb.Claim
	started metav1.Time
}

// run follows the real kubelet's order: prepare, run, unprepare, and only then
// report the end. wanted ends when the pod is deleted.
func (w *podWorker) run(ctx, wanted context.Context) {
	w.started = metav1.Now()
	outcome := corev1.PodFailed
	if w.awaitPrepared(ctx, wanted) {
		w.persist(ctx, func() error { return w.report(ctx, corev1.PodRunning, "") })
		lifetime, ending := simulate(w.pod)
		select {
		case <-time.After(lifetime):
			outcome = ending
		case <-wanted.Done():
		}
	}
	if unused := w.users.leave(w.pod.UID, w.claims); len(unused) > 0 {
		w.persist(ctx, func() error { return w.plugin.unprepare(ctx, unused) })
	}
	w.persist(ctx, func() error { return w.report(ctx, outcome, "") })

	<-wanted.Done()
	w.persist(ctx, func() error {
		return unlessGone(w.client.CoreV1().Pods(w.pod.Namespace).Delete(ctx, w.pod.Name,
			metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &w.pod.UID}}))
	})
}

func (w *podWorker) awaitPrepared(ctx, wanted context.Context) bool {
	for wanted.Err() == nil {
		err := w.prepare(ctx)
		if err == nil {
			return true
		}
		w.persist(ctx, func() error { return w.report(ctx, corev1.PodPending, err.Error()) })
		select {
		case <-time.After(prepareRetryDelay):
		case <-wanted.Done():
		}
	}
	return false
}

func (w *podWorker) prepare(ctx context.Context) error {
	var claims []*drapb.Claim
	for _, entry := range w.pod.Spec.ResourceClaims {
		claim, err := w.reservedClaim(ctx, entry)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(claim.Status.Allocation.Devices.Results, func(result resourceapi.DeviceRequestAllocationResult) bool {
			return result.Driver == w.plugin.driver
		}) {
			claims = append(claims, &drapb.Claim{Namespace: claim.Namespace, Name: claim.Name, Uid: string(claim.UID)})
		}
	}
	if len(claims) == 0 {
		return nil
	}
	w.claims = claims
	w.users.join(w.pod.UID, claims)
	devices, err := w.plugin.prepare(ctx, claims)
	if err != nil {
		return err
	}
	specs, err := cdi.NewCache(cdi.WithSpecDirs(w.CDIDir), cdi.WithAutoRefresh(false))
	if err != nil {
		return err
	}
	for _, device := range devices {
		if specs.GetDevice(device) == nil {
			return fmt.Errorf("unresolvable CDI device %s", device)
		}
	}
	return nil
}

func (w *podWorker) reservedClaim(ctx context.Context, entry corev1.PodResourceClaim) (*resourceapi.ResourceClaim, error) {
	name, mustOwn, err := resourceclaim.Name(w.pod, &entry)
	if err != nil {
		return nil, err
	}
	claim, err := w.client.ResourceV1().ResourceClaims(w.pod.Namespace).Get(ctx, *name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if !resourceclaim.IsReservedForPod(w.pod, claim, false) {
		return nil, fmt.Errorf("the pod is not allowed to use ResourceClaim %s", claim.Name)
	}
	if mustOwn {
		err = resourceclaim.IsForPod(w.pod, claim, false)
	}
	return claim, err
}

// persist repeats a step until it works or the kubelet stops.
func (w *podWorker) persist(ctx context.Context, step func() error) {
	_ = wait.PollUntilContextCancel(ctx, retryDelay, true, func(ctx context.Context) (bool, error) {
		err := step()
		if err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "The kubelet will try again", "pod", klog.KObj(w.pod))
		}
		return err == nil, nil
	})
}

// unlessGone ignores that the pod no longer exists under its UID.
func unlessGone(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
