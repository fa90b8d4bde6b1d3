package firstfit_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/gpumodel"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/gpus"
)

type wants = []firstfit.Want

func lowest(profile geometry.Profile, size int) geometry.Slice {
	return geometry.Slice{Profile: profile, Size: size}
}

func fit(m *firstfit.Map, wanted wants) (places []string) {
	found, _ := m.Fit("node", wanted)
	for _, s := range found {
		places = append(places, fmt.Sprintf("%d:%s@%d", s.GPU, s.Profile, s.Start))
	}
	return places
}

func TestFit(t *testing.T) {
	for name, tc := range map[string]struct {
		gpus  string
		held  []geometry.Slice
		wants wants
		want  []string
	}{
		"lowest start":         {"A100-40GB:2", []geometry.Slice{lowest("2g.10gb", 2)}, wants{{"1g.5gb", 1}}, []string{"0:1g.5gb@2"}},
		"next GPU":             {"A100-40GB:2", []geometry.Slice{lowest("1g.5gb", 1)}, wants{{"4g.20gb", 1}}, []string{"1:4g.20gb@0"}},
		"GPU with the profile": {"A100-40GB,A30-24GB", nil, wants{{"1g.6gb", 1}}, []string{"1:1g.6gb@0"}},
		"3g makes way for 4g":  {"A100-40GB", nil, wants{{"3g.20gb", 1}, {"4g.20gb", 1}}, []string{"0:3g.20gb@4", "0:4g.20gb@0"}},
		"all or nothing":       {"A100-40GB", nil, wants{{"1g.5gb", 8}}, nil},
		"one media slice":      {"A30-24GB", []geometry.Slice{lowest("1g.6gb+me", 1)}, wants{{"2g.12gb+me", 1}}, nil},
		"instance limit":       {"GB200-186GB", []geometry.Slice{lowest("1g.23gb+me", 1)}, wants{{"1g.23gb+me", 1}}, nil},
		"the rest starts low":  {"A100-40GB:2", nil, wants{{"7g.40gb", 1}, {"1g.5gb", 1}}, []string{"0:7g.40gb@0", "1:1g.5gb@0"}},
		"what earlier GPUs took needs no room": {
			"A100-40GB:2", nil, wants{{"3g.20gb", 2}, {"1g.5gb", 1}}, []string{"0:3g.20gb@0", "0:3g.20gb@4", "1:1g.5gb@0"},
		},
		"just too much for a large node": {
			"A100-40GB:16", nil, wants{{"1g.5gb", 20}, {"1g.5gb+me", 9}, {"1g.10gb", 12}, {"2g.10gb", 12}, {"3g.20gb", 7}, {"4g.20gb", 6}}, nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := firstfit.NewMap(firstfit.Lowest)
			m.Hold("holder", "node", tc.held)
			m.SetGPUs("node", gpus.Geometry(t, tc.gpus))
			check.Equal(t, "places", tc.want, fit(m, tc.wants))
		})
	}
}

func TestSlotIsFreeOnceNobodyHoldsIt(t *testing.T) {
	m := firstfit.NewMap(firstfit.Lowest)
	m.SetGPUs("node", gpus.Geometry(t, "A100-40GB"))
	whole := []geometry.Slice{lowest("7g.40gb", 8)}
	m.Hold("old", "node", whole)
	m.Hold("new", "node", whole)
	m.Release("old")
	m.SetGPUs("node", nil)
	m.SetGPUs("node", gpus.Geometry(t, "A100-40GB"))
	check.Equal(t, "places while held", nil, fit(m, wants{{"1g.5gb", 1}}))
	m.Release("new")
	check.Equal(t, "places when free", []string{"0:1g.5gb@0"}, fit(m, wants{{"1g.5gb", 1}}))
}

func TestFitAgreesWithBruteForce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	outcomes := map[bool]int{}
	for round := range 4000 {
		model := gpumodel.BuiltIn()[random.IntN(len(gpumodel.BuiltIn()))]
		node := []geometry.GPU{model.Geometry(0), model.Geometry(1)}
		pick := func() *geometry.Shape { return &node[0].Shapes[random.IntN(len(node[0].Shapes))] }
		var held []geometry.Slice
		for range random.IntN(5) {
			shape := pick()
			if s := node[random.IntN(2)].Slice(shape, shape.Starts[random.IntN(len(shape.Starts))]); fitsBeside(node, s, held) {
				held = append(held, s)
			}
		}
		var profiles []geometry.Profile
		counts := map[geometry.Profile]int{}
		for range 1 + random.IntN(5) {
			profiles = append(profiles, pick().Profile)
			counts[profiles[len(profiles)-1]]++
		}
		var wanted wants
		for _, profile := range slices.Compact(slices.Sorted(slices.Values(profiles))) {
			wanted = append(wanted, firstfit.Want{Profile: profile, Count: counts[profile]})
		}

		m := firstfit.NewMap([]firstfit.Policy{firstfit.Lowest, firstfit.Packed}[round%2])
		m.SetGPUs("node", node)
		m.Hold("others", "node", held)
		found, ok := m.Fit("node", wanted)
		outcomes[ok]++
		if ok != bruteForce(node, profiles, held) {
			t.Fatalf("Round %d: Fit says %v for %v beside %v on %s", round, ok, wanted, held, model.ID)
		}
		for _, s := range found {
			if !fitsBeside(node, s, held) {
				t.Fatalf("Round %d: %v does not fit beside %v", round, s, held)
			}
			held = append(held, s)
			counts[s.Profile]--
		}
		for profile, missing := range counts {
			if ok && missing != 0 {
				t.Fatalf("Round %d: %d of %s are missing from %v", round, missing, profile, found)
			}
		}
	}
	if min(outcomes[true], outcomes[false]) < 1000 {
		t.Errorf("The cases are one-sided: %v", outcomes)
	}
}

func fitsBeside(node []geometry.GPU, s geometry.Slice, held []geometry.Slice) bool {
	return node[s.GPU].Fits(s, slices.DeleteFunc(slices.Clone(held), func(other geometry.Slice) bool { return other.GPU != s.GPU }))
}

func bruteForce(node []geometry.GPU, profiles []geometry.Profile, held []geometry.Slice) bool {
	if len(profiles) == 0 {
		return true
	}
	for _, gpu := range node {
		shape := gpu.Shape(profiles[0])
		for _, start := range shape.Starts {
			if s := gpu.Slice(shape, start); fitsBeside(node, s, held) && bruteForce(node, profiles[1:], append(held, s)) {
				return true
			}
		}
	}
	return false
}
