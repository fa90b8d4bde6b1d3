package allocator

import (
	"context"
	"errors"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/migslice/migslice/pkg/api"
)

// visit makes the API agree with what has been decided for a pod. The queue hands
// a pod to one worker at a time, so the writes for a pod never cross.
func (a *allocator) visit(ctx context.Context, uid types.UID) error {
	var p pod
	var placed placement
	var news obstacle
	var seen []*resourceapi.ResourceClaim
	var early []neededClaim
	a.update(func(s *state) {
		if live := s.ring(uid); live != nil {
			if p, news, early = *live, live.takeNews(), s.earlyClaims(live); live.placement != nil {
				placed, seen = *live.placement, s.seenClaims(live)
			}
		}
	})
	if p.Pod == nil {
		return nil
	}
	ctx = klog.NewContext(ctx, klog.FromContext(ctx).WithValues("pod", klog.KObj(p.Pod)))

	switch {
	case p.takingBack:
		return a.takeBack(ctx, p, placed.node)
	case placed.failure != "":
		klog.FromContext(ctx).Info("Failing the pod", "reason", placed.failure)
		return a.writer.failPod(ctx, p.Pod, placed.failure)
	case p.placement != nil && !placed.committed:
		return a.commit(ctx, p, placed, seen)
	case p.placement == nil:
		return errors.Join(a.wait(ctx, p, news), a.writer.createEarly(ctx, p.Pod, early))
	}
	return nil
}

// ring does what time has made due for an entry of the agenda, and returns it if it is a pod.
func (s *state) ring(uid types.UID) *pod {
	if uid == alarm {
		s.permissionsChanged()
	}
	p := s.pods[uid]
	switch {
	case p == nil:
	case p.isStandIn:
		s.expire(p.earmark)
		return nil
	case p.placement != nil:
		s.review(p)
	case p.line != nil && p.setbacks.pause > 0:
		if left := p.setbacks.until.Sub(s.clock.Now()); left > 0 {
			s.agenda.routine(uid, left)
		} else if p.line.verdict != nil && p.line.verdict.stage == setBack {
			s.review(p)
		}
	}
	return p
}

// wait writes the condition before any eviction, so that the next leader knows the room.
func (a *allocator) wait(ctx context.Context, p pod, news obstacle) error {
	if news != (obstacle{}) {
		if err := a.tell(ctx, p, news); err != nil {
			return err
		}
	}
	return a.evict(ctx, p.Pod, p.earmark)
}

func (a *allocator) commit(ctx context.Context, p pod, placed placement, seen []*resourceapi.ResourceClaim) error {
	err := a.writer.allocateClaims(ctx, p.Pod, p.demand.claims, placed, seen)
	if err == nil {
		err = a.writer.handToScheduler(ctx, p.Pod, placed)
	}
	if refusal, refused := errors.AsType[refusedError](err); refused && placed.node != "" {
		klog.FromContext(ctx).Info("Taking slices back", "reason", err)
		a.withPod(p.UID, func(s *state, live *pod) { s.takeBack(live, obstacle{api.ReasonClaimRefused, refusal.Error()}) })
		return nil
	}
	if err != nil {
		return err
	}
	klog.FromContext(ctx).V(2).Info("Allocated", "node", placed.node, "slices", placed.shares)
	a.withPod(p.UID, func(_ *state, live *pod) { live.placement.committed = true })
	// A pod that an earlier leader placed has not waited for us.
	if !p.waiting.since.IsZero() && placed.node != "" {
		allocationDuration.Observe(time.Since(p.waiting.since).Seconds())
	}
	return nil
}

// takeBack clears a pod's claims. After a veto the scheduler can still bind the
// pod at any moment, so it looks before and after, and a bound pod keeps its slices.
func (a *allocator) takeBack(ctx context.Context, p pod, nodeName string) error {
	keptByBinding := func() (bool, error) {
		if nodeName == "" || p.setbacks.last.reason != api.ReasonSchedulerVeto {
			return false, nil
		}
		current, err := a.writer.currentPod(ctx, p.Pod)
		if err != nil || current.Spec.NodeName != nodeName {
			return false, err
		}
		a.withPod(p.UID, func(s *state, live *pod) { s.cancelTakeBack(live, current) })
		return true, nil
	}
	if kept, err := keptByBinding(); kept || err != nil {
		return err
	}
	if err := a.writer.clearClaims(ctx, p.Pod, p.demand.claims); err != nil {
		return err
	}
	if kept, err := keptByBinding(); kept || err != nil {
		return err
	}
	a.withPod(p.UID, (*state).finishTakeBack)
	return nil
}
