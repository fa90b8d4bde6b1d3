package firstfit

import (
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
// constraints. It takes the first solution in the order of requests, options and
// candidates that accept agrees to. accept is also shown partial solutions, and
// must refuse every extension of one that it refuses.
func (m *Map) Solve(nodeName string, requests [][]Option, accept func(chosen []geometry.Slice) bool) ([]Choice, bool) {
	n := m.nodes[nodeName]
	if n == nil {
		return nil, false
	}
	s := solver{requests: requests, accept: accept, gpus: map[int]*gpu{}, values: map[*Constraint][]string{}, choices: make([]Choice, len(requests))}
	for _, g := range n.gpus {
		g.held = slices.Clone(g.held)
		s.gpus[g.Index] = &g
	}
	return s.choices, s.serve(0)
}

type solver struct {
	requests [][]Option
	accept   func([]geometry.Slice) bool

	gpus    map[int]*gpu
	values  map[*Constraint][]string
	chosen  []geometry.Slice
	choices []Choice
	steps   int
}

func (s *solver) serve(request int) bool {
	if request == len(s.requests) {
		return true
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
	g := s.gpus[slice.GPU]
	return g != nil && g.Fits(slice, g.held) && !slices.ContainsFunc(option.Constraints, func(c *Constraint) bool {
		value, ok := c.Value(slice)
		return !ok || len(s.values[c]) > 0 && slices.Contains(s.values[c], value) == c.Distinct
	})
}

func (s *solver) take(option Option, slice geometry.Slice) (undo func()) {
	g := s.gpus[slice.GPU]
	g.held, s.chosen = append(g.held, slice), append(s.chosen, slice)
	for _, c := range option.Constraints {
		value, _ := c.Value(slice)
		s.values[c] = append(s.values[c], value)
	}
	return func() {
		g.held, s.chosen = g.held[:len(g.held)-1], s.chosen[:len(s.chosen)-1]
		for _, c := range option.Constraints {
			s.values[c] = s.values[c][:len(s.values[c])-1]
		}
	}
}
