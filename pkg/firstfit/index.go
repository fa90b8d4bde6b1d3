package firstfit

import (
	"iter"
	"maps"
	"math/bits"
	"slices"

	"github.com/migslice/migslice/pkg/geometry"
)

const wordBits = 64

// index files each GPU under the rank of its best place for each profile, so that
// finding the best of a cluster does not take a look at the others.
type index struct {
	// ladders has for each profile its rungs, the best first.
	ladders map[geometry.Profile][]*rung
	// owners has the node of each GPU, in the order of node names and GPU indices.
	// It is nil from a change of GPUs until the next search.
	owners []*node
}

// rung is the GPUs whose best place for some profile has one rank.
type rung struct {
	rank Rank
	// members has a bit for each position in owners.
	members []uint64
	count   int
}

func (x *index) rung(profile geometry.Profile, rank Rank) *rung {
	i, found := slices.BinarySearchFunc(x.ladders[profile], rank, func(r *rung, rank Rank) int { return r.rank.Compare(rank) })
	if !found {
		// A search may be walking the old ladder.
		x.ladders[profile] = slices.Insert(slices.Clip(x.ladders[profile]), i, &rung{rank: rank})
	}
	return x.ladders[profile][i]
}

// refile moves a GPU from the rungs of its old pattern, if any, to those of its present one.
func (x *index) refile(g *gpu, old *pattern) {
	if x.owners == nil || old == g.pattern {
		return
	}
	word, bit := g.position/wordBits, uint64(1)<<(g.position%wordBits)
	if old != nil {
		for _, r := range old.rungs {
			r.members[word] &^= bit
			r.count--
		}
	}
	for _, r := range g.pattern.rungs {
		if r.members == nil {
			r.members = make([]uint64, len(x.owners)/wordBits+1)
		}
		r.members[word] |= bit
		r.count++
	}
}

func (m *Map) ladder(profile geometry.Profile) []*rung {
	if m.index.owners == nil {
		m.rebuildIndex()
	}
	return m.index.ladders[profile]
}

func (m *Map) rebuildIndex() {
	x := &m.index
	for _, ladder := range x.ladders {
		for _, r := range ladder {
			r.members, r.count = nil, 0
		}
	}
	x.owners = []*node{}
	for _, name := range slices.Sorted(maps.Keys(m.nodes)) {
		n := m.nodes[name]
		for i := range n.gpus {
			n.gpus[i].position, x.owners = len(x.owners), append(x.owners, n)
		}
	}
	for _, n := range m.nodes {
		for i := range n.gpus {
			x.refile(&n.gpus[i], nil)
		}
	}
}

// HasRoom reports whether a slice of the profile fits on some node.
func (m *Map) HasRoom(profile geometry.Profile) bool {
	return slices.ContainsFunc(m.ladder(profile), func(r *rung) bool { return r.count > 0 })
}

// Nodes yields each node that has room for a slice of the profile, in the order of
// their best places, and then of their names. The map must not change meanwhile.
func (m *Map) Nodes(profile geometry.Profile) iter.Seq[string] {
	return func(yield func(string) bool) {
		seen := map[*node]bool{}
		for _, r := range m.ladder(profile) {
			for word, left := 0, r.count; left > 0; word++ {
				for members := r.members[word]; members != 0; members, left = members&(members-1), left-1 {
					n := m.index.owners[word*wordBits+bits.TrailingZeros64(members)]
					if !seen[n] && !yield(n.name) {
						return
					}
					seen[n] = true
				}
			}
		}
	}
}
