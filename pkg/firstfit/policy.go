package firstfit

import (
	"fmt"
	"slices"

	"github.com/migslice/migslice/pkg/geometry"
)

// wholeGPU is the unit of a [Rank]. Most counts of slots and starts divide it.
const wholeGPU = 840 * 840

// Policy is the order in which free places are tried.
type Policy string

const (
	// Packed keeps whole and half GPUs free, and otherwise fills the fullest GPU.
	Packed Policy = "packed"
	// Lowest takes the first node by name, the lowest GPU and the lowest start.
	Lowest Policy = "lowest"
)

// MarshalText lets a Policy be a flag.
func (p Policy) MarshalText() ([]byte, error) {
	return []byte(p), nil
}

// UnmarshalText refuses an unknown policy.
func (p *Policy) UnmarshalText(text []byte) error {
	if *p = Policy(text); *p != Packed && *p != Lowest {
		return fmt.Errorf("unknown placement %q; use %s or %s", text, Packed, Lowest)
	}
	return nil
}

// Rank orders places, lowest first. Under [Lowest] all ranks are zero.
type Rank [3]int

// Compare returns a negative number if r is better than other.
func (r Rank) Compare(other Rank) int {
	return slices.Compare(r[:], other[:])
}

func (r Rank) plus(other Rank) Rank {
	for i := range r {
		r[i] += other[i]
	}
	return r
}

// rank orders the free places of [Packed] by three things:
//
//  1. the harm to the profiles that take half of the GPU or more,
//  2. the slots that are free, so that GPUs with few slices get the time to empty, and
//  3. the harm to all profiles.
//
// The harm to a profile is its size times the share of its starts that the slice rules
// out. Small profiles come last since they soon find room anyway. Sparing them first
// scatters slices over more GPUs, for the sake of profiles that nobody may ask for.
func (p Policy) rank(g geometry.GPU, slice geometry.Slice, held []geometry.Slice) Rank {
	if p != Packed {
		return Rank{}
	}
	slots, after := g.Slots(), append(slices.Clip(held), slice)
	var toLarge, toAll int
	for i := range g.Shapes {
		shape := &g.Shapes[i]
		for _, start := range shape.Starts {
			if other := g.Slice(shape, start); g.Fits(other, held) && !g.Fits(other, after) {
				harm := wholeGPU * shape.Size / slots / len(shape.Starts)
				if toAll += harm; 2*shape.Size >= slots {
					toLarge += harm
				}
			}
		}
	}
	var used geometry.Mask
	for _, other := range held {
		used |= other.Mask()
	}
	return Rank{toLarge, wholeGPU * (slots - used.Count()) / slots, toAll}
}
