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
	nodes  map[string]*node
	nodeOf map[Holder]string
}

type node struct {
	gpus  []gpu
	holds map[Holder][]geometry.Slice
}

// gpu is a GPU with the occupancy derived from its node's holds.
type gpu struct {
	geometry.GPU
	held []geometry.Slice
	used geometry.Mask
}

// NewMap returns an empty map.
func NewMap() *Map {
	return &Map{nodes: map[string]*node{}, nodeOf: map[Holder]string{}}
}

// SetGPUs replaces what a node offers.
func (m *Map) SetGPUs(nodeName string, gpus []geometry.GPU) {
	m.change(nodeName, func(n *node) {
		n.gpus = make([]gpu, len(gpus))
		for i := range gpus {
			n.gpus[i].GPU = gpus[i]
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

func (m *Map) change(nodeName string, edit func(*node)) {
	n := m.nodes[nodeName]
	if n == nil {
		n = &node{holds: map[Holder][]geometry.Slice{}}
		m.nodes[nodeName] = n
	}
	edit(n)
	if len(n.gpus) == 0 && len(n.holds) == 0 {
		delete(m.nodes, nodeName)
	}
	n.deriveOccupancy()
}

func (n *node) deriveOccupancy() {
	for i := range n.gpus {
		n.gpus[i].held, n.gpus[i].used = n.gpus[i].held[:0], 0
	}
	for _, hold := range n.holds {
		for _, slice := range hold {
			i := slices.IndexFunc(n.gpus, func(g gpu) bool { return g.Index == slice.GPU })
			// A slice with two holders still uses its engines only once.
			if i >= 0 && !slices.Contains(n.gpus[i].held, slice) {
				n.gpus[i].held = append(n.gpus[i].held, slice)
				n.gpus[i].used |= slice.Mask()
			}
		}
	}
}

// HoldsAlone reports whether nobody else holds a slot or an engine that the
// holder's slices need.
func (m *Map) HoldsAlone(holder Holder) bool {
	n := m.nodes[m.nodeOf[holder]]
	if n == nil {
		return false
	}
	for _, slice := range n.holds[holder] {
		var others []geometry.Slice
		for other, hold := range n.holds {
			for _, held := range hold {
				if held.GPU == slice.GPU && (other != holder || held != slice) && !slices.Contains(others, held) {
					others = append(others, held)
				}
			}
		}
		if !slices.ContainsFunc(n.gpus, func(g gpu) bool { return g.Index == slice.GPU && g.Fits(slice, others) }) {
			return false
		}
	}
	return true
}
