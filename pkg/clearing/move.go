package clearing

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/geometry"
)

// Landing is where an occupant would be after a move.
type Landing struct {
	Occupant *Occupant
	Node     string
	Slices   []geometry.Slice
}

// MayMove is a quick test that rules out most occupants with nowhere to go.
func MayMove(m *firstfit.Map, held []geometry.Slice) bool {
	return slices.ContainsFunc(held, func(slice geometry.Slice) bool { return m.HasRoom(slice.Profile) })
}

// Movers returns the plan's occupants that do not leave anyway, the largest first:
// the order in which to find them new places.
func (p Plan) Movers() []*Occupant {
	movers := slices.DeleteFunc(slices.Clone(p.Occupants), func(o *Occupant) bool { return o.Leaving })
	slices.SortStableFunc(movers, func(a, b *Occupant) int { return cmp.Compare(b.slots(), a.slots()) })
	return movers
}

// Landings finds each mover the best place on the allowed nodes, by geometry alone.
// Each must have a slice. It leaves the map as it was.
func (p Plan) Landings(m *firstfit.Map, allowed func(node string) bool) (landings []Landing, ok bool) {
	for _, o := range p.Occupants {
		for _, holder := range o.Holders {
			defer m.Lift(holder)()
		}
	}
	const trial = firstfit.Holder("trial move ")
	m.Hold(trial, p.Node, p.Slices)
	defer m.Release(trial)
	for i, o := range p.Movers() {
		node, found, ok := m.Find(wantsOf(o.Slices), allowed)
		if !ok {
			return nil, false
		}
		holder := trial + firstfit.Holder(strconv.Itoa(i))
		m.Hold(holder, node, found)
		defer m.Release(holder)
		landings = append(landings, Landing{o, node, found})
	}
	return landings, true
}

func wantsOf(held []geometry.Slice) (wants []firstfit.Want) {
	for _, slice := range held {
		wants = firstfit.AddWant(wants, slice.Profile, 1)
	}
	return wants
}
