package clearing

import (
	"cmp"
	"slices"

	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/geometry"
)

// maxSteps bounds the search on one node for the occupants that free other resources,
// which is a knapsack problem. Past it, the best set so far stands.
const maxSteps = 4000

// MaxSites is how many nodes are compared once one has a plan. It is the least that
// kube-scheduler compares when it preempts.
const MaxSites = 100

// Search keeps the cheapest plan of the sites that it is shown. Among equals, that
// is the first.
type Search struct {
	Map *firstfit.Map
	// Limit, if above zero, is the most occupants that may be made to leave.
	Limit int
	// Viable has the last word on each plan that beats the best so far, and that plan
	// is the best if it agrees. It must leave the map as it found it.
	Viable func(Plan) bool

	best  *Plan
	cost  Cost
	sites int
}

// Best returns nil if no site had a viable plan.
func (s *Search) Best() *Plan {
	return s.best
}

// Done reports whether there is a plan, and enough sites have been compared.
func (s *Search) Done() bool {
	return s.best != nil && s.sites >= MaxSites
}

// Try looks for a cheaper plan on one node.
func (s *Search) Try(site Site) {
	s.sites++
	look := siteSearch{Search: s, Site: site}
	accept := func(chosen []geometry.Slice) bool { return s.promising(look.under(chosen...)) }
	for chosen := range s.Map.Arrangements(site.Node, look.cheapestFirst(), holds(site.Occupants), accept) {
		look.complete(chosen)
	}
}

// promising reports whether a plan that includes the occupants can be the best.
func (s *Search) promising(occupants []*Occupant) bool {
	cost := CostOf(occupants)
	return (s.best == nil || cost.Compare(s.cost) < 0) && (s.Limit <= 0 || cost.count <= s.Limit) && withinBudgets(occupants)
}

func holds(occupants []*Occupant) func(firstfit.Holder) bool {
	return func(holder firstfit.Holder) bool {
		return slices.ContainsFunc(occupants, func(o *Occupant) bool { return slices.Contains(o.Holders, holder) })
	}
}

type siteSearch struct {
	*Search
	Site
	steps int
}

// under returns the occupants that overlap some slices.
func (s *siteSearch) under(chosen ...geometry.Slice) (found []*Occupant) {
	for _, o := range s.Occupants {
		if slices.ContainsFunc(o.Slices, func(held geometry.Slice) bool { return slices.ContainsFunc(chosen, held.Overlaps) }) {
			found = append(found, o)
		}
	}
	return found
}

// cheapestFirst reorders the candidates, so that a good plan bounds the search early.
func (s *siteSearch) cheapestFirst() [][]firstfit.Option {
	type priced struct {
		geometry.Slice
		cost Cost
	}
	requests := make([][]firstfit.Option, len(s.Requests))
	for r, options := range s.Requests {
		for _, option := range options {
			var candidates []priced
			for _, slice := range option.Candidates {
				if under := s.under(slice); s.promising(under) {
					candidates = append(candidates, priced{slice, CostOf(under)})
				}
			}
			slices.SortStableFunc(candidates, func(a, b priced) int { return a.cost.Compare(b.cost) })
			option.Candidates = make([]geometry.Slice, len(candidates))
			for i, candidate := range candidates {
				option.Candidates[i] = candidate.Slice
			}
			requests[r] = append(requests[r], option)
		}
	}
	return requests
}

// complete adds to the occupants under some slices those that must also leave: for
// media engines, instance limits and the resources that the node lacks.
func (s *siteSearch) complete(chosen []geometry.Slice) {
	under := s.under(chosen...)
	admitted := func(gone []*Occupant) bool { return s.Map.Admits(s.Node, chosen, holds(gone)) }
	hasEngines := admitted(under)
	suffices := func(gone []*Occupant) bool { return s.frees(gone) && (hasEngines || admitted(gone)) }
	offer := func(gone []*Occupant) {
		if plan := (Plan{s.Node, chosen, slices.Clone(gone)}); s.promising(gone) && s.Viable(plan) {
			s.best, s.cost = &plan, CostOf(gone)
		}
	}

	// As in the scheduler, the dearest are spared first, so the first set is a good one.
	others := slices.DeleteFunc(slices.Clone(s.Occupants), func(o *Occupant) bool { return slices.Contains(under, o) })
	slices.SortStableFunc(others, func(a, b *Occupant) int {
		return cmp.Or(cmp.Compare(guard(b), guard(a)), CostOf([]*Occupant{b}).Compare(CostOf([]*Occupant{a})))
	})
	// Each arrangement gets enough steps for that first set.
	limit := max(maxSteps, s.steps+len(others)+1)
	var decide func(gone, undecided []*Occupant)
	decide = func(gone, undecided []*Occupant) {
		if s.steps >= limit || !s.promising(gone) {
			return
		}
		if suffices(gone) {
			offer(gone)
		} else if len(undecided) > 0 {
			s.steps++
			if suffices(slices.Concat(gone, undecided[1:])) {
				decide(gone, undecided[1:])
			}
			decide(append(slices.Clip(gone), undecided[0]), undecided[1:])
		}
	}
	if s.frees(s.Occupants) {
		decide(under, others)
	}
}

// guard is 1 for an occupant whose leaving spends a budget.
func guard(o *Occupant) int {
	if o.Budget != nil && !o.Leaving {
		return 1
	}
	return 0
}

// frees reports whether the occupants use as much as the node lacks.
func (s *siteSearch) frees(occupants []*Occupant) bool {
	for i, lacking := range s.Lacks {
		for _, o := range occupants {
			lacking -= o.Uses[i]
		}
		if lacking > 0 {
			return false
		}
	}
	return true
}
