package firstfit

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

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
	s := search{gpus: n.gpus, layouts: make([][]layout, len(n.gpus)), deadEnds: map[string]bool{}}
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

// search picks one layout for each GPU. What the later GPUs must supply depends
// only on the counts still missing, so no such state is explored twice.
type search struct {
	gpus     []gpu
	profiles []geometry.Profile
	wanted   []int
	layouts  [][]layout
	deadEnds map[string]bool
}

func (s *search) from(position int, missing []int) ([]geometry.Slice, bool) {
	if slices.Max(missing) == 0 {
		return nil, true
	}
	if position == len(s.gpus) {
		return nil, false
	}
	state := fmt.Sprint(position, missing)
	if s.deadEnds[state] {
		return nil, false
	}
	g := &s.gpus[position]
	if s.layouts[position] == nil {
		s.layouts[position] = g.layouts(s.profiles, s.wanted)
	}
	for _, option := range s.layouts[position] {
		taken, stillMissing := make([]int, len(missing)), make([]int, len(missing))
		for i, count := range missing {
			taken[i] = min(count, option.counts[i])
			stillMissing[i] = count - taken[i]
		}
		if rest, ok := s.from(position+1, stillMissing); ok {
			// The option may have made room for slices that earlier GPUs took.
			exact := g.layouts(s.profiles, taken)
			return append(exact[len(exact)-1].slices, rest...), true
		}
	}
	s.deadEnds[state] = true
	return nil, false
}

// layout is a set of slices that fit on one GPU, and their count per profile.
type layout struct {
	slices []geometry.Slice
	counts []int
}

func (l layout) covers(counts []int) bool {
	for i, count := range counts {
		if l.counts[i] < count {
			return false
		}
	}
	return true
}

// layouts lists the ways in which the GPU can serve some of what is wanted, in
// first-fit order. It leaves out each that serves no more than an earlier one, so
// if one serves it all, that is the last.
func (g *gpu) layouts(profiles []geometry.Profile, wanted []int) []layout {
	var found []layout
	counts := make([]int, len(profiles))
	var extend func(held, candidates []geometry.Slice)
	extend = func(held, candidates []geometry.Slice) {
		for i, slice := range candidates {
			if p := slices.Index(profiles, slice.Profile); counts[p] < wanted[p] && g.Fits(slice, held) {
				counts[p]++
				extend(append(held, slice), candidates[i+1:])
				counts[p]--
			}
		}
		if !slices.ContainsFunc(found, func(l layout) bool { return l.covers(counts) }) {
			found = append(found, layout{slices.Clone(held[len(g.held):]), slices.Clone(counts)})
		}
	}
	extend(slices.Clone(g.held), g.candidates(profiles))
	return found
}

// candidates lists the free places of the profiles in first-fit order.
func (g *gpu) candidates(profiles []geometry.Profile) []geometry.Slice {
	var free []geometry.Slice
	for _, profile := range profiles {
		free = slices.AppendSeq(free, g.freePlaces(profile))
	}
	slices.SortStableFunc(free, func(a, b geometry.Slice) int { return cmp.Compare(b.Size, a.Size) })
	return free
}

// freePlaces yields the slices of a profile that overlap nothing that is held.
func (g *gpu) freePlaces(profile geometry.Profile) iter.Seq[geometry.Slice] {
	return func(yield func(geometry.Slice) bool) {
		if shape := g.Shape(profile); shape != nil {
			for _, start := range shape.Starts {
				if slice := g.Slice(shape, start); g.used&slice.Mask() == 0 && !yield(slice) {
					return
				}
			}
		}
	}
}
