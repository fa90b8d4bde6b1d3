package allocator

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
)

// maxCauses bounds the causes that a message lists.
const maxCauses = 5

// enqueue has the pod look at every node in the next pass.
func (s *state) enqueue(p *pod) {
	if !p.queued {
		i, _ := slices.BinarySearchFunc(s.waiters, p, compareTurns)
		s.waiters = slices.Insert(s.waiters, i, p)
	}
	p.queued, p.verdict, s.unsettled = true, nil, true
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
	if !s.unsettled {
		return
	}
	var roomier []*node
	for _, name := range sets.List(s.roomier) {
		if n := s.nodes[name]; n != nil && n.isCandidate() {
			roomier = append(roomier, n)
		}
	}
	offered := sync.OnceValue(s.offeredProfiles)

	s.waiters = slices.DeleteFunc(s.waiters, func(p *pod) bool {
		outcome := s.try(p, roomier)
		switch {
		case outcome == p.verdict:
		case outcome.stage == fits:
			p.queued, p.obstacle = false, obstacle{}
			s.place(p, outcome.node, shareOut(p.claims, outcome.slices))
			s.agenda.urgent(p.UID)
		default:
			s.keepWaiting(p, outcome, offered)
		}
		return !p.queued
	})
	s.roomier.Clear()
	s.nodesChanged, s.unsettled = false, false
}

// try returns the pod's verdict itself if that still stands. A pod that fitted
// nowhere can now fit only where room was gained, so it looks just there unless
// its reason for waiting may have changed.
func (s *state) try(p *pod, roomier []*node) *verdict {
	if p.verdict != nil && !s.nodesChanged {
		if len(roomier) == 0 {
			return p.verdict
		}
		outcome := firstFit(p, roomier, s.slices, s.clock.Now())
		if outcome.stage == fits {
			return &outcome
		}
		if max(outcome.stage, p.verdict.stage) <= lacksSlices {
			return p.verdict
		}
	}
	return new(firstFit(p, s.candidates, s.slices, s.clock.Now()))
}

func (s *state) keepWaiting(p *pod, outcome *verdict, offered func() []geometry.Profile) {
	p.verdict, p.obstacle = outcome, explain(p, outcome, offered)
	if !reports(p.Pod, p.obstacle) {
		s.agenda.routine(p.UID, 0)
	} else if outcome.stage == setBack {
		s.agenda.routine(p.UID, p.setbacks.until.Sub(s.clock.Now()))
	}
}

// explain words a verdict. A message holds no count that changes as other pods
// come and go, since each change of it costs a write.
func explain(p *pod, outcome *verdict, offered func() []geometry.Profile) obstacle {
	var parts []string
	for _, want := range p.wants {
		parts = append(parts, fmt.Sprintf("%d x %s", want.Count, want.Profile.Dotted()))
	}
	wanted := strings.Join(parts, " and ")
	sorted := sets.List(outcome.causes)
	causes := strings.Join(sorted[:min(len(sorted), maxCauses)], ", ")

	switch outcome.stage {
	case lacksProfiles:
		for _, want := range p.wants {
			if !slices.Contains(offered(), want.Profile) {
				return obstacle{api.ReasonProfileNotOffered, api.NotOfferedMessage(want.Profile, offered())}
			}
		}
		return obstacle{api.ReasonProfileNotOffered, "no single node offers " + wanted}
	case notAllowed:
		return obstacle{api.ReasonNodeConstraints, fmt.Sprintf("the nodes that offer %s are ruled out by: %s", wanted, causes)}
	case lacksSlices:
		return obstacle{api.ReasonNoCapacity, "no eligible node has room for " + wanted}
	case lacksResources:
		return obstacle{api.ReasonNoCapacity, fmt.Sprintf("the nodes with room for %s have too little: %s", wanted, causes)}
	default:
		return p.setbacks.last
	}
}

func (s *state) offeredProfiles() []geometry.Profile {
	offered := sets.New[geometry.Profile]()
	for _, n := range s.candidates {
		for profile := range n.profiles {
			offered.Insert(profile)
		}
	}
	return offered.UnsortedList()
}
