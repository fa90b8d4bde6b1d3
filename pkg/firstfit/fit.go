package firstfit

import (
	"cmp"
	"math"
	"slices"

	"github.com/migslice/migslice/pkg/geometry"
)

// Want asks for a number of slices of one profile.
type Want struct {
	Profile geometry.Profile
	Count   int
}

// AddWant adds to wants, and keeps them at one per profile.
func AddWant(wants []Want, profile geometry.Profile, count int) []Want {
	i := slices.IndexFunc(wants, func(want Want) bool { return want.Profile == profile })
	if i < 0 {
		return append(wants, Want{profile, count})
	}
	wants[i].Count += count
	return wants
}

// Find is [Map.Fit] on the allowed node that is best for the first want, of those with room.
func (m *Map) Find(wants []Want, allowed func(nodeName string) bool) (nodeName string, found []geometry.Slice, ok bool) {
	for nodeName := range m.Nodes(wants[0].Profile) {
		if allowed(nodeName) {
			if found, ok := m.Fit(nodeName, wants); ok {
				return nodeName, found, true
			}
		}
	}
	return "", nil, false
}

// Fit finds room on one node for all the wanted slices, whenever there is any.
// It places larger slices first, in the order of the policy, and holds nothing.
// There must be at least one want, and at most one per profile.
func (m *Map) Fit(nodeName string, wants []Want) ([]geometry.Slice, bool) {
	n := m.nodes[nodeName]
	if n == nil || slices.ContainsFunc(wants, n.lacks) {
		return nil, false
	}
	if len(wants) == 1 && wants[0].Count == 1 {
		slice, ok := best(n.gpus, wants[0].Profile)
		return []geometry.Slice{slice}, ok
	}
	gpus := n.gpus
	if m.policy == Packed {
		if found, ok := m.oneByOne(slices.Clone(gpus), wants); ok {
			return found, true
		}
		// The best place for one slice can be the only one for another.
		gpus = slices.SortedStableFunc(slices.Values(gpus), func(a, b gpu) int { return cmp.Compare(b.used.Count(), a.used.Count()) })
	}
	s := search{gpus: gpus, layouts: make([][]layout, len(gpus))}
	for _, want := range wants {
		s.profiles, s.wanted = append(s.profiles, want.Profile), append(s.wanted, want.Count)
	}
	return s.from(0, s.wanted)
}

// lacks rules out most full nodes quickly.
func (n *node) lacks(want Want) bool {
	free := 0
	for i := range n.gpus {
		free += len(n.gpus[i].places(want.Profile))
	}
	return free < want.Count
}

// best returns the best free place for a profile, on the first GPU that has it.
func best(gpus []gpu, profile geometry.Profile) (slice geometry.Slice, found bool) {
	var rank Rank
	for i := range gpus {
		g := &gpus[i]
		if places := g.places(profile); len(places) > 0 && (!found || places[0].rank.Compare(rank) < 0) {
			slice, rank, found = g.Slice(g.Shape(profile), places[0].start), places[0].rank, true
		}
	}
	return slice, found
}

// oneByOne gives each slice in turn the best place that is left. Among slices of one
// size, those with the fewest starts go first.
func (m *Map) oneByOne(gpus []gpu, wants []Want) (found []geometry.Slice, ok bool) {
	shapeOf := func(want Want) *geometry.Shape {
		slice, _ := best(gpus, want.Profile)
		return gpuOf(gpus, slice).Shape(want.Profile)
	}
	for _, want := range slices.SortedStableFunc(slices.Values(wants), func(a, b Want) int {
		return cmp.Or(cmp.Compare(shapeOf(b).Size, shapeOf(a).Size), cmp.Compare(len(shapeOf(a).Starts), len(shapeOf(b).Starts)))
	}) {
		for range want.Count {
			slice, ok := best(gpus, want.Profile)
			if !ok {
				return nil, false
			}
			g := gpuOf(gpus, slice)
			*g, found = m.with(*g, slice), append(found, slice)
		}
	}
	return found, true
}

// Rank says how good it is to cut some slices on a node, beside doing so on another.
// Slices that do not fit rank last.
func (m *Map) Rank(nodeName string, wanted []geometry.Slice) Rank {
	if n := m.nodes[nodeName]; n != nil {
		if rank, ok := m.rankOn(slices.Clone(n.gpus), wanted); ok {
			return rank
		}
	}
	return Rank{math.MaxInt}
}

// rankOn adds the slices to the GPUs, and reports whether they fit.
func (m *Map) rankOn(gpus []gpu, wanted []geometry.Slice) (total Rank, ok bool) {
	for _, slice := range wanted {
		g := gpuOf(gpus, slice)
		if g == nil {
			return total, false
		}
		rank, ok := g.rankOf(slice)
		if !ok {
			return total, false
		}
		*g, total = m.with(*g, slice), total.plus(rank)
	}
	return total, true
}

// Options spells out wants as requests for [Map.Arrangements] on one node.
func (m *Map) Options(nodeName string, wants []Want) [][]Option {
	var requests [][]Option
	for _, want := range wants {
		option := Option{Count: want.Count}
		if n := m.nodes[nodeName]; n != nil {
			for i := range n.gpus {
				if shape := n.gpus[i].Shape(want.Profile); shape != nil {
					for _, start := range shape.Starts {
						option.Candidates = append(option.Candidates, n.gpus[i].Slice(shape, start))
					}
				}
			}
		}
		requests = append(requests, []Option{option})
	}
	return requests
}
