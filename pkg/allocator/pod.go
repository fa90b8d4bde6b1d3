package allocator

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/nodefit"
	"github.com/migslice/migslice/pkg/quota"
	"github.com/migslice/migslice/pkg/status"
)

// pod is a pod that has not ended. One that needs slices goes from queued, when
// ours is its last gate, to placed, and back again after a setback.
type pod struct {
	*corev1.Pod
	rules     *nodefit.Rules
	requests  amounts
	chargedTo string
	// chargedLabels are those that the pod is filed under as a resident.
	chargedLabels map[string]string
	// limits are the MIG limits that were left to static MIG.
	limits quota.Usage

	generated []api.PodClaim
	claimKeys []types.NamespacedName
	// demand is nil until the pod's claims are known. It does not change while
	// the pod is placed.
	demand *demand
	// priority does not change while the pod is queued.
	priority int32
	// arrival orders the pods that were created within the same second.
	arrival uint64

	// line is nil unless the pod is queued. apart means that it shares none.
	line    *line
	apart   bool
	waiting waiting
	// earmark is the room kept for a waiter, or for the replacement of a pod that is
	// moved. For a stand-in it is the one that it holds.
	earmark  *earmark
	eviction eviction
	// obstacle is why the pod waits, unless it is in a line.
	obstacle obstacle
	notice   notice

	placement *placement
	// takingBack means that the pod's claims must be cleared before it goes on.
	takingBack bool
	setbacks   setbacks

	// seat is the reserved room that the pod is in, if any.
	seat *seat
	// isStandIn marks the model of a pod to come, which the API does not have.
	isStandIn bool
}

// slices returns those that the pod has been given.
func (p *pod) slices() []geometry.Slice {
	if p.placement == nil {
		return nil
	}
	return slicesOf(slices.Concat(p.placement.shares...))
}

// obstacle is the reason and message of a false condition.
type obstacle struct {
	reason, message string
}

var queued = obstacle{api.ReasonQueued, "Kueue has not admitted the pod"}

// compareTurns orders waiters by priority and then by age.
func compareTurns(a, b *pod) int {
	return cmp.Or(
		cmp.Compare(b.priority, a.priority),
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(a.arrival, b.arrival),
	)
}

// review moves a pod on after a change to it or its claims, or after time has passed.
func (s *state) review(p *pod) {
	switch {
	case !s.started || p.takingBack || p.isStandIn:
	case p.placement != nil:
		s.reviewPlacement(p)
	// Kueue admits a pod by removing its gates.
	case len(api.OtherGates(p.Pod)) == 0:
		s.reviewDemand(p)
	case api.Served(p.Pod):
		waiter := status.WaiterOf(p.Pod)
		s.setObstacle(p, obstacle{waiter.Reason, waiter.Message})
	}
}

func (s *state) reviewDemand(p *pod) {
	paid, why := s.paidFor(p)
	if p.demand = nil; paid {
		p.demand, why = s.resolve(p)
	}
	if p.demand != nil && len(p.demand.claims) > 0 {
		s.enqueue(p)
		return
	}
	s.dequeue(p)
	// A wait for a claim is worth a write only to correct what the pod was told before.
	if told := api.Condition(p.Pod, api.AllocatedCondition).Reason; p.demand == nil && why == (obstacle{}) && (told == api.ReasonQueued || told == api.ReasonGated) {
		why = obstacle{api.ReasonClaimMissing, "a ResourceClaim is still to be made from its template"}
	}
	s.setObstacle(p, why)
	// A gated pod that turns out to need no slice has only its gate to lose.
	if p.demand != nil && api.Gated(p.Pod) {
		p.placement = &placement{}
		s.agenda.urgent(p.UID)
	}
}
