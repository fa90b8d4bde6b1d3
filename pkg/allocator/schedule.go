package allocator

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// enqueue has the pod look at every node in the next pass.
func (s *state) enqueue(p *pod) {
	if priority := s.priorityOf(p); priority != p.priority {
		s.dequeue(p)
		p.priority = priority
	}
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

	workloads := s.openWorkloads(since)

	// A workload goes after the pods of its own priority, which are admitted already.
	for _, p := range s.waiters {
		for len(workloads) > 0 && workloads[0].priority() > p.priority {
			s.answerCheck(workloads[0])
			workloads = workloads[1:]
		}
		switch outcome := s.lookAgain(p, since, roomier); {
		case outcome == p.verdict:
		case outcome.stage == fits:
			p.queued, p.obstacle = false, obstacle{}
			if outcome.seat != nil {
				s.takeSeat(p, outcome)
			}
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
	for _, w := range workloads {
		s.answerCheck(w)
	}
}

// wakeSharers is for the waiters whose claim has just got, or lost, its slices.
func (s *state) wakeSharers(p *pod) {
	for _, key := range p.claimKeys {
		for sharer := range s.podsOfClaim[key] {
			if sharer.queued {
				sharer.verdict, s.changes.any = nil, true
			}
		}
	}
}

// lookAgain returns the pod's verdict itself if that still stands.
func (s *state) lookAgain(p *pod, since changes, roomier []*node) *verdict {
	if seats := s.seatsOf(p); len(seats) > 0 {
		return s.chooseSeat(p, seats)
	}
	old := p.verdict
	switch {
	case old == nil:
	case since.nodes:
	case old.stage == unservable:
		return old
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
