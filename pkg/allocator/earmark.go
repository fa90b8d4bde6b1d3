package allocator

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/nodefit"
)

// earmarkPrefix starts the UID of an earmark's stand-in.
const earmarkPrefix = "earmark-"

// purpose is how an earmark's room comes free.
type purpose int

const (
	// preempting evicts pods of lower priority.
	preempting purpose = iota
	// moving evicts pods that have a landing elsewhere.
	moving
	// draining waits for pods to end.
	draining
	// landing is free room for the replacement of a pod that was moved.
	landing
)

// earmark is room that is kept for one pod, although others may still be on it. As
// with a seat, a stand-in holds its slices, CPU and quota.
type earmark struct {
	purpose purpose
	standIn *pod
	node    string
	shares  [][]api.AllocatedDevice
	since   time.Time
	// lifetime is set for a drain and for a landing.
	lifetime time.Duration
	// priority is the highest that must keep off it.
	priority int32

	// owner is the waiter, and for a landing the pod that is moved.
	owner *pod
	// slices are those of the shares that are yet to be cut.
	slices []geometry.Slice
	// occupants are the pods that must leave first.
	occupants []*pod
}

// newEarmark returns one that holds nothing yet.
func (s *state) newEarmark(why purpose, owner *pod) *earmark {
	s.arrivals++
	model := &corev1.Pod{ObjectMeta: owner.ObjectMeta, Spec: owner.Spec}
	model.UID, model.Spec.NodeName = types.UID(fmt.Sprint(earmarkPrefix, s.arrivals)), ""
	e := &earmark{purpose: why, owner: owner, since: s.clock.Now(), priority: owner.priority}
	e.standIn = &pod{Pod: model, rules: nodefit.Of(model), demand: owner.demand, arrival: s.arrivals, isStandIn: true, earmark: e}
	s.charge(e.standIn)
	return e
}

// at puts the earmark where a look has found room.
func (e *earmark) at(outcome *verdict) *earmark {
	e.node, e.shares, e.slices = outcome.node, outcome.shares, outcome.slices
	return e
}

// setEarmark makes one count, in place of any that its owner had.
func (s *state) setEarmark(e *earmark) {
	s.dropEarmark(e.owner.earmark)
	e.owner.earmark = e
	s.standIn(e.standIn, e.node, e.shares)
	s.earmarks.add(e.priority, e)
	// Its room may have been that of an earmark of lower priority.
	for other := range s.node(e.node).earmarks {
		if other.priority < e.priority {
			s.wake(other.owner)
		}
	}
	s.node(e.node).earmarks.Insert(e)
}

// dropEarmark accepts nil, and one that has been dropped.
func (s *state) dropEarmark(e *earmark) {
	if e == nil || e.owner.earmark != e {
		return
	}
	e.owner.earmark = nil
	s.earmarks.remove(e.priority, e)
	s.node(e.node).earmarks.Delete(e)
	switch e.purpose {
	case preempting, moving:
		s.reprieve(e)
	case draining:
		delete(s.drains, e.owner.waiting.rivalry)
	case landing:
		s.landings.remove(controllerOf(e.owner), e)
	}
	s.standDown(e.standIn)
}

// limit gives an earmark its lifetime.
func (s *state) limit(e *earmark, lifetime time.Duration) {
	e.lifetime = lifetime
	s.agenda.routine(e.standIn.UID, lifetime)
}

// expire gives up an earmark whose lifetime is over, or says when to look again.
func (s *state) expire(e *earmark) {
	switch left := e.lifetime - s.clock.Since(e.since); {
	case left > 0:
		s.agenda.routine(e.standIn.UID, left)
	case e.purpose == draining:
		s.giveUpDrain(e)
	default:
		s.dropEarmark(e)
	}
}

func isEarmark(holder firstfit.Holder) bool {
	return strings.HasPrefix(string(holder), earmarkPrefix)
}

// standIns returns those of the earmarks that are not nil.
func standIns(earmarks ...*earmark) (pods []*pod) {
	for _, e := range earmarks {
		if e != nil {
			pods = append(pods, e.standIn)
		}
	}
	return pods
}

// outranked returns the stand-ins of the earmarks that a pod need not keep off.
func (s *state) outranked(p *pod) (pods []*pod) {
	for priority, earmarks := range s.earmarks {
		if priority < p.priority {
			pods = append(pods, standIns(earmarks.UnsortedList()...)...)
		}
	}
	return slices.DeleteFunc(pods, func(standIn *pod) bool { return standIn.earmark == p.earmark })
}

// chooseByRight is choose with the pod's own earmark open to it and, if nothing else
// is free, those of lower priority.
func (s *state) chooseByRight(p *pod, nodes []*node) (outcome *verdict) {
	s.without(standIns(p.earmark), func() {
		if outcome = s.choose(p, nodes); outcome.stage == fits {
			return
		}
		if outranked := s.outranked(p); len(outranked) > 0 {
			s.without(outranked, func() { outcome = s.choose(p, nodes) })
		}
	})
	return outcome
}

// doubtEarmarks has the waiters with one on a node check that it can still be honoured.
func (s *state) doubtEarmarks(nodeName string) {
	for e := range s.node(nodeName).earmarks {
		s.wake(e.owner)
	}
}

// canHonour reports whether the owner will fit once those have left who are due to.
func (s *state) canHonour(e *earmark) (ok bool) {
	n := s.node(e.node)
	if !n.isCandidate() {
		return false
	}
	gone := append(s.outranked(e.owner), e.standIn)
	for p := range n.residents {
		if p.isLeaving() || e.purpose == draining && slices.Contains(e.occupants, p) {
			gone = append(gone, p)
		}
	}
	s.without(gone, func() {
		// A claim that belongs to no pod is released a while after its last pod has ended.
		for _, occupant := range e.occupants {
			for _, key := range occupant.claimKeys {
				if claim := s.claims[key]; claim != nil && !slices.ContainsFunc(s.podsOfClaim[key].UnsortedList(), n.residents.Has) {
					defer s.slices.Lift(firstfit.Holder(claim.UID))()
				}
			}
		}
		reached := s.chooseFor(e.owner, order{claims: e.owner.demand.claims, existing: e.shares, plain: true, reserved: true}, []*node{n}).stage
		ok = e.owner.demand.isServedBy(e.shares) && (reached == fits || reached == deferred) && s.slices.Admits(e.node, e.slices, nil)
	})
	return ok
}

// amend adds to a waiter's obstacle what its earmark, which may be nil, does about it.
// It names no pod, since that might be another namespace's.
func (e *earmark) amend(why obstacle) obstacle {
	if e == nil || e.purpose == draining && why == (obstacle{}) {
		return why
	}
	room := placesOf(e.node, e.shares)
	switch e.purpose {
	case preempting:
		return obstacle{api.ReasonPreempting, "waiting for pods of lower priority to leave " + room}
	case moving:
		return obstacle{api.ReasonDefragmenting, "waiting for movable pods to leave " + room}
	default:
		return obstacle{why.reason, why.message + "; later pods are kept off " + room}
	}
}

// nomination is the node on which the scheduler must keep CPU and memory for a
// waiter. A drain has none, as it can take long.
func (e *earmark) nomination() string {
	if e == nil || e.purpose == draining {
		return ""
	}
	return e.node
}
