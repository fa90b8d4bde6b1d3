package allocator

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/migslice/migslice/pkg/api"
)

// retrySeconds keeps a workload that does not fit out of its queue until we recall
// it. Each return may preempt others.
const retrySeconds = 3600

// visitKueue is visit for a Workload or an AdmissionCheck.
func (a *allocator) visitKueue(ctx context.Context, uid types.UID) error {
	var write func() error
	a.update(func(s *state) {
		if check := s.queues.checks[uid]; check != nil {
			write = func() error { return a.writer.activate(ctx, check.DeepCopy()) }
		} else if w := s.queues.workloads[uid]; w != nil && s.checkOf(w) != nil {
			object, checkName, reply, reservation := w.DeepCopy(), s.checkOf(w).Name, s.dueAnswer(w), ""
			if w.seats != nil {
				reservation = encodeSeats(w.seats)
			}
			write = func() error { return a.writer.answer(ctx, object, checkName, reply, reservation) }
		}
	})
	if write == nil {
		return nil
	}
	return client.IgnoreNotFound(write())
}

func (w writer) activate(ctx context.Context, check *kueueapi.AdmissionCheck) error {
	active := metav1.Condition{Type: kueueapi.AdmissionCheckActive, Status: metav1.ConditionTrue, Reason: "Active", Message: "migslice serves this check"}
	if !meta.SetStatusCondition(&check.Status.Conditions, active) {
		return nil
	}
	return w.kueue.Status().Update(ctx, check)
}

// answer stores the reservation before it says Ready. Each write holds only if the
// workload is still as it was when the answer was given.
func (w writer) answer(ctx context.Context, workload *kueueapi.Workload, checkName kueueapi.AdmissionCheckReference, reply answer, reservation string) error {
	unchanged := func() client.Patch {
		return client.MergeFromWithOptions(workload.DeepCopy(), client.MergeFromWithOptimisticLock{})
	}
	if patch := unchanged(); workload.Annotations[api.ReservationAnnotation] != reservation {
		if metav1.SetMetaDataAnnotation(&workload.ObjectMeta, api.ReservationAnnotation, reservation); reservation == "" {
			delete(workload.Annotations, api.ReservationAnnotation)
		}
		if err := w.kueue.Patch(ctx, workload, patch); err != nil {
			return fmt.Errorf("store the reservation of Workload %s: %w", workload.Name, err)
		}
	}

	patch, status := unchanged(), &workload.Status
	check := &status.AdmissionChecks[slices.IndexFunc(status.AdmissionChecks, func(c kueueapi.AdmissionCheckState) bool { return c.Name == checkName })]
	switch {
	case reply.recall && check.State == kueueapi.CheckStateRetry:
		*check = kueueapi.AdmissionCheckState{Name: checkName, State: kueueapi.CheckStatePending, Message: "trying again", LastTransitionTime: metav1.Now()}
		// A time in the past would send Kueue 0.17 down a path that forgets to charge claims.
		if status.RequeueState != nil {
			status.RequeueState.RequeueAt = nil
		}
		// Kueue looks again at a workload with claims only if one of its conditions changes.
		if evicted := meta.FindStatusCondition(status.Conditions, kueueapi.WorkloadEvicted); evicted != nil {
			evicted.Message = check.Message
		}
	case reply.state == "" || check.State != kueueapi.CheckStatePending || check.State == reply.state && check.Message == reply.message:
		return nil
	default:
		check.State, check.Message, check.LastTransitionTime = reply.state, reply.message, metav1.Now()
		check.RequeueAfterSeconds, check.PodSetUpdates = nil, nil
		if reply.state == kueueapi.CheckStateRetry {
			check.RequeueAfterSeconds = new(int32(retrySeconds))
			// Left to itself, Kueue 0.17.0 evicts, and so frees the quota, only after the delay.
			meta.SetStatusCondition(&status.Conditions, metav1.Condition{
				Type: kueueapi.WorkloadEvicted, Status: metav1.ConditionTrue, Reason: kueueapi.WorkloadEvictedByAdmissionCheck,
				Message: reply.message, ObservedGeneration: workload.Generation,
			})
		}
		// Kueue adds this annotation itself, but only with one of its feature gates on.
		for _, podSet := range workload.Spec.PodSets {
			check.PodSetUpdates = append(check.PodSetUpdates,
				kueueapi.PodSetUpdate{Name: podSet.Name, Annotations: map[string]string{kueueapi.WorkloadAnnotation: workload.Name}})
		}
	}
	if err := w.kueue.Status().Patch(ctx, workload, patch); err != nil {
		return fmt.Errorf("answer Workload %s: %w", workload.Name, err)
	}
	return nil
}
