package allocator

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/clearing"
	"github.com/migslice/migslice/pkg/geometry"
)

// landingPatience is how long after a moved pod's grace period its replacement may come.
const landingPatience = 2 * time.Minute

// pausePerNode spaces the searches for moves that have tried many nodes in vain. Room that
// is gained anywhere can be a landing, so each pod's end would otherwise start one.
const pausePerNode = 2 * time.Millisecond

// move is one that counts against the limit.
type move struct {
	pod types.UID
	at  time.Time
}

func controllerOf(p *pod) types.UID {
	return ptr.Deref(metav1.GetControllerOfNoCopy(p), metav1.OwnerReference{}).UID
}

// indexMovable files a pod that may be moved under each profile that it names, or
// under the empty one.
func (s *state) indexMovable(p *pod, movable bool) {
	profiles := []geometry.Profile{""}
	if len(p.generated) > 0 {
		profiles = nil
	}
	for _, claim := range p.generated {
		profiles = append(profiles, claim.Profile)
	}
	for _, profile := range profiles {
		if movable {
			s.movable.add(profile, p)
		} else {
			s.movable.remove(profile, p)
		}
	}
}

// movesLeft returns how many the limit allows now.
func (s *state) movesLeft(failure *failedSearch) int {
	s.moves = slices.DeleteFunc(s.moves, func(m move) bool { return s.clock.Since(m.at) >= s.options.MoveWindow })
	if len(s.moves) > 0 {
		failure.permission = true
		s.agenda.routine(alarm, s.options.MoveWindow-s.clock.Since(s.moves[0].at))
	}
	return s.options.MaxMoves - len(s.moves)
}

// nodesWithMovers returns those where some movable pod may have a place to go.
func (s *state) nodesWithMovers() sets.Set[string] {
	names := sets.New[string]()
	for profile, pods := range s.movable {
		if profile == "" || s.slices.HasRoom(profile) {
			for p := range pods {
				names.Insert(p.chargedTo)
			}
		}
	}
	return names
}

// moveFor earmarks room that movable pods must leave, and a landing for each of them.
func (s *state) moveFor(p *pod, failure *failedSearch) bool {
	if len(s.movable) == 0 {
		return false
	}
	if left := p.line.noMovesUntil.Sub(s.clock.Now()); left > 0 {
		failure.permission = true
		s.agenda.routine(alarm, left)
		return false
	}
	victims := s.newVictims(failure)
	search := s.newRoomSearch(p, failure, func(resident *pod) *clearing.Occupant {
		if resident.isLeaving() || api.Movable(resident.Pod) && clearing.MayMove(s.slices, resident.slices()) {
			return victims.offer(resident)
		}
		return nil
	})
	if search.limit = s.movesLeft(failure); search.limit <= 0 {
		return false
	}
	var e *earmark
	var landings []*earmark
	search.agree = func(plan clearing.Plan, outcome *verdict) bool {
		room := s.newEarmark(moving, p).at(outcome)
		var movers []*pod
		for _, o := range plan.Movers() {
			movers = append(movers, search.offered[o])
		}
		found, ok := s.findLandings(room, movers, failure)
		if ok {
			e, landings = room, found
		}
		return ok
	}
	var occupants []*pod
	nodes := s.candidatesAmong(s.nodesWithMovers().Insert(p.Status.NominatedNodeName))
	s.without(standIns(p.earmark), func() { _, occupants = search.cheapest(nodes) })
	if e == nil && len(nodes) > clearing.MaxSites {
		p.line.noMovesUntil = s.clock.Now().Add(time.Duration(len(nodes)) * pausePerNode)
	}
	// Room that comes free anyway needs no earmark, unless an earlier leader made it so.
	if e == nil || len(landings) == 0 && api.Condition(p.Pod, api.AllocatedCondition).Reason != api.ReasonDefragmenting {
		return false
	}
	for _, l := range landings {
		// A replacement must not come back, whatever its priority.
		e.priority = max(e.priority, l.priority)
		s.setEarmark(l)
		s.landings.add(controllerOf(l.owner), l)
		grace := ptr.Deref(l.owner.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
		s.limit(l, time.Duration(grace)*time.Second+landingPatience)
		s.moves = append(s.moves, move{l.owner.UID, s.clock.Now()})
	}
	e.occupants = occupants
	s.setEarmark(e)
	s.condemn(e, occupants...)
	return true
}

// findLandings finds each mover a place, beside the others and the waiter's room. It
// holds nothing.
func (s *state) findLandings(room *earmark, movers []*pod, failure *failedSearch) (landings []*earmark, ok bool) {
	s.standIn(room.standIn, room.node, room.shares)
	defer s.standDown(room.standIn)
	for _, mover := range movers {
		l := s.newEarmark(landing, mover)
		l.priority = max(s.priorityOf(mover), room.priority)
		outcome := s.choose(l.standIn, anywhere)
		if failure.note(outcome); outcome.stage != fits {
			return nil, false
		}
		landings = append(landings, l.at(outcome))
		s.standIn(l.standIn, l.node, l.shares)
		defer s.standDown(l.standIn)
	}
	return landings, true
}

// landingsOf returns the room kept for new pods of the pod's controller, the oldest first.
func (s *state) landingsOf(p *pod) []*earmark {
	if len(s.landings) == 0 {
		return nil
	}
	landings := slices.DeleteFunc(s.landings[controllerOf(p)].UnsortedList(), func(l *earmark) bool {
		return l.owner.Namespace != p.Namespace || p.arrival < l.standIn.arrival
	})
	slices.SortFunc(landings, func(a, b *earmark) int { return cmp.Compare(a.standIn.arrival, b.standIn.arrival) })
	return landings
}

// chooseLanding is choose for a replacement. If no landing suits it, it gives one up
// for a place where it does fit.
func (s *state) chooseLanding(p *pod, landings []*earmark) (outcome *verdict) {
	for _, l := range landings {
		if n := s.node(l.node); n.isCandidate() {
			s.without(standIns(l), func() { outcome = s.choose(p, []*node{n}) })
			if outcome.landing = l; outcome.stage == fits {
				return outcome
			}
		}
	}
	s.without(standIns(landings[0]), func() { outcome = s.chooseByRight(p, anywhere) })
	outcome.landing = landings[0]
	return outcome
}
