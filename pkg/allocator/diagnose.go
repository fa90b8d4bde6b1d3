package allocator

import (
	"fmt"
	"slices"
	"strings"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/clearing"
	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/screen"
)

// diagnose is explain with the closer look that tells why there is no room.
func (s *state) diagnose(p *pod, outcome *verdict) obstacle {
	if outcome.stage <= lacksSlices {
		if gpus := s.missedGPUs(p, outcome.stage); len(gpus) > 0 {
			return obstacle{api.ReasonGPUUnhealthy, fmt.Sprintf("no GPU in service can take %s; out of service: %s", s.orderOf(p), screen.Some(gpus))}
		}
	}
	// A pod with a seat waits for that seat, wherever else there is room.
	if outcome.stage == lacksSlices && len(s.seatsOf(p)) == 0 {
		if node, pods := s.inTheWay(p); len(pods) > 0 {
			return obstacle{api.ReasonFragmented, fmt.Sprintf("enough slots are free for %s, but not in the right places; in the way on %s: %s",
				s.orderOf(p), node, nameFor(p, pods))}
		}
	}
	return s.explain(p, outcome)
}

// missedGPUs names those that are out of service, have a profile of the pod and are on a
// node that it may use. If other GPUs lack only the room, so do those that hold a slice.
func (s *state) missedGPUs(p *pod, reached stage) (names []string) {
	wants := s.orderOf(p).wants
	for n := range s.impaired {
		if p.rules.Forbid(n.object) != "" {
			continue
		}
		for _, gpu := range n.outOfServiceGPUs {
			suits := slices.ContainsFunc(wants, func(want firstfit.Want) bool {
				return slices.Contains(gpu.Profiles, want.Profile) || want.Profile == "" && len(gpu.Profiles) > 0
			})
			if suits && (reached < lacksSlices || !s.slices.HoldsOn(n.name, gpu.Index)) {
				names = append(names, fmt.Sprintf("%s GPU %d (%s)", n.name, gpu.Index, gpu.State))
			}
		}
	}
	slices.Sort(names)
	return names
}

// inTheWay returns the fewest pods of one node whose slices could be elsewhere on the
// waiter's nodes, and would then leave it room. It tries only the first of those nodes.
func (s *state) inTheWay(p *pod) (nodeName string, pods []*pod) {
	ctx, cancel := selectorContext(clearing.MaxSites)
	defer cancel()
	r := s.newRoomSearch(p, &failedSearch{}, func(resident *pod) *clearing.Occupant {
		if resident.isStandIn || !clearing.MayMove(s.slices, resident.slices()) {
			return nil
		}
		return &clearing.Occupant{}
	})
	allowed := func(name string) bool { return s.nodes[name].isCandidate() && r.forbids(s.nodes[name]) == "" }
	search := clearing.Search{Map: s.slices, Viable: func(plan clearing.Plan) bool {
		_, ok := plan.Landings(s.slices, allowed)
		return ok
	}}
	s.without(standIns(p.earmark), func() {
		left := clearing.MaxSites
		for _, n := range s.candidates {
			if _, offered, _ := r.order.requestsOn(ctx, n); !offered || !allowed(n.name) {
				continue
			}
			if site, ok := r.siteOn(ctx, n); ok {
				site.Lacks = nil
				search.Try(site)
			}
			if left--; left == 0 {
				break
			}
		}
	})
	if plan := search.Best(); plan != nil {
		nodeName = plan.Node
		for _, o := range plan.Occupants {
			pods = append(pods, r.offered[o])
		}
	}
	return nodeName, pods
}

// nameFor names the pods of the reader's namespace, and counts the others.
func nameFor(reader *pod, pods []*pod) string {
	var names, parts []string
	for _, p := range pods {
		if p.Namespace == reader.Namespace {
			names = append(names, p.Name)
		}
	}
	if slices.Sort(names); len(names) > 0 {
		parts = append(parts, screen.Some(names))
	}
	if others := len(pods) - len(names); others > 0 {
		parts = append(parts, fmt.Sprintf("%d pod(s) of other namespaces", others))
	}
	return strings.Join(parts, " and ")
}
