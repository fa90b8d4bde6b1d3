package allocator

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/firstfit"
)

const (
	// schedulerPatience outlasts the scheduler's longest backoff, 10 s by default.
	schedulerPatience = 12 * time.Second
	firstSetbackPause = time.Second
	maxSetbackPause   = time.Minute
)

// placement is where a pod's slices are. It holds them in the pod's name from the
// moment of the decision, when their claims may not even exist.
type placement struct {
	// node is empty for a pod that needs no slice.
	node string
	// shares has the devices of each claim in the pod's demand.
	shares [][]api.AllocatedDevice
	since  time.Time
	// whileGated means that the scheduler had not yet seen the pod, so that any
	// refusal on it is about this placement.
	whileGated bool
	committed  bool
	// failure is why the plugin has given up on one of the slices.
	failure string
}

// setbacks remembers the placements that a pod lost, so that it does not spin.
type setbacks struct {
	last  obstacle
	pause time.Duration
	// until is when the pod may try again what failed.
	until time.Time
	// vetoed are the nodes to avoid until then.
	vetoed sets.Set[string]
}

// blocks reports whether the pod must keep away from a node for now.
func (b setbacks) blocks(nodeName string, now time.Time) bool {
	return now.Before(b.until) && (b.last.reason == api.ReasonClaimRefused || b.vetoed.Has(nodeName))
}

func (s *state) place(p *pod, nodeName string, shares [][]api.AllocatedDevice) {
	// Coming back to a vetoed node starts a new round, in which the others get a turn too.
	if p.setbacks.vetoed.Has(nodeName) {
		p.setbacks.vetoed = nil
	}
	p.placement = &placement{node: nodeName, shares: shares, since: s.clock.Now(), whileGated: len(p.Spec.SchedulingGates) > 0}
	s.hold(p)
	s.charge(p)
	s.updateHolder(p)
}

func (s *state) hold(p *pod) {
	if p.placement != nil {
		s.slices.Hold(firstfit.Holder(p.UID), p.placement.node, p.slices())
	}
}

// adopt recovers the placement that an earlier leader wrote. If it wrote only a
// part, the pod cannot have started, and that part is taken back.
func (s *state) adopt(p *pod) {
	if p.demand, _ = s.resolve(p); p.demand == nil {
		return
	}
	var shares [][]api.AllocatedDevice
	nodes := sets.New[string]()
	for _, needed := range p.demand.claims {
		claim := s.claimOf(p, needed)
		if claim != nil && isHeldFor(claim, p.Pod) && len(devicesOf(claim)) > 0 {
			shares = append(shares, devicesOf(claim))
			nodes.Insert(devicesOf(claim)[0].Node)
		}
	}
	switch {
	case len(shares) == 0:
		return
	case len(shares) == len(p.demand.claims) && nodes.Len() == 1:
		s.place(p, nodes.UnsortedList()[0], shares)
		p.placement.committed = len(p.Spec.SchedulingGates) == 0 &&
			api.Condition(p.Pod, api.AllocatedCondition).Status == corev1.ConditionTrue
	default:
		p.takingBack = true
	}
	s.agenda.urgent(p.UID)
}

// noticeLateAllocation is for a write of an earlier leader that lands after we took
// over, when its slices may be another pod's. Only a bound pod keeps them.
func (s *state) noticeLateAllocation(claim *resourceapi.ResourceClaim) {
	p := s.pods[owningPod(claim)]
	if p == nil || p.line == nil || len(devicesOf(claim)) == 0 {
		return
	}
	s.dequeue(p)
	if p.Spec.NodeName == "" {
		p.takingBack = true
		s.agenda.urgent(p.UID)
	} else if s.adopt(p); p.placement != nil {
		p.placement.committed = false
	}
}

// reviewPlacement takes slices back from a pod that the scheduler will not bind
// to their node.
func (s *state) reviewPlacement(p *pod) {
	if p.placement.node == "" {
		return
	}
	if p.Spec.NodeName != "" {
		if p.Spec.NodeName != p.placement.node {
			s.takeBack(p, obstacle{api.ReasonSchedulerVeto, "the pod was bound to another node than that of its slices"})
		} else {
			s.noticeFailedSlices(p)
		}
		return
	}
	if s.node(p.placement.node).object == nil {
		s.takeBack(p, obstacle{api.ReasonSchedulerVeto, "node " + p.placement.node + " is gone"})
		return
	}
	scheduled := api.Condition(p.Pod, corev1.PodScheduled)
	if scheduled.Status != corev1.ConditionFalse || scheduled.Reason == corev1.PodReasonSchedulingGated || s.schedulerLags(p, scheduled) {
		return
	}
	// Any other refusal may be old or passing, so the scheduler gets another turn.
	certain := p.placement.whileGated && scheduled.Reason == corev1.PodReasonUnschedulable
	if !certain && s.storage.isProvisioning(p.Pod, p.placement.node) {
		p.placement.since = s.clock.Now()
	}
	if left := schedulerPatience - s.clock.Since(p.placement.since); !certain && left > 0 {
		s.agenda.routine(p.UID, left)
		return
	}
	p.setbacks.vetoed = p.setbacks.vetoed.Union(sets.New(p.placement.node))
	s.takeBack(p, obstacle{api.ReasonSchedulerVeto, fmt.Sprintf("the scheduler refused node %s: %s", p.placement.node, scheduled.Message)})
}

// schedulerLags reports whether a refusal is about a claim that the scheduler had not yet
// seen allocated. It will try again, however long its queue. Taking the slices back would
// have it search all nodes for devices, and fall further behind.
func (s *state) schedulerLags(p *pod, refusal corev1.PodCondition) bool {
	return slices.ContainsFunc(p.demand.claims, func(needed neededClaim) bool {
		claim := s.claimOf(p, needed)
		return claim != nil && isHeldFor(claim, p.Pod) && len(devicesOf(claim)) > 0 &&
			refusal.Reason == corev1.PodReasonSchedulerError && strings.Contains(refusal.Message, "claim "+p.Namespace+"/"+needed.name)
	})
}

// noticeFailedSlices ends a bound pod whose slice the plugin has given up on. Such a
// pod can go to no other node, but its controller's next one can.
func (s *state) noticeFailedSlices(p *pod) {
	for _, key := range p.claimKeys {
		if claim := s.claims[key]; claim != nil && api.SliceFailure(claim) != "" {
			p.placement.failure = api.SliceFailure(claim)
			s.agenda.urgent(p.UID)
		}
	}
}

// takeBack starts to undo a placement. Its hold stays until the claims are clear.
func (s *state) takeBack(p *pod, why obstacle) {
	p.takingBack = true
	p.setbacks.last = why
	p.setbacks.pause = min(max(2*p.setbacks.pause, firstSetbackPause), maxSetbackPause)
	s.agenda.urgent(p.UID)
}

// finishTakeBack runs once the pod's claims are clear.
func (s *state) finishTakeBack(p *pod) {
	p.takingBack, p.placement = false, nil
	p.setbacks.until = s.clock.Now().Add(p.setbacks.pause)
	s.release(p.UID)
	s.charge(p)
	s.updateHolder(p)
	s.leaveSeat(p)
	s.wakeSharers(p)
	s.review(p)
}

// cancelTakeBack runs when the scheduler turns out to have bound the pod after all.
func (s *state) cancelTakeBack(p *pod, bound *corev1.Pod) {
	p.Pod, p.takingBack, p.placement.committed = bound, false, false
	s.agenda.urgent(p.UID)
}
