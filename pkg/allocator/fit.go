package allocator

import (
	"cmp"
	"context"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/nodefit"
	"github.com/migslice/migslice/pkg/quota"
)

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
	stage stage
	// causes counts the nodes of each.
	causes map[string]int

	node   string
	shares [][]api.AllocatedDevice
	// slices are those of the shares that are yet to be cut.
	slices []geometry.Slice
	// seat is the one that the pod takes or trades in, if any.
	seat *seat
	// landing is the same for the replacement of a pod that was moved.
	landing *earmark
}

func (v *verdict) stoppedAt(at stage, cause string) {
	if at > v.stage {
		*v = verdict{stage: at}
	}
	if at == v.stage && cause != "" {
		if v.causes == nil {
			v.causes = map[string]int{}
		}
		v.causes[cause]++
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
		if a.awaitsBinding(a.pod) {
			return deferred, ""
		}
		a.neighbours = a.pod.rules.Survey(clusterView{a.state})
	}
	if cause := a.neighbours.Forbid(n.object); cause != "" {
		return badNeighbours, cause
	}
	return fits, ""
}

// awaitsBinding reports whether the pod relies on one that is placed but not yet bound.
func (s *state) awaitsBinding(p *pod) bool {
	if p.isStandIn || !p.rules.MindsOthers() {
		return false
	}
	for other := range s.unbound {
		if p.rules.ReliesOn(other.rules, clusterView{s}) {
			return true
		}
	}
	return false
}
