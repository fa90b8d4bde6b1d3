package allocator

import (
	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"

	"github.com/migslice/migslice/pkg/clearing"
)

// preemptFor earmarks room on one of the nodes that pods of lower priority must leave.
// As in the scheduler, the priorities are those of the pods, and not Kueue's.
func (s *state) preemptFor(p *pod, nodes []*node, failure *failedSearch) bool {
	priority := corev1helpers.PodPriority(p.Pod)
	if ptr.Deref(p.Spec.PreemptionPolicy, "") == corev1.PreemptNever || !s.anyResidentBelow(priority) {
		return false
	}
	victims := s.newVictims(failure)
	search := s.newRoomSearch(p, failure, func(resident *pod) *clearing.Occupant {
		// Whoever has been evicted for another waiter is on the way out, whatever its priority.
		if corev1helpers.PodPriority(resident.Pod) >= priority && !resident.eviction.done {
			return nil
		}
		o := victims.offer(resident)
		if o != nil {
			o.Priority = corev1helpers.PodPriority(resident.Pod)
		}
		return o
	})
	var room *verdict
	var occupants []*pod
	s.without(append(s.outranked(p), standIns(p.earmark)...), func() { room, occupants = search.cheapest(nodes) })
	if room == nil {
		return false
	}
	e := s.newEarmark(preempting, p).at(room)
	e.priority, e.occupants = max(e.priority, priority), occupants
	s.setEarmark(e)
	s.condemn(e, occupants...)
	return true
}

func (s *state) anyResidentBelow(priority int32) bool {
	for other := range s.residentsByPriority {
		if other < priority {
			return true
		}
	}
	return false
}
