package firstfit

import (
	"cmp"
	"iter"
	"slices"

	"github.com/migslice/migslice/pkg/geometry"
)

// maxSolveSteps bounds the slices that Solve tries on one node, since constraints
// can make the search as hard as any.
const maxSolveSteps = 5000

// Option is one way to serve a request: Count of the candidates.
type Option struct {
	Count int
	// Candidates are in order of preference.
	Candidates  []geometry.Slice
	Constraints []*Constraint
}

// Constraint ties together the slices of all the chosen options that list it.
type Constraint struct {
	// Distinct wants all values to differ. Otherwise they must be equal.
	Distinct bool
	// Value reports false for a slice that has none, and so cannot be chosen.
	Value func(geometry.Slice) (string, bool)
}

// Choice is how a request is served.
type Choice struct {
	Option int
	Slices []geometry.Slice
}

// Solve is Fit for requests that have alternatives, candidates of their own or
// constraints. It takes the first solution that accept agrees to, in the order of
// requests, options and candidates, except that the policy orders the candidates
// of one profile. accept is also shown partial solutions, and must refuse every
// extension of one that it refuses.
func (m *Map) Solve(nodeName string, requests [][]Option, accept func(chosen []geometry.Slice) bool) ([]Choice, bool) {
	var gpus []gpu
	if n := m.nodes[nodeName]; n != nil {
		gpus = slices.Clone(n.gpus)
	}
	s := m.newSolver(gpus, requests, accept)
	s.ranked = m.policy == Packed
	solved := s.serve(0)
	// The policy must not make a pod wait that the plain order would place.
	if !solved && s.ranked && s.steps >= maxSolveSteps {
		s.ranked, s.steps = false, 0
		solved = s.serve(0)
	}
	return s.choices, solved
}

// Arrangements yields the ways to serve requests on a node if some holders were
// gone, in the order of the candidates. accept is as for [Map.Solve]. The map may
// change between yields, and the search does not see that.
func (m *Map) Arrangements(nodeName string, requests [][]Option, gone func(Holder) bool, accept func(chosen []geometry.Slice) bool) iter.Seq[[]geometry.Slice] {
	return func(yield func([]geometry.Slice) bool) {
		s := m.newSolver(m.without(nodeName, gone), requests, accept)
		s.satisfied = func() bool { return !yield(slices.Clone(s.chosen)) }
		s.serve(0)
	}
}

type solver struct {
	*Map
	requests [][]Option
	accept   func([]geometry.Slice) bool
	// satisfied is asked at each solution whether to stop.
	satisfied func() bool
	ranked    bool

	gpus    []gpu
	values  map[*Constraint][]string
	chosen  []geometry.Slice
	choices []Choice
	steps   int
}

func (m *Map) newSolver(gpus []gpu, requests [][]Option, accept func([]geometry.Slice) bool) *solver {
	return &solver{
		Map: m, requests: requests, accept: accept, satisfied: func() bool { return true },
		gpus: gpus, values: map[*Constraint][]string{}, choices: make([]Choice, len(requests)),
	}
}

func (s *solver) serve(request int) bool {
	if request == len(s.requests) {
		return s.satisfied()
	}
	for i, option := range s.requests[request] {
		s.choices[request].Option = i
		if s.pick(request, option, option.Candidates, option.Count) {
			return true
		}
	}
	return false
}

// pick chooses the missing slices of an option, and then serves the later requests.
func (s *solver) pick(request int, option Option, candidates []geometry.Slice, missing int) bool {
	if missing == 0 {
		s.choices[request].Slices = slices.Clone(s.chosen[len(s.chosen)-option.Count:])
		return s.serve(request + 1)
	}
	if !s.enough(option, candidates, missing) || slices.ContainsFunc(s.requests[request+1:], s.hopeless) {
		return false
	}
	if s.ranked {
		candidates = s.byRank(candidates)
	}
	for i, slice := range candidates {
		if s.steps >= maxSolveSteps {
			return false
		}
		if !s.allows(option, slice) {
			continue
		}
		s.steps++
		undo := s.take(option, slice)
		if s.accept(s.chosen) && s.pick(request, option, candidates[i+1:], missing-1) {
			return true
		}
		undo()
	}
	return false
}

// byRank returns the candidates that still fit, with each profile's in the policy's order.
func (s *solver) byRank(candidates []geometry.Slice) []geometry.Slice {
	fitting := make([]geometry.Slice, 0, len(candidates))
	turns := map[geometry.Profile]int{}
	for i, slice := range candidates {
		if _, ok := s.rankOf(slice); ok {
			fitting, turns[slice.Profile] = append(fitting, slice), cmp.Or(turns[slice.Profile], i+1)
		}
	}
	slices.SortFunc(fitting, func(a, b geometry.Slice) int {
		if a.Profile != b.Profile {
			return cmp.Compare(turns[a.Profile], turns[b.Profile])
		}
		rankA, _ := s.rankOf(a)
		rankB, _ := s.rankOf(b)
		return cmp.Or(rankA.Compare(rankB), cmp.Compare(a.GPU, b.GPU), cmp.Compare(a.Start, b.Start))
	})
	return fitting
}

func (s *solver) rankOf(slice geometry.Slice) (Rank, bool) {
	if g := gpuOf(s.gpus, slice); g != nil {
		return g.rankOf(slice)
	}
	return Rank{}, false
}

func (s *solver) hopeless(options []Option) bool {
	return !slices.ContainsFunc(options, func(option Option) bool { return s.enough(option, option.Candidates, option.Count) })
}

// enough reports whether that many candidates are each still allowed.
func (s *solver) enough(option Option, candidates []geometry.Slice, count int) bool {
	for _, slice := range candidates {
		if s.allows(option, slice) {
			if count--; count == 0 {
				return true
			}
		}
	}
	return false
}

func (s *solver) allows(option Option, slice geometry.Slice) bool {
	_, fits := s.rankOf(slice)
	return fits && !slices.ContainsFunc(option.Constraints, func(c *Constraint) bool {
		value, ok := c.Value(slice)
		return !ok || len(s.values[c]) > 0 && slices.Contains(s.values[c], value) == c.Distinct
	})
}

func (s *solver) take(option Option, slice geometry.Slice) (undo func()) {
	g := gpuOf(s.gpus, slice)
	before := *g
	*g, s.chosen = s.with(before, slice), append(s.chosen, slice)
	for _, c := range option.Constraints {
		value, _ := c.Value(slice)
		s.values[c] = append(s.values[c], value)
	}
	return func() {
		*g, s.chosen = before, s.chosen[:len(s.chosen)-1]
		for _, c := range option.Constraints {
			s.values[c] = s.values[c][:len(s.values[c])-1]
		}
	}
}
