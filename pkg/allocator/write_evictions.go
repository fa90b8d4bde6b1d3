package allocator

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/migslice/migslice/pkg/api"
)

// evictionPatience is how long failures that may pass can keep room earmarked.
const evictionPatience = 30 * time.Second

// evict evicts the victims of a waiter's earmark. Part of a set would leave in vain,
// so it first asks for each whether it may go.
func (a *allocator) evict(ctx context.Context, waiter *corev1.Pod, e *earmark) error {
	var victims []*pod
	a.update(func(s *state) { victims = s.toEvict(e) })
	for _, dryRun := range []bool{true, false} {
		for _, victim := range victims {
			var object *corev1.Pod
			a.update(func(*state) {
				if victim.eviction.by == e {
					object = victim.Pod
				}
			})
			if object == nil {
				return nil
			}
			switch err := a.writer.evict(ctx, object, dryRun); {
			case apierrors.IsNotFound(err):
			case err != nil && !isRefusedEviction(err) && time.Since(e.since) < evictionPatience:
				return err
			case err != nil:
				klog.FromContext(ctx).Info("Giving up the room", "reason", err)
				a.update(func(s *state) { s.evictionRefused(victim, e) })
				return nil
			case !dryRun:
				a.update(func(s *state) { s.evicted(victim, e) })
				a.reportEviction(ctx, object, waiter, e)
			}
		}
	}
	return nil
}

// isRefusedEviction tells a budget's or a webhook's no from an overloaded server.
func isRefusedEviction(err error) bool {
	return apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause) || apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

// evict never hits a later pod of the same name. It does not sleep on a Retry-After,
// as the typed client would, for minutes.
func (w writer) evict(ctx context.Context, pod *corev1.Pod, dryRun bool) error {
	options := &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}}
	if dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	err := w.client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").MaxRetries(0).
		Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: options}).Do(ctx).Error()
	if err != nil {
		return fmt.Errorf("evict pod %s: %w", klog.KObj(pod), err)
	}
	return nil
}

// reportEviction names the waiter only to its own namespace.
func (a *allocator) reportEviction(ctx context.Context, victim, waiter *corev1.Pod, e *earmark) {
	whom := "a pod of another namespace"
	if victim.Namespace == waiter.Namespace {
		whom = "pod " + waiter.Name
	}
	reason, note := api.EventPreempted, "Evicted from node %s to make room for %s, which has a higher priority"
	if e.purpose == moving {
		reason, note = api.EventMoved, "Evicted from node %s to make room for %s; other room is kept for this pod's replacement"
	}
	evictionsFor[e.purpose].Inc()
	a.events.Eventf(victim, nil, corev1.EventTypeNormal, reason, "Evict", note, e.node, whom)
	klog.FromContext(ctx).Info("Evicted a pod", "victim", klog.KObj(victim), "reason", reason, "node", e.node)
}
