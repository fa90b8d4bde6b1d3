package simulate

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/migslice/migslice/pkg/clearing"
	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/geometry"
)

const (
	// MoveSeconds is how much longer a request runs for each time that it is moved.
	MoveSeconds = 60
	// maxMoveCredit is how many unused moves can be saved up.
	maxMoveCredit = 50
)

// dynamic cuts slices on demand. Each GPU is a node, which changes nothing for
// requests of one slice.
type dynamic struct {
	slices *firstfit.Map
	nodes  []string
	// occupants is kept only if requests may move.
	occupants map[string][]*clearing.Occupant
	// credit is the moves that may be made now. Each arrival earns some.
	credit, earning float64
}

// newDynamic starts with the credit of 100 requests, so that a short trace has moves too.
func newDynamic(fleet Fleet, policy firstfit.Policy, movesPer100 float64) *dynamic {
	d := &dynamic{slices: firstfit.NewMap(policy), credit: movesPer100, earning: movesPer100 / 100}
	if movesPer100 > 0 {
		d.occupants = map[string][]*clearing.Occupant{}
	}
	for _, group := range fleet {
		for range group.Count {
			name := fmt.Sprintf("%06d", len(d.nodes))
			d.nodes = append(d.nodes, name)
			d.slices.SetGPUs(name, []geometry.GPU{group.GPU})
		}
	}
	return d
}

func anyNode(string) bool { return true }

func holderOf(request int) firstfit.Holder {
	return firstfit.Holder(strconv.Itoa(request))
}

func (d *dynamic) arrive() {
	d.credit = min(d.credit+d.earning, maxMoveCredit)
}

func (d *dynamic) place(request int, profile geometry.Profile) (moved []int, ok bool) {
	wants := []firstfit.Want{{Profile: profile, Count: 1}}
	if node, found, ok := d.slices.Find(wants, anyNode); ok {
		d.hold(request, node, found)
		return nil, true
	}
	if d.credit < 1 {
		return nil, false
	}
	plan, landings := d.planMoves(wants)
	if plan == nil {
		return nil, false
	}
	for _, landing := range landings {
		mover, _ := strconv.Atoi(string(landing.Occupant.Holders[0]))
		d.release(mover)
		d.hold(mover, landing.Node, landing.Slices)
		moved = append(moved, mover)
	}
	d.hold(request, plan.Node, plan.Slices)
	d.credit -= float64(len(moved))
	return moved, true
}

func (d *dynamic) planMoves(wants []firstfit.Want) (plan *clearing.Plan, landings []clearing.Landing) {
	search := clearing.Search{Map: d.slices, Limit: int(d.credit), Viable: func(plan clearing.Plan) bool {
		found, ok := plan.Landings(d.slices, anyNode)
		if ok {
			landings = found
		}
		return ok
	}}
	for _, node := range d.nodes {
		site := clearing.Site{Node: node}
		for _, o := range d.occupants[node] {
			if clearing.MayMove(d.slices, o.Slices) {
				site.Occupants = append(site.Occupants, o)
			}
		}
		if len(site.Occupants) > 0 {
			site.Requests = d.slices.Options(node, wants)
			if search.Try(site); search.Done() {
				break
			}
		}
	}
	return search.Best(), landings
}

func (d *dynamic) hold(request int, node string, held []geometry.Slice) {
	holder := holderOf(request)
	d.slices.Hold(holder, node, held)
	if d.occupants != nil {
		d.occupants[node] = append(d.occupants[node], &clearing.Occupant{Holders: []firstfit.Holder{holder}, Slices: held})
	}
}

func (d *dynamic) release(request int) {
	holder := holderOf(request)
	if node, held := d.slices.Release(holder); held && d.occupants != nil {
		d.occupants[node] = slices.DeleteFunc(d.occupants[node], func(o *clearing.Occupant) bool { return o.Holders[0] == holder })
	}
}
