package allocator

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// enqueue has the pod look at every node in the next pass.
func (s *state) enqueue(p *pod) {
	if !p.queued {
		i, _ := slices.BinarySearchFunc(s.waiters, p, compareTurns)
		s.waiters = slices.Insert(s.waiters, i, p)
	}
	p.queued, p.verdict, s.changes.any = true, nil, true
}

func (s *state) dequeue(p *pod) {
	if p.queued {
		i, _ := slices.BinarySearchFunc(s.waiters, p, compareTurns)
		s.waiters = slices.Delete(s.waiters, i, i+1)
		p.queued = false
	}
}

// schedule gives each waiter its turn. One that does not fit blocks nobody.
func (s *state) schedule() {
	since := s.changes
	if !since.any {
		return
	}
	s.changes = noChanges()
	var roomier []*node
	for _, name := range sets.List(since.roomier) {
		if n := s.nodes[name]; n != nil && n.isCandidate() {
			roomier = append(roomier, n)
		}
	}
	offered := sync.OnceValue(s.offeredProfiles)

	for _, p := range s.waiters {
		switch outcome := s.lookAgain(p, since, roomier); {
		case outcome == p.verdict:
		case outcome.stage == fits:
			p.queued, p.obstacle = false, obstacle{}
			s.place(p, outcome.node, outcome.shares)
			s.agenda.urgent(p.UID)
			s.wakeSharers(p)
		default:
			p.verdict = outcome
			s.setObstacle(p, s.explain(p, outcome, offered))
			if outcome.stage == setBack && !p.hasNews() {
				s.agenda.routine(p.UID, p.setbacks.until.Sub(s.clock.Now()))
			}
		}
	}
	s.waiters = slices.DeleteFunc(s.waiters, func(p *pod) bool { return !p.queued })
}

// wakeSharers is for the waiters that need no slices of their own any more.
func (s *state) wakeSharers(p *pod) {
	for _, key := range p.claimKeys {
		for sharer := range s.podsOfClaim[key] {
			if sharer.queued {
				s.enqueue(sharer)
			}
		}
	}
}

// lookAgain returns the pod's verdict itself if that still stands.
func (s *state) lookAgain(p *pod, since changes, roomier []*node) *verdict {
	old := p.verdict
	switch {
	case old == nil:
	case old.stage == unservable:
		return old
	case since.nodes:
	case old.stage >= badNeighbours && since.residents:
	case old.stage >= overQuota && since.quotas.Has(p.Namespace):
	case len(roomier) == 0:
		return old
	case old.stage <= lacksSlices:
		// A pod that fitted nowhere can now fit only where room was gained.
		outcome := s.choose(p, roomier)
		if outcome.stage <= lacksSlices {
			return old
		}
		if outcome.stage == fits {
			return outcome
		}
	}
	return s.choose(p, s.candidates)
}
