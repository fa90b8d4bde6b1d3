package firstfit

import (
	"fmt"
	"slices"

	"github.com/migslice/migslice/pkg/geometry"
)

// maxBoundProfiles keeps the number of bounds, which doubles with each profile, small.
const maxBoundProfiles = 8

// search picks one layout for each GPU. Counts are per profile, in the order of
// profiles.
type search struct {
	gpus     []gpu
	profiles []geometry.Profile
	wanted   []int
	layouts  [][]layout

	// What the later GPUs must supply depends only on the counts still missing,
	// so no such state is explored twice. Most searches never need these two.
	deadEnds map[string]bool
	bounds   []bound
}

// bound says that the GPUs from a position on can supply at most supply[position]
// of a weighted sum of counts.
type bound struct {
	weights, supply []int
}

func (s *search) from(position int, missing []int) ([]geometry.Slice, bool) {
	if slices.Max(missing) == 0 {
		return nil, true
	}
	if position == len(s.gpus) || s.hopeless(position, missing) {
		return nil, false
	}
	for _, option := range s.layoutsAt(position) {
		taken, stillMissing := make([]int, len(missing)), make([]int, len(missing))
		for i, count := range missing {
			taken[i] = min(count, option.counts[i])
			stillMissing[i] = count - taken[i]
		}
		if rest, ok := s.from(position+1, stillMissing); ok {
			// The option may have made room for slices that earlier GPUs took.
			exact := s.gpus[position].layouts(s.profiles, taken)
			return append(exact[len(exact)-1].slices, rest...), true
		}
	}
	if s.deadEnds == nil {
		s.deadEnds, s.bounds = map[string]bool{}, s.findBounds()
	}
	s.deadEnds[fmt.Sprint(position, missing)] = true
	return nil, false
}

func (s *search) layoutsAt(position int) []layout {
	if s.layouts[position] == nil {
		s.layouts[position] = s.gpus[position].layouts(s.profiles, s.wanted)
	}
	return s.layouts[position]
}

func (s *search) hopeless(position int, missing []int) bool {
	return s.deadEnds != nil && (s.deadEnds[fmt.Sprint(position, missing)] ||
		slices.ContainsFunc(s.bounds, func(b bound) bool { return weigh(b.weights, missing) > b.supply[position] }))
}

// findBounds counts the slots that each subset of the profiles can fill.
func (s *search) findBounds() []bound {
	sizes := make([]int, len(s.profiles))
	for _, g := range s.gpus {
		for i, profile := range s.profiles {
			if shape := g.Shape(profile); shape != nil {
				sizes[i] = shape.Size
			}
		}
	}
	var bounds []bound
	for subset := 1<<min(len(sizes), maxBoundProfiles) - 1; subset > 0; subset-- {
		b := bound{weights: make([]int, len(sizes)), supply: make([]int, len(s.gpus)+1)}
		for i, size := range sizes {
			b.weights[i] = size * (subset >> (i % maxBoundProfiles) & 1)
		}
		for position := len(s.gpus) - 1; position >= 0; position-- {
			for _, option := range s.layoutsAt(position) {
				b.supply[position] = max(b.supply[position], weigh(b.weights, option.counts)+b.supply[position+1])
			}
		}
		bounds = append(bounds, b)
	}
	return bounds
}

func weigh(weights, counts []int) (sum int) {
	for i, weight := range weights {
		sum += weight * counts[i]
	}
	return sum
}
