// Package clearing finds the cheapest set of occupants that must leave for a request
// to fit. Preemption, holds against starvation, defragmentation and the simulator
// differ only in whom they offer to it, and at what cost. It does no I/O.
package clearing

import (
	"cmp"
	"math"
	"time"

	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/geometry"
)

// Occupant is something on a node that may be made to leave.
type Occupant struct {
	// Holders keep its slices in the map. The first identifies it.
	Holders []firstfit.Holder
	Slices  []geometry.Slice
	// Uses has its amount of each resource in [Site.Lacks].
	Uses     []int64
	Priority int32
	Since    time.Time
	// Leaving means that it goes anyway, and so costs nothing.
	Leaving bool
	// Budget is nil unless one limits its leaving.
	Budget *Budget
}

// Budget is how many of the occupants that share it may leave.
type Budget struct {
	Allowed int
}

// Site is a request on one node.
type Site struct {
	Node     string
	Requests [][]firstfit.Option
	// Lacks has the amount that must be freed of each resource besides slices.
	Lacks []int64
	// Occupants are those that may leave. All else stays.
	Occupants []*Occupant
}

// Plan says that the slices fit on the node once the occupants have left.
type Plan struct {
	Node      string
	Slices    []geometry.Slice
	Occupants []*Occupant
}

// Cost orders sets of occupants as kube-scheduler orders its victims: by the
// highest priority, the sum of priorities and the number. Then come the slots that
// they use, and the age of the oldest. A larger set never costs less.
type Cost struct {
	highest, sum int64
	count, slots int
	oldest       time.Time
}

// CostOf returns what it costs that the occupants leave.
func CostOf(occupants []*Occupant) (c Cost) {
	for _, o := range occupants {
		if o.Leaving {
			continue
		}
		// As in the scheduler, so that a negative priority does not make a victim a gain.
		priority := int64(o.Priority) - math.MinInt32 + 1
		if c.count == 0 || o.Since.Before(c.oldest) {
			c.oldest = o.Since
		}
		c.highest, c.sum, c.count, c.slots = max(c.highest, priority), c.sum+priority, c.count+1, c.slots+o.slots()
	}
	return c
}

// Compare returns a negative number if c is cheaper than other.
func (c Cost) Compare(other Cost) int {
	return cmp.Or(cmp.Compare(c.highest, other.highest), cmp.Compare(c.sum, other.sum), cmp.Compare(c.count, other.count),
		cmp.Compare(c.slots, other.slots), other.oldest.Compare(c.oldest))
}

func (o *Occupant) slots() (slots int) {
	for _, slice := range o.Slices {
		slots += slice.Size
	}
	return slots
}

// withinBudgets reports whether all of the occupants may leave together.
func withinBudgets(occupants []*Occupant) bool {
	for _, o := range occupants {
		if o.Budget == nil || o.Leaving {
			continue
		}
		spent := 0
		for _, other := range occupants {
			if other.Budget == o.Budget && !other.Leaving {
				spent++
			}
		}
		if spent > o.Budget.Allowed {
			return false
		}
	}
	return true
}
