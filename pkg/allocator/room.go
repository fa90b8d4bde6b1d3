package allocator

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/clearing"
	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/geometry"
)

// failedSearch says what, besides room that is gained, could make another search succeed.
type failedSearch struct {
	// permission is a disruption budget, the limit on moves or the end of a pause.
	permission bool
	// neighbours is a pod's coming or going, anywhere.
	neighbours bool
}

// makeRoom is for a waiter that does not fit. It leaves it with an earmark that can
// be honoured, or with none.
func (ps *pass) makeRoom(p *pod, outcome *verdict) {
	l, e := p.line, p.earmark
	crowded := outcome.stage == lacksSlices || outcome.stage == lacksResources || outcome.stage == badNeighbours
	if !crowded || p.Spec.NodeName != "" || p.setbacks.last.reason == api.ReasonClaimRefused || len(ps.seatsOf(p))+len(ps.landingsOf(p)) > 0 {
		// A deferral passes soon, and the room is needed then.
		if outcome.stage != deferred {
			ps.dropEarmark(e)
		}
		l.search = nil
		return
	}
	if e != nil && (outcome != l.verdict || ps.since.roomier.Has(e.node)) && !ps.canHonour(e) {
		if e.purpose == draining {
			p.waiting.overtaken = maxOvertakes
		}
		ps.dropEarmark(e)
		l.search = nil
	}
	if p.earmark == nil || p.earmark.purpose == draining {
		ps.evictFor(p)
	}
	ps.drainFor(p)
}

// evictFor tries preemption and then moves, unless nothing has changed that they depend on.
func (ps *pass) evictFor(p *pod) {
	l, nodes := p.line, ps.roomier
	if l.search == nil || ps.since.nodes || l.search.permission && ps.since.permissions || l.search.neighbours && ps.since.residents {
		l.search, nodes = &failedSearch{}, ps.candidates
	}
	if len(nodes) > 0 && (ps.preemptFor(p, nodes, l.search) || ps.moveFor(p, l.search)) {
		l.search = nil
	}
}

// roomSearch is one look for the pods that must leave for a waiter to fit.
type roomSearch struct {
	*attempt
	// offer returns nil for a resident that must stay. It need only set the costs.
	offer func(*pod) *clearing.Occupant
	// agree, if set, has the last word. It runs as if the plan's pods were gone.
	agree func(plan clearing.Plan, outcome *verdict) bool
	limit int

	failure *failedSearch
	offered map[*clearing.Occupant]*pod
}

func (s *state) newRoomSearch(p *pod, failure *failedSearch, offer func(*pod) *clearing.Occupant) *roomSearch {
	return &roomSearch{attempt: &attempt{state: s, pod: p, order: s.orderOf(p)}, offer: offer, failure: failure, offered: map[*clearing.Occupant]*pod{}}
}

// cheapest returns where the waiter would be, and who must leave for that. The verdict
// is nil if nobody's leaving would do.
func (r *roomSearch) cheapest(nodes []*node) (room *verdict, occupants []*pod) {
	ctx, cancel := selectorContext(len(nodes))
	defer cancel()
	search := clearing.Search{Map: r.slices, Limit: r.limit, Viable: func(plan clearing.Plan) (ok bool) {
		var pods []*pod
		for _, o := range plan.Occupants {
			pods = append(pods, r.offered[o])
		}
		r.without(pods, func() {
			outcome := r.choose(r.pod, []*node{r.nodes[plan.Node]})
			r.failure.note(outcome)
			if ok = outcome.stage == fits && (r.agree == nil || r.agree(plan, outcome)); ok {
				room, occupants = outcome, pods
			}
		})
		return ok
	}}
	// What an earlier leader began comes first, so that it wins a tie.
	if i := slices.Index(nodes, r.nodes[r.pod.Status.NominatedNodeName]); i > 0 {
		nodes = slices.Concat(nodes[i:i+1], nodes[:i], nodes[i+1:])
	}
	for _, n := range nodes {
		if site, ok := r.siteOn(ctx, n); ok {
			if search.Try(site); search.Done() {
				break
			}
		}
	}
	return room, occupants
}

func (f *failedSearch) note(outcome *verdict) {
	f.neighbours = f.neighbours || outcome.stage == badNeighbours || outcome.stage == deferred
}

// siteOn reports false if nobody may leave the node, or if that would not help. Room
// on a node that the scheduler has refused would be made in vain.
func (r *roomSearch) siteOn(ctx context.Context, n *node) (site clearing.Site, ok bool) {
	requests, offered, err := r.order.requestsOn(ctx, n)
	if err != nil || !offered || r.forbids(n) != "" || r.pod.setbacks.vetoed.Has(n.name) {
		return site, false
	}
	for resident := range n.residents {
		// The waiter needs the slices that it shares.
		if slices.ContainsFunc(resident.claimKeys, func(key types.NamespacedName) bool { return slices.Contains(r.pod.claimKeys, key) }) {
			continue
		}
		if o := r.offer(resident); o != nil {
			o.Holders, o.Slices = r.holdersOf(resident), resident.slices()
			site.Occupants, r.offered[o] = append(site.Occupants, o), resident
		}
	}
	if len(site.Occupants) == 0 {
		return site, false
	}
	slices.SortFunc(site.Occupants, func(a, b *clearing.Occupant) int { return cmp.Compare(r.offered[b].arrival, r.offered[a].arrival) })
	if r.order.plain {
		requests = r.slices.Options(n.name, r.order.wants)
	}
	site.Node, site.Requests = n.name, r.begunFirst(n, requests)

	lack := func(amount int64, use func(*pod) int64) {
		site.Lacks = append(site.Lacks, amount)
		for _, o := range site.Occupants {
			o.Uses = append(o.Uses, use(r.offered[o]))
		}
	}
	for _, name := range r.lacking(n, r.pod) {
		lack(r.pod.requests[name]+n.requested[name]-n.allocatable[name], func(p *pod) int64 { return p.requests[name] })
	}
	// A resident that rules the waiter out is a resource that it alone has.
	for resident := range n.residents {
		if r.pod.rules.Excludes(resident.rules, n.object, clusterView{r.state}) {
			lack(1, func(p *pod) int64 {
				if p == resident {
					return 1
				}
				return 0
			})
		}
	}
	return site, true
}

// begunFirst moves up the candidates that the pod's condition says it waits for.
func (r *roomSearch) begunFirst(n *node, requests [][]firstfit.Option) [][]firstfit.Option {
	if r.pod.Status.NominatedNodeName != n.name {
		return requests
	}
	message := api.Condition(r.pod.Pod, api.AllocatedCondition).Message
	for _, options := range requests {
		for i, option := range options {
			isNew := func(slice geometry.Slice) bool { return !strings.Contains(message, api.DeviceName(slice)) }
			options[i].Candidates = append(slices.DeleteFunc(slices.Clone(option.Candidates), isNew),
				slices.DeleteFunc(slices.Clone(option.Candidates), func(slice geometry.Slice) bool { return !isNew(slice) })...)
		}
	}
	return requests
}

// holdersOf returns the names under which a pod's slices are held.
func (s *state) holdersOf(p *pod) []firstfit.Holder {
	holders := []firstfit.Holder{firstfit.Holder(p.UID)}
	for _, key := range p.claimKeys {
		if claim := s.claims[key]; claim != nil {
			holders = append(holders, firstfit.Holder(claim.UID))
		}
	}
	return holders
}

// isPartOfNode reports whether the pod would be back on its node at once.
func (p *pod) isPartOfNode() bool {
	owner := metav1.GetControllerOfNoCopy(p)
	return metav1.HasAnnotation(p.ObjectMeta, corev1.MirrorPodAnnotationKey) || owner != nil && owner.Kind == "DaemonSet" && p.placement == nil
}
