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

type profiles = []geometry.Profile

// inTurn places slices one at a time, until one does not fit.
func inTurn(m *firstfit.Map, order profiles) (places []string) {
	for i, profile := range order {
		found, ok := m.Fit("node", wants{{profile, 1}})
		if !ok {
			break
		}
		m.Hold(firstfit.Holder(fmt.Sprint(i)), "node", found)
		places = append(places, fmt.Sprintf("%d@%d", found[0].GPU, found[0].Start))
	}
	return places
}

func TestPacked(t *testing.T) {
	const g1, g2, g3, g4, g7 = "1g.5gb", "2g.10gb", "3g.20gb", "4g.20gb", "7g.40gb"
	for name, tc := range map[string]struct {
		gpus  string
		order profiles
		want  []string
	}{
		"3g leaves room for 4g": {"A100-40GB", profiles{g3, g4}, []string{"0@4", "0@0"}},
		"1g, 2g, 4g":            {"A100-40GB", profiles{g1, g2, g4}, []string{"0@6", "0@4", "0@0"}},
		"1g, 4g, 2g":            {"A100-40GB", profiles{g1, g4, g2}, []string{"0@6", "0@0", "0@4"}},
		"2g, 1g, 4g":            {"A100-40GB", profiles{g2, g1, g4}, []string{"0@4", "0@6", "0@0"}},
		"2g, 4g, 1g":            {"A100-40GB", profiles{g2, g4, g1}, []string{"0@4", "0@0", "0@6"}},
		"4g, 1g, 2g":            {"A100-40GB", profiles{g4, g1, g2}, []string{"0@0", "0@6", "0@4"}},
		"4g, 2g, 1g":            {"A100-40GB", profiles{g4, g2, g1}, []string{"0@0", "0@4", "0@6"}},
		"seven 1g share a GPU": {
			"A100-40GB:2", append(slices.Repeat(profiles{g1}, 7), g7), []string{"0@6", "0@4", "0@5", "0@0", "0@1", "0@2", "0@3", "1@0"},
		},
		"the slot that only 1g.10gb can use": {"A100-40GB", profiles{"1g.10gb", g2, g2, g2}, []string{"0@6", "0@4", "0@0", "0@2"}},
		"four slots":                         {"A30-24GB:2", profiles{"1g.6gb", "2g.12gb", "1g.6gb", "4g.24gb"}, []string{"0@0", "0@2", "0@1", "1@0"}},
	} {
		t.Run(name, func(t *testing.T) {
			m := firstfit.NewMap(firstfit.Packed)
			m.SetGPUs("node", gpus.Geometry(t, tc.gpus))
			check.Equal(t, "places", tc.want, inTurn(m, tc.order))
		})
	}
}

func TestPackedOpensNoGPUWhileAnotherHasRoom(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, model := range gpumodel.BuiltIn() {
		for range 200 {
			m, used := firstfit.NewMap(firstfit.Packed), model.Geometry(1)
			m.SetGPUs("node", []geometry.GPU{model.Geometry(0), used})
			shape, wanted := &used.Shapes[random.IntN(len(used.Shapes))], &used.Shapes[random.IntN(len(used.Shapes))]
			held := []geometry.Slice{used.Slice(shape, shape.Starts[random.IntN(len(shape.Starts))])}
			m.Hold("holder", "node", held)
			found, _ := m.Fit("node", wants{{wanted.Profile, 1}})
			hasRoom := slices.ContainsFunc(wanted.Starts, func(start int) bool { return used.Fits(used.Slice(wanted, start), held) })
			if hasRoom != (found[0].GPU == 1) {
				t.Fatalf("On %s with %v, %s goes to %v", model.ID, held, wanted.Profile, found)
			}
		}
	}
}

func TestIndexAgreesWithAskingEveryNode(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	lists := [][]geometry.GPU{gpus.Geometry(t, "A100-40GB:3"), gpus.Geometry(t, "A100-40GB,A100-80GB"), gpus.Geometry(t, "A100-40GB"), nil}
	for _, policy := range []firstfit.Policy{firstfit.Packed, firstfit.Lowest} {
		m := firstfit.NewMap(policy)
		var names []string
		for i := range 50 {
			names = append(names, fmt.Sprintf("node-%02d", i))
			m.SetGPUs(names[i], lists[i%len(lists)])
		}
		for step := range 1500 {
			profile := lists[0][0].Shapes[random.IntN(len(lists[0][0].Shapes))].Profile
			var want []string
			found := map[string][]geometry.Slice{}
			for _, name := range names {
				if slice, ok := m.Fit(name, wants{{profile, 1}}); ok {
					want, found[name] = append(want, name), slice
				}
			}
			slices.SortStableFunc(want, func(a, b string) int { return m.Rank(a, found[a]).Compare(m.Rank(b, found[b])) })
			if got := slices.Collect(m.Nodes(profile)); !slices.Equal(want, got) || m.HasRoom(profile) != (len(want) > 0) {
				t.Fatalf("Step %d of %s: the nodes for %s are %v; want %v", step, policy, profile, got, want)
			}
			switch holder := firstfit.Holder(fmt.Sprint(random.IntN(300))); {
			case step%100 == 0:
				m.SetGPUs(names[random.IntN(len(names))], lists[random.IntN(len(lists))])
			case len(want) > 0:
				m.Hold(holder, want[0], found[want[0]])
			default:
				m.Release(holder)
			}
		}
	}
}

func TestUnknownPolicy(t *testing.T) {
	check.Error(t, new(firstfit.Policy).UnmarshalText([]byte("best")), `"best"`, "packed or lowest")
}
