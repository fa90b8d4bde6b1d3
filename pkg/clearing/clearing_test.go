package clearing_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/migslice/migslice/pkg/clearing"
	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/gpumodel"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/gpus"
)

func TestOrderOfCosts(t *testing.T) {
	set := func(size int, age int64, priorities ...int32) (occupants []*clearing.Occupant) {
		for _, priority := range priorities {
			occupants = append(occupants, &clearing.Occupant{Priority: priority, Slices: []geometry.Slice{{Size: size}}, Since: time.Unix(-age, 0)})
		}
		return occupants
	}
	ascending := [][]*clearing.Occupant{
		{{Priority: 100, Leaving: true}}, set(1, 0, -5), set(1, 0, -5, -5), set(1, 0, 1), set(1, 9, 1), set(2, 0, 1), set(1, 0, 1, 0), set(1, 0, 1, 1), set(1, 0, 1, 0, 0), set(1, 0, 2),
	}
	for i := range ascending[1:] {
		if clearing.CostOf(ascending[i]).Compare(clearing.CostOf(ascending[i+1])) >= 0 {
			t.Errorf("Set %d is not cheaper than the next", i)
		}
	}
}

// scene is a node with occupants, and a request.
type scene struct {
	gpus   []geometry.GPU
	fixed  []geometry.Slice
	site   clearing.Site
	wanted []geometry.Profile
}

func (s scene) fits(slice geometry.Slice, held []geometry.Slice) bool {
	return s.gpus[slice.GPU].Fits(slice, slices.DeleteFunc(slices.Clone(held), func(other geometry.Slice) bool { return other.GPU != slice.GPU }))
}

func randomScene(random *rand.Rand) (scene, *firstfit.Map) {
	model := gpumodel.BuiltIn()[random.IntN(len(gpumodel.BuiltIn()))]
	s := scene{gpus: []geometry.GPU{model.Geometry(0), model.Geometry(1)}, site: clearing.Site{Node: "node", Lacks: []int64{random.Int64N(12) - 5}}}
	m := firstfit.NewMap(firstfit.Packed)
	m.SetGPUs("node", s.gpus)
	pick := func() *geometry.Shape { return &s.gpus[0].Shapes[random.IntN(len(s.gpus[0].Shapes))] }
	budgets := []*clearing.Budget{nil, nil, {Allowed: random.IntN(3)}}
	var held []geometry.Slice
	for i := range 9 {
		o := &clearing.Occupant{
			Holders: []firstfit.Holder{firstfit.Holder(fmt.Sprint(i))}, Uses: []int64{random.Int64N(4)}, Priority: random.Int32N(3) - 1,
			Since: time.Unix(random.Int64N(3), 0), Leaving: random.IntN(12) == 0, Budget: budgets[random.IntN(len(budgets))],
		}
		for range 3 {
			shape := pick()
			if slice := s.gpus[random.IntN(2)].Slice(shape, shape.Starts[random.IntN(len(shape.Starts))]); s.fits(slice, held) {
				held, o.Slices = append(held, slice), append(o.Slices, slice)
			}
		}
		if m.Hold(o.Holders[0], "node", o.Slices); random.IntN(5) == 0 {
			s.fixed = append(s.fixed, o.Slices...)
		} else {
			s.site.Occupants = append(s.site.Occupants, o)
		}
	}
	var wants []firstfit.Want
	for range 1 + random.IntN(3) {
		profile := pick().Profile
		s.wanted, wants = append(s.wanted, profile), firstfit.AddWant(wants, profile, 1)
	}
	s.site.Requests = m.Options("node", wants)
	return s, m
}

// suffices reports whether the request runs if some occupants leave, and they may.
func (s scene) suffices(gone []*clearing.Occupant) bool {
	held, lacking, spent := slices.Clone(s.fixed), s.site.Lacks[0], 0
	for _, o := range s.site.Occupants {
		if !slices.Contains(gone, o) {
			held = append(held, o.Slices...)
		} else if lacking -= o.Uses[0]; o.Budget != nil && !o.Leaving {
			if spent++; spent > o.Budget.Allowed {
				return false
			}
		}
	}
	return lacking <= 0 && s.placeable(s.wanted, held)
}

func (s scene) placeable(wanted []geometry.Profile, held []geometry.Slice) bool {
	if len(wanted) == 0 {
		return true
	}
	for _, gpu := range s.gpus {
		shape := gpu.Shape(wanted[0])
		for _, start := range shape.Starts {
			if slice := gpu.Slice(shape, start); s.fits(slice, held) && s.placeable(wanted[1:], append(held, slice)) {
				return true
			}
		}
	}
	return false
}

func TestSearchAgreesWithBruteForce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	outcomes := map[bool]int{}
	for round := range 1000 {
		s, m := randomScene(random)
		var cheapest *clearing.Cost
		for subset := range 1 << len(s.site.Occupants) {
			var gone []*clearing.Occupant
			for i, o := range s.site.Occupants {
				if subset>>i&1 == 1 {
					gone = append(gone, o)
				}
			}
			if cost := clearing.CostOf(gone); (cheapest == nil || cost.Compare(*cheapest) < 0) && s.suffices(gone) {
				cheapest = &cost
			}
		}
		search := clearing.Search{Map: m, Viable: func(clearing.Plan) bool { return true }}
		search.Try(s.site)
		plan := search.Best()
		if outcomes[plan != nil]++; (plan == nil) != (cheapest == nil) {
			t.Fatalf("Round %d: the plan is %v, and the least cost %v", round, plan, cheapest)
		}
		if plan != nil && (!s.suffices(plan.Occupants) || clearing.CostOf(plan.Occupants).Compare(*cheapest) != 0) {
			t.Fatalf("Round %d: the plan costs %v, and the least is %v", round, clearing.CostOf(plan.Occupants), *cheapest)
		}
	}
	if min(outcomes[true], outcomes[false]) < 200 {
		t.Errorf("The cases are one-sided: %v", outcomes)
	}
}

func TestLandings(t *testing.T) {
	at := func(profile geometry.Profile, start int) []geometry.Slice {
		return []geometry.Slice{{Profile: profile, Start: start, Size: 4}}
	}
	m := firstfit.NewMap(firstfit.Packed)
	m.SetGPUs("node", gpus.Geometry(t, "A100-40GB"))
	mover := &clearing.Occupant{Holders: []firstfit.Holder{"mover"}, Slices: at("3g.20gb", 0)}
	m.Hold("mover", "node", mover.Slices)
	plan := clearing.Plan{Node: "node", Slices: at("4g.20gb", 0), Occupants: []*clearing.Occupant{mover}}

	landings, _ := plan.Landings(m, func(string) bool { return true })
	check.Equal(t, "landings", []clearing.Landing{{Occupant: mover, Node: "node", Slices: at("3g.20gb", 4)}}, landings)
	_, ok := plan.Landings(m, func(string) bool { return false })
	check.Equal(t, "whether it lands with no node allowed", false, ok)
	check.Equal(t, "room for 3g and 4g afterwards", [2]bool{true, false}, [2]bool{m.HasRoom("3g.20gb"), m.HasRoom("4g.20gb")})
}
