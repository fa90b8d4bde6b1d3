// Package geometry describes how a GPU can be cut. It holds plain values that
// every other package shares, and no knowledge of any GPU model.
package geometry

import "math/bits"

// MaxSlots bounds the placement grid of a GPU, so that a [Mask] can hold it.
const MaxSlots = 64

// Mask is a set of slots of one GPU's placement grid.
type Mask uint64

// Count returns the number of slots.
func (m Mask) Count() int {
	return bits.OnesCount64(uint64(m))
}

// Slice is one profile at one place on a GPU of some node.
type Slice struct {
	// GPU is NVML's index of the GPU.
	GPU     int     `json:"gpu"`
	Profile Profile `json:"profile"`
	Start   int     `json:"start"`
	Size    int     `json:"size"`
}

// Mask returns the slots that the slice covers.
func (s Slice) Mask() Mask {
	return (1<<s.Size - 1) << s.Start
}

// Overlaps reports whether two slices of one node share a slot.
func (s Slice) Overlaps(other Slice) bool {
	return s.GPU == other.GPU && s.Mask()&other.Mask() != 0
}

// Engines counts media engines. Slices that do not overlap can still run out of
// them, which is not so for multiprocessors and copy engines.
type Engines struct {
	Decoders int `json:"decoders"`
	Encoders int `json:"encoders"`
	JPEG     int `json:"jpeg"`
	OFA      int `json:"ofa"`
}

// Plus returns e and other together.
func (e Engines) Plus(other Engines) Engines {
	return Engines{e.Decoders + other.Decoders, e.Encoders + other.Encoders, e.JPEG + other.JPEG, e.OFA + other.OFA}
}

// Minus returns what is left of e without other.
func (e Engines) Minus(other Engines) Engines {
	return Engines{e.Decoders - other.Decoders, e.Encoders - other.Encoders, e.JPEG - other.JPEG, e.OFA - other.OFA}
}

// Max returns the larger count of each kind.
func (e Engines) Max(other Engines) Engines {
	return Engines{max(e.Decoders, other.Decoders), max(e.Encoders, other.Encoders), max(e.JPEG, other.JPEG), max(e.OFA, other.OFA)}
}

// Shape is what a profile means on one GPU.
type Shape struct {
	Profile Profile
	Size    int
	// Starts are the slots where a slice may begin, in ascending order.
	Starts       []int
	MaxInstances int
	Engines      Engines
}

// GPU is the set of slices that one GPU can be cut into.
type GPU struct {
	Index   int
	Engines Engines
	Shapes  []Shape
}

// Shape returns the GPU's shape for a profile, or nil if it has none.
func (g GPU) Shape(profile Profile) *Shape {
	for i := range g.Shapes {
		if g.Shapes[i].Profile == profile {
			return &g.Shapes[i]
		}
	}
	return nil
}

// Slots returns the length of the GPU's placement grid.
func (g GPU) Slots() (slots int) {
	for _, shape := range g.Shapes {
		for _, start := range shape.Starts {
			slots = max(slots, start+shape.Size)
		}
	}
	return slots
}

// Slice returns the slice of the given shape that begins at start.
func (g GPU) Slice(shape *Shape, start int) Slice {
	return Slice{GPU: g.Index, Profile: shape.Profile, Start: start, Size: shape.Size}
}

// Fits reports whether slice can exist beside the held slices of this GPU.
func (g GPU) Fits(slice Slice, held []Slice) bool {
	for _, other := range held {
		if other.Mask()&slice.Mask() != 0 {
			return false
		}
	}
	shape := g.Shape(slice.Profile)
	if shape == nil {
		return false
	}
	engines, instances := shape.Engines, 1
	for _, other := range held {
		if other.Profile == slice.Profile {
			instances++
		}
		if otherShape := g.Shape(other.Profile); otherShape != nil {
			engines = engines.Plus(otherShape.Engines)
		}
	}
	return instances <= shape.MaxInstances && engines.Max(g.Engines) == g.Engines
}

// Around returns what is left of the GPU while the given slices stay on it.
func (g GPU) Around(occupied []Slice) GPU {
	left := GPU{Index: g.Index, Engines: g.Engines}
	for _, shape := range g.Shapes {
		rest := shape
		rest.Starts = nil
		for _, start := range shape.Starts {
			if g.Fits(g.Slice(&shape, start), occupied) {
				rest.Starts = append(rest.Starts, start)
			}
		}
		for _, slice := range occupied {
			if slice.Profile == shape.Profile {
				rest.MaxInstances--
				left.Engines = left.Engines.Minus(shape.Engines)
			}
		}
		if len(rest.Starts) > 0 {
			left.Shapes = append(left.Shapes, rest)
		}
	}
	return left
}
