package allocator

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/migslice/migslice/pkg/claimspec"
	"github.com/migslice/migslice/pkg/clearing"
)

// maxOvertakes is how many later pods may start before a waiter gets a place drained.
// A place that drains is idle, so that is not done for a waiter whom nobody passes.
const maxOvertakes = 8

// waiting is how a waiter has fared.
type waiting struct {
	since time.Time
	// overtaken counts the later pods that were placed since a drain was last considered.
	overtaken int
	// stubborn are the pods that a drain has waited for in vain.
	stubborn sets.Set[types.UID]
	// rivalry is the key of its drain, if it has had one.
	rivalry string
}

// rivalry is what makes waiters compete for the same places. Only one of them has a
// drain at a time, which bounds the room that is idle.
type rivalry struct {
	Claims []*claimspec.Spec
	Rules  nodeRules
}

func rivalryOf(p *pod) string {
	r := rivalry{Rules: nodeRulesOf(p)}
	for _, claim := range p.demand.claims {
		r.Claims = append(r.Claims, claim.spec)
	}
	return keyOf(r)
}

// drainFor keeps later pods off one place for a waiter that they keep overtaking.
//
// Some pods never end, so a drain lasts only as long as the waiter has waited, and no
// later one waits for the same pods. As each lasts longer than all before it together,
// one outlasts any pods that do end.
func (s *state) drainFor(p *pod) {
	w := &p.waiting
	waited := s.clock.Since(w.since)
	if p.earmark != nil || w.overtaken < maxOvertakes || waited < s.options.DrainAfter {
		return
	}
	w.overtaken = 0
	key := rivalryOf(p)
	rival := s.drains[key]
	if rival != nil && compareTurns(rival.owner, p) < 0 {
		return
	}
	search := s.newRoomSearch(p, &failedSearch{}, p.outlasting)
	var room *verdict
	var occupants []*pod
	if s.without(standIns(rival), func() { room, occupants = search.cheapest(s.candidates) }); room == nil {
		return
	}
	if rival != nil {
		s.dropEarmark(rival)
		s.wake(rival.owner)
	}
	e := s.newEarmark(draining, p).at(room)
	e.occupants = occupants
	s.setEarmark(e)
	s.limit(e, waited)
	w.rivalry, s.drains[key] = key, e
}

// outlasting offers the residents whose end a drain can wait for. They include the
// stand-ins of empty seats.
func (p *pod) outlasting(resident *pod) *clearing.Occupant {
	if p.waiting.stubborn.Has(resident.UID) || resident.isStandIn && resident.earmark != nil || resident.isPartOfNode() {
		return nil
	}
	o := &clearing.Occupant{Since: resident.CreationTimestamp.Time, Leaving: resident.isLeaving()}
	// A pod that has outlasted the wait so far is likelier to go on than one that overtook.
	if resident.arrival < p.arrival {
		o.Priority = 1
	}
	return o
}

// giveUpDrain has the waiter turn to another place at once.
func (s *state) giveUpDrain(e *earmark) {
	w := &e.owner.waiting
	w.overtaken, w.stubborn = maxOvertakes, w.stubborn.Clone()
	for _, occupant := range e.occupants {
		w.stubborn.Insert(occupant.UID)
	}
	s.dropEarmark(e)
	s.wake(e.owner)
}
