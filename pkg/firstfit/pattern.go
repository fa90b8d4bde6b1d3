package firstfit

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/migslice/migslice/pkg/geometry"
)

// maxPatterns bounds what is remembered of one kind. Real GPUs stay far below it.
const maxPatterns = 1 << 15

// kind is a geometry that any number of GPUs share.
type kind struct {
	geometry.GPU
	patterns map[string]*pattern
}

// pattern is a kind with one occupancy. What fits, and how well, depends on nothing
// else, so it is worked out once for all the GPUs that are ever in that state.
type pattern struct {
	// places has for each shape its free places, the best first.
	places [][]place
	// rungs are where the index files such a GPU: one for each shape that fits.
	rungs []*rung
}

type place struct {
	start int
	rank  Rank
}

func (m *Map) kindOf(g geometry.GPU) *kind {
	g.Index = 0
	key := fmt.Sprint(g)
	if m.kinds[key] == nil {
		m.kinds[key] = &kind{GPU: g, patterns: map[string]*pattern{}}
	}
	return m.kinds[key]
}

// patternOf returns the pattern of what the GPU holds now.
func (m *Map) patternOf(g *gpu) *pattern {
	key := binary.LittleEndian.AppendUint64(make([]byte, 0, 64), uint64(g.used))
	for i := range g.Shapes {
		var count byte
		for _, slice := range g.held {
			if slice.Profile == g.Shapes[i].Profile {
				count++
			}
		}
		key = append(key, count)
	}
	known := g.kind.patterns[string(key)]
	if known == nil {
		if len(g.kind.patterns) == maxPatterns {
			clear(g.kind.patterns)
		}
		known = m.newPattern(g.kind, g.held)
		g.kind.patterns[string(key)] = known
	}
	return known
}

func (m *Map) newPattern(k *kind, held []geometry.Slice) *pattern {
	p := &pattern{places: make([][]place, len(k.Shapes))}
	for i := range k.Shapes {
		shape := &k.Shapes[i]
		for _, start := range shape.Starts {
			if slice := k.Slice(shape, start); k.Fits(slice, held) {
				p.places[i] = append(p.places[i], place{start, m.policy.rank(k.GPU, slice, held)})
			}
		}
		if len(p.places[i]) > 0 {
			slices.SortStableFunc(p.places[i], func(a, b place) int { return a.rank.Compare(b.rank) })
			p.rungs = append(p.rungs, m.index.rung(shape.Profile, p.places[i][0].rank))
		}
	}
	return p
}

// places returns the GPU's free places for a profile, the best first.
func (g *gpu) places(profile geometry.Profile) []place {
	for i := range g.Shapes {
		if g.Shapes[i].Profile == profile {
			return g.pattern.places[i]
		}
	}
	return nil
}

// rankOf reports false for a slice that does not fit.
func (g *gpu) rankOf(slice geometry.Slice) (Rank, bool) {
	for _, free := range g.places(slice.Profile) {
		if free.start == slice.Start {
			return free.rank, true
		}
	}
	return Rank{}, false
}

// with returns a copy of the GPU that holds one more slice.
func (m *Map) with(g gpu, slice geometry.Slice) gpu {
	g.held, g.used = append(slices.Clip(g.held), slice), g.used|slice.Mask()
	g.pattern = m.patternOf(&g)
	return g
}
