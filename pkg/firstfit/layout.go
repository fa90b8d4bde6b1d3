package firstfit

import (
	"cmp"
	"slices"

	"github.com/migslice/migslice/pkg/geometry"
)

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
		for _, place := range g.places(profile) {
			free = append(free, g.Slice(g.Shape(profile), place.start))
		}
	}
	slices.SortStableFunc(free, func(a, b geometry.Slice) int { return cmp.Compare(b.Size, a.Size) })
	return free
}
