package allocator

import (
	"slices"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/migslice/migslice/pkg/clearing"
	"github.com/migslice/migslice/pkg/kueue"
)

const (
	firstRefusalPause = 10 * time.Second
	maxRefusalPause   = 5 * time.Minute

	// alarm is on the agenda when time alone may permit an eviction.
	alarm types.UID = "alarm"
)

// eviction is how far we are with evicting a pod.
type eviction struct {
	// by is the earmark that needs the pod gone. It is nil if none does.
	by *earmark
	// done means that the API has accepted it.
	done bool
	// After a refusal the pod is spared for a pause.
	pause       time.Duration
	sparedUntil time.Time
}

// isLeaving reports whether the pod's room is about to be free. That of a seat is not.
func (p *pod) isLeaving() bool {
	return !p.isStandIn && p.seat == nil && (p.DeletionTimestamp != nil || p.eviction.by != nil)
}

// isKueues reports whether Kueue has admitted a pod, as itself or as part of a job.
func (s *state) isKueues(p *pod) bool {
	return p.Labels[kueue.PodSetLabel] != "" || s.workloadOf(p) != nil || len(s.queues.byOwner[controllerOf(p)]) > 0
}

// wouldRejoin reports whether the pod's replacement would name the same claim, and so
// keep its slices in use.
func (s *state) wouldRejoin(p *pod) bool {
	return controllerOf(p) != "" && p.placement != nil && slices.ContainsFunc(p.demand.claims, func(needed neededClaim) bool {
		claim := s.claimOf(p, needed)
		return needed.generated == nil && (claim == nil || owningPod(claim) != p.UID)
	})
}

// victims says, for one search, whom the Eviction API would let go.
type victims struct {
	*state
	failure *failedSearch
	budgets map[*policyv1.PodDisruptionBudget]*clearing.Budget
}

func (s *state) newVictims(failure *failedSearch) victims {
	return victims{s, failure, map[*policyv1.PodDisruptionBudget]*clearing.Budget{}}
}

// offer returns nil for a pod that we may not evict.
func (v victims) offer(p *pod) *clearing.Occupant {
	if p.isLeaving() {
		return &clearing.Occupant{Leaving: true}
	}
	if p.isStandIn || p.takingBack || p.isPartOfNode() || v.isKueues(p) || v.wouldRejoin(p) {
		return nil
	}
	if left := p.eviction.sparedUntil.Sub(v.clock.Now()); left > 0 {
		v.failure.permission = true
		v.agenda.routine(alarm, left)
		return nil
	}
	o := &clearing.Occupant{Since: ptr.Deref(p.Status.StartTime, p.CreationTimestamp).Time}
	for i, budget := range v.budgetsOver(p) {
		// The API refuses to evict a pod that has several.
		if v.failure.permission = true; i > 0 {
			return nil
		}
		if v.budgets[budget] == nil {
			v.budgets[budget] = &clearing.Budget{Allowed: v.allowedBy(budget)}
		}
		o.Budget = v.budgets[budget]
	}
	return o
}

// condemn has a worker evict those of an earmark's occupants that are not leaving anyway.
func (s *state) condemn(e *earmark, occupants ...*pod) {
	for _, p := range occupants {
		if !p.isLeaving() {
			p.eviction.by = e
			s.condemned.Insert(p)
			s.agenda.urgent(e.owner.UID)
		}
	}
}

// toEvict returns the pods that are still to be evicted for an earmark, which may be nil.
func (s *state) toEvict(e *earmark) []*pod {
	if e == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(e.occupants), func(p *pod) bool {
		return p.eviction.by != e || p.eviction.done || p.DeletionTimestamp != nil || s.pods[p.UID] != p
	})
}

// reprieve lets those stay who have not been evicted yet for an earmark that is dropped,
// unless another preemptor counts on their leaving.
func (s *state) reprieve(e *earmark) {
	for _, p := range s.toEvict(e) {
		p.eviction.by = nil
		s.condemned.Delete(p)
		s.dropEarmark(p.earmark)
		s.moves = slices.DeleteFunc(s.moves, func(m move) bool { return m.pod == p.UID })
		for other := range s.node(e.node).earmarks {
			if other.purpose == preempting && slices.Contains(other.occupants, p) {
				s.condemn(other, p)
			}
		}
		s.doubtEarmarks(e.node)
		s.permissionsChanged()
	}
}

// evicted runs once for each eviction that the API has accepted.
func (s *state) evicted(p *pod, e *earmark) {
	p.eviction.by, p.eviction.done = e, true
	s.condemned.Delete(p)
}

// evictionRefused gives up an earmark. Its owner will look for other victims.
func (s *state) evictionRefused(p *pod, e *earmark) {
	p.eviction.pause = min(max(2*p.eviction.pause, firstRefusalPause), maxRefusalPause)
	p.eviction.sparedUntil = s.clock.Now().Add(p.eviction.pause)
	s.dropEarmark(e)
	s.wake(e.owner)
}

func (s *state) permissionsChanged() {
	if s.anyWaiting() {
		s.changes.permissions, s.changes.any = true, true
	}
}
