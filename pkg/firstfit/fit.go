package firstfit

import (
	"github.com/migslice/migslice/pkg/geometry"
)

// Want asks for a number of slices of one profile.
type Want struct {
	Profile geometry.Profile
	Count   int
}

// Fit finds room on one node for all the wanted slices, whenever there is any.
// It takes the lowest GPU and the lowest start, larger slices first, and holds
// nothing. There must be at least one want, and at most one per profile.
func (m *Map) Fit(nodeName string, wants []Want) ([]geometry.Slice, bool) {
	n := m.nodes[nodeName]
	if n == nil {
		return nil, false
	}
	for _, want := range wants {
		if !n.mayHold(want) {
			return nil, false
		}
	}
	s := search{gpus: n.gpus, layouts: make([][]layout, len(n.gpus))}
	for _, want := range wants {
		s.profiles, s.wanted = append(s.profiles, want.Profile), append(s.wanted, want.Count)
	}
	return s.from(0, s.wanted)
}

// mayHold rules out most full nodes quickly.
func (n *node) mayHold(want Want) bool {
	free := 0
	for i := range n.gpus {
		for range n.gpus[i].freePlaces(want.Profile) {
			if free++; free >= want.Count {
				return true
			}
		}
	}
	return false
}
