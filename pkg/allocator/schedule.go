package allocator

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// pass is one round of turns.
type pass struct {
	*state
	since changes
	// roomier are the candidates that have gained room, in name order.
	roomier []*node

	placed int
	// passedOver has the pods that did not fit, with how many had been placed by then.
	passedOver map[*pod]int
}

func compareLines(a, b *line) int {
	return compareTurns(a.pods[0], b.pods[0])
}

// schedule gives each waiter its turn. One that does not fit blocks nobody, except
// from the room that is earmarked for it.
func (s *state) schedule() {
	if !s.changes.any {
		return
	}
	ps := &pass{state: s, since: s.changes, passedOver: map[*pod]int{}}
	s.changes = noChanges()
	ps.roomier = s.candidatesAmong(ps.since.roomier)
	workloads := s.openWorkloads(ps.since)

	for turns := slices.SortedFunc(maps.Values(s.lines), compareLines); len(turns) > 0; {
		l := turns[0]
		turns = turns[1:]
		// A workload goes after the pods of its own priority, which are admitted already.
		for len(workloads) > 0 && workloads[0].priority() > l.pods[0].priority {
			s.answerCheck(workloads[0])
			workloads = workloads[1:]
		}
		if movedUp := ps.serve(l.pods[0]); movedUp && len(l.pods) > 0 {
			i, _ := slices.BinarySearchFunc(turns, l, compareLines)
			turns = slices.Insert(turns, i, l)
		}
	}
	for _, w := range workloads {
		s.answerCheck(w)
	}
	for p, before := range ps.passedOver {
		p.waiting.overtaken += ps.placed - before
	}
}

// candidatesAmong returns them in name order.
func (s *state) candidatesAmong(names sets.Set[string]) (nodes []*node) {
	for _, name := range sets.List(names) {
		if n := s.nodes[name]; n != nil && n.isCandidate() {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// serve gives the first pod of a line its turn, and reports whether it left the line.
func (ps *pass) serve(p *pod) (left bool) {
	old, earmarked := p.line.verdict, p.earmark
	outcome := ps.lookAgain(p)
	if outcome.stage == fits {
		ps.admit(p, outcome)
		return true
	}
	// The later stages depend on more than the pods of a line have in common.
	if outcome.stage > lacksResources {
		left = ps.setApart(p)
	}
	if ps.makeRoom(p, outcome); p.earmark != nil {
		left = ps.setApart(p) || left
	}
	ps.passedOver[p] = ps.placed
	changed := outcome != old || p.earmark != earmarked || left
	// Who is in the way can change while the verdict stands.
	if p.line.verdict = outcome; changed || outcome.stage == lacksSlices && ps.since.residents {
		ps.outdate(p.line)
	}
	if p.earmark != earmarked {
		ps.notify(p)
	}
	if changed && outcome.stage == setBack {
		ps.agenda.routine(p.UID, p.setbacks.until.Sub(ps.clock.Now()))
	}
	return left
}

func (ps *pass) admit(p *pod, outcome *verdict) {
	ps.dequeue(p)
	p.obstacle = obstacle{}
	ps.untold.remove(p.Namespace, p)
	if outcome.seat != nil {
		ps.takeSeat(p, outcome)
	}
	ps.dropEarmark(outcome.landing)
	ps.place(p, outcome.node, outcome.shares)
	ps.placed++
	// The pod may have taken earmarked room, by right of its priority.
	ps.doubtEarmarks(outcome.node)
	ps.agenda.urgent(p.UID)
	ps.wakeSharers(p)
}

// wakeSharers is for the waiters whose claim has just got, or lost, its slices.
func (s *state) wakeSharers(p *pod) {
	for _, key := range p.claimKeys {
		for sharer := range s.podsOfClaim[key] {
			s.wake(sharer)
		}
	}
}

// lookAgain returns the line's verdict itself if that still stands.
func (ps *pass) lookAgain(p *pod) *verdict {
	if seats := ps.seatsOf(p); len(seats) > 0 {
		return ps.chooseSeat(p, seats)
	}
	if landings := ps.landingsOf(p); len(landings) > 0 {
		return ps.chooseLanding(p, landings)
	}
	old := p.line.verdict
	switch {
	case old == nil:
	case ps.since.nodes:
	case old.stage == unservable, old.stage == deferred && ps.awaitsBinding(p):
		return old
	case old.stage >= badNeighbours && ps.since.residents:
	case old.stage >= overQuota && ps.since.quotas.Has(p.Namespace):
	case len(ps.roomier) == 0:
		return old
	case old.stage <= lacksSlices:
		// A pod that fitted nowhere can now fit only where room was gained.
		outcome := ps.chooseByRight(p, ps.roomier)
		if outcome.stage <= lacksSlices {
			return old
		}
		if outcome.stage == fits {
			return outcome
		}
	}
	return ps.chooseByRight(p, anywhere)
}
