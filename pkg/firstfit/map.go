// Package firstfit keeps the map of held slices and finds room on it. It does
// no I/O, and a request that does not fit is an ordinary outcome.
package firstfit

import (
	"cmp"
	"slices"

	"github.com/migslice/migslice/pkg/geometry"
)

// Holder identifies who keeps a set of slices.
type Holder string

// Map records what each node's GPUs offer and which slices are held. Holds and
// GPUs are independent: either may come first, and a hold outlives its GPU.
//
// Holds may overlap, as when a slot is reused before its last holder has let
// go. A slot is free once nobody holds it. A Map is not safe for concurrent use.
type Map struct {
	policy Policy
	nodes  map[string]*node
	nodeOf map[Holder]string
	kinds  map[string]*kind
	index  index
}

type node struct {
	name  string
	gpus  []gpu
	holds map[Holder][]geometry.Slice
}

// gpu is a GPU with the occupancy derived from its node's holds.
type gpu struct {
	geometry.GPU
	held []geometry.Slice
	used geometry.Mask

	kind    *kind
	pattern *pattern
	// position is the GPU's in the index.
	position int
}

// NewMap returns an empty map that finds room in the order of a policy.
func NewMap(policy Policy) *Map {
	return &Map{
		policy: policy, nodes: map[string]*node{}, nodeOf: map[Holder]string{},
		kinds: map[string]*kind{}, index: index{ladders: map[geometry.Profile][]*rung{}},
	}
}

// SetGPUs replaces what a node offers.
func (m *Map) SetGPUs(nodeName string, gpus []geometry.GPU) {
	m.index.owners = nil
	m.change(nodeName, func(n *node) {
		n.gpus = make([]gpu, len(gpus))
		for i := range gpus {
			n.gpus[i] = gpu{GPU: gpus[i], kind: m.kindOf(gpus[i])}
		}
		slices.SortFunc(n.gpus, func(a, b gpu) int { return cmp.Compare(a.Index, b.Index) })
	})
}

// Hold replaces the slices that holder keeps.
func (m *Map) Hold(holder Holder, nodeName string, held []geometry.Slice) {
	m.Release(holder)
	m.nodeOf[holder] = nodeName
	m.change(nodeName, func(n *node) { n.holds[holder] = held })
}

// Release drops holder's slices, if it has any, and says where they were.
func (m *Map) Release(holder Holder) (nodeName string, released bool) {
	nodeName, released = m.nodeOf[holder]
	if released {
		delete(m.nodeOf, holder)
		m.change(nodeName, func(n *node) { delete(n.holds, holder) })
	}
	return nodeName, released
}

// Lift releases holder's slices, if it has any, until putBack is called.
func (m *Map) Lift(holder Holder) (putBack func()) {
	nodeName, holds := m.nodeOf[holder]
	if !holds {
		return func() {}
	}
	held := m.nodes[nodeName].holds[holder]
	m.Release(holder)
	return func() { m.Hold(holder, nodeName, held) }
}

func (m *Map) change(nodeName string, edit func(*node)) {
	n := m.nodes[nodeName]
	if n == nil {
		n = &node{name: nodeName, holds: map[Holder][]geometry.Slice{}}
		m.nodes[nodeName] = n
	}
	edit(n)
	if len(n.gpus) == 0 && len(n.holds) == 0 {
		delete(m.nodes, nodeName)
	}
	occupy(n.gpus, n.holds, nil)
	for i := range n.gpus {
		g := &n.gpus[i]
		old := g.pattern
		g.pattern = m.patternOf(g)
		m.index.refile(g, old)
	}
}

// occupy derives the occupancy of GPUs from the holds of all that are not ignored.
func occupy(gpus []gpu, holds map[Holder][]geometry.Slice, ignored func(Holder) bool) {
	for i := range gpus {
		gpus[i].held, gpus[i].used = gpus[i].held[:0], 0
	}
	for holder, hold := range holds {
		if ignored != nil && ignored(holder) {
			continue
		}
		for _, slice := range hold {
			// A slice with two holders still uses its engines only once.
			if g := gpuOf(gpus, slice); g != nil && !slices.Contains(g.held, slice) {
				g.held, g.used = append(g.held, slice), g.used|slice.Mask()
			}
		}
	}
}

func gpuOf(gpus []gpu, slice geometry.Slice) *gpu {
	for i := range gpus {
		if gpus[i].Index == slice.GPU {
			return &gpus[i]
		}
	}
	return nil
}

// without returns a copy of a node's GPUs as they would be without some holders.
func (m *Map) without(nodeName string, ignored func(Holder) bool) []gpu {
	n := m.nodes[nodeName]
	if n == nil {
		return nil
	}
	gpus := slices.Clone(n.gpus)
	for i := range gpus {
		gpus[i].held = nil
	}
	occupy(gpus, n.holds, ignored)
	for i := range gpus {
		gpus[i].pattern = m.patternOf(&gpus[i])
	}
	return gpus
}

// Admits reports whether the slices fit on a node, beside each other and those of
// all holders that are not ignored.
func (m *Map) Admits(nodeName string, wanted []geometry.Slice, ignored func(Holder) bool) bool {
	_, ok := m.rankOn(m.without(nodeName, ignored), wanted)
	return ok
}

// HoldsAlone reports whether nobody else, unless ignored, holds a slot or an engine
// that the holder's slices need.
func (m *Map) HoldsAlone(holder Holder, ignored func(Holder) bool) bool {
	n := m.nodes[m.nodeOf[holder]]
	return n != nil && m.Admits(n.name, n.holds[holder], func(other Holder) bool { return other == holder || ignored(other) })
}

// HoldsOn reports whether anyone holds a slice on a GPU, offered or not.
func (m *Map) HoldsOn(nodeName string, gpu int) bool {
	if n := m.nodes[nodeName]; n != nil {
		for _, held := range n.holds {
			if slices.ContainsFunc(held, func(slice geometry.Slice) bool { return slice.GPU == gpu }) {
				return true
			}
		}
	}
	return false
}
