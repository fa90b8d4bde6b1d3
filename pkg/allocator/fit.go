package allocator

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/nodefit"
	"github.com/migslice/migslice/pkg/quota"
)

// Selectors hold up every other pod while they run, so they get this long. An
// ordinary one takes a small part of it.
const (
	selectorTime        = 2 * time.Second
	selectorTimePerNode = 20 * time.Millisecond
)

var errSelectorsTooSlow = errors.New("its selectors take too long")

// stage is how far a pod got through the checks on a node.
type stage int

const (
	lacksProfiles stage = iota
	notAllowed
	lacksSlices
	overQuota
	lacksResources
	badNeighbours
	setBack
	// deferred waits for the binding of a pod that this one relies on.
	deferred
	unservable
	fits
)

// verdict is the outcome of trying a pod on some nodes: the furthest stage that
// any of them reached, with the causes that stopped those that did.
type verdict struct {
	stage  stage
	causes sets.Set[string]

	node   string
	shares [][]api.AllocatedDevice
	// seat is the one that the pod takes or trades in, if any.
	seat *seat
}

func (v *verdict) stoppedAt(at stage, cause string) {
	if at > v.stage {
		*v = verdict{stage: at}
	}
	if at == v.stage && cause != "" {
		if v.causes == nil {
			v.causes = sets.New[string]()
		}
		v.causes.Insert(cause)
	}
}

// attempt is one pod's look at some nodes.
type attempt struct {
	*state
	pod   *pod
	order order
	// neighbours is surveyed when the first node has room.
	neighbours *nodefit.Neighbours
	verdict    verdict
}

// choose returns the first of the nodes that suit the pod best, or why none has room.
func (s *state) choose(p *pod, nodes []*node) *verdict {
	return s.chooseFor(p, s.orderOf(p), nodes)
}

func (s *state) chooseFor(p *pod, o order, nodes []*node) *verdict {
	a := &attempt{state: s, pod: p, order: o}
	ctx := context.Background()
	if a.order.plain {
		if exceeded := s.overQuota(p, a.order.usage()); exceeded != "" {
			return &verdict{stage: overQuota, causes: sets.New(exceeded)}
		}
	} else {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, selectorTime+selectorTimePerNode*time.Duration(len(nodes)), errSelectorsTooSlow)
		defer cancel()
	}

	var best []*corev1.Node
	var cuts []cut
	for _, n := range nodes {
		c, at, cause := a.try(ctx, n)
		if at != fits {
			if a.verdict.stoppedAt(at, cause); at >= deferred {
				return &a.verdict
			}
			continue
		}
		if len(cuts) > 0 && slices.Compare(c.cost, cuts[0].cost) < 0 {
			best, cuts = nil, nil
		}
		if len(cuts) == 0 || slices.Equal(c.cost, cuts[0].cost) {
			best, cuts = append(best, n.object), append(cuts, c)
		}
		if a.order.plain && (p.Spec.NodeName != "" || a.neighbours.Indifferent(n.object)) {
			break
		}
	}
	if len(best) == 0 {
		return &a.verdict
	}
	favourite := 0
	if len(best) > 1 {
		favourite = a.neighbours.Favourite(best)
	}
	return &verdict{stage: fits, node: best[favourite].Name, shares: cuts[favourite].shares}
}

// try returns the stage that the pod reaches on a node, with its cut or the cause.
func (a *attempt) try(ctx context.Context, n *node) (cut, stage, string) {
	requests, offered, err := a.order.requestsOn(ctx, n)
	if err == nil && !offered {
		return cut{}, lacksProfiles, ""
	}
	if cause := a.forbids(n); cause != "" {
		return cut{}, notAllowed, cause
	}
	if err != nil {
		return cut{}, unservable, err.Error()
	}
	c, at, cause := a.cutOn(n, requests)
	// For a pod that is bound, the scheduler's rules are past.
	if at == fits && a.pod.Spec.NodeName == "" {
		at, cause = a.besideOthers(n)
	}
	if at == fits && a.pod.setbacks.blocks(n.name, a.clock.Now()) {
		at = setBack
	}
	return c, at, cause
}

func (a *attempt) forbids(n *node) string {
	if cause := a.pod.rules.Forbid(n.object); cause != "" {
		return cause
	}
	if a.order.tiedElsewhere(n.name) {
		return "a shared claim on another node"
	}
	if cause := n.outOfService(); cause != "" && (a.order.needsSlices() || a.order.reserved || a.pod.Spec.NodeName == "") {
		return cause
	}
	if a.pod.Spec.NodeName != "" {
		return ""
	}
	return a.storage.forbids(a.pod.Pod, n.object)
}

func (a *attempt) cutOn(n *node, requests [][]firstfit.Option) (cut, stage, string) {
	var c cut
	var ok bool
	var exceeded string
	if a.order.plain {
		c, ok = a.order.cutPlain(a.slices, n.name)
	} else {
		c, ok = a.order.cutRequests(a.slices, n.name, requests, func(chosen []geometry.Slice) bool {
			usage := quota.Usage{}
			for _, slice := range chosen {
				usage[slice.Profile]++
			}
			cause := a.overQuota(a.pod, usage)
			exceeded = cmp.Or(exceeded, cause)
			return cause == ""
		})
	}
	switch {
	case ok:
		return c, fits, ""
	case exceeded != "":
		return c, overQuota, exceeded
	default:
		return c, lacksSlices, ""
	}
}

func (a *attempt) besideOthers(n *node) (stage, string) {
	if lacking := a.lacks(n, a.pod); lacking != "" {
		return lacksResources, lacking
	}
	if a.neighbours == nil {
		cluster := clusterView{a.state}
		for other := range a.unbound {
			if !a.pod.isStandIn && a.pod.rules.ReliesOn(other.rules, cluster) {
				return deferred, ""
			}
		}
		a.neighbours = a.pod.rules.Survey(cluster)
	}
	if cause := a.neighbours.Forbid(n.object); cause != "" {
		return badNeighbours, cause
	}
	return fits, ""
}
