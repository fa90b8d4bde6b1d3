package allocator

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/nodefit"
)

// stage is how far a pod got through the checks on a node.
type stage int

const (
	lacksProfiles stage = iota
	notAllowed
	lacksSlices
	lacksResources
	setBack
	fits
)

// verdict is the outcome of trying a pod on some nodes: the furthest stage that
// any of them reached, with the causes that stopped those that did.
type verdict struct {
	stage  stage
	causes sets.Set[string]

	node   string
	slices []geometry.Slice
}

// firstFit returns the first of the nodes with room for the pod, or why none has.
func firstFit(p *pod, nodes []*node, sliceMap *firstfit.Map, now time.Time) verdict {
	rules := nodefit.Of(p.Pod)
	var best verdict
	stopped := func(at stage, cause string) {
		if at > best.stage {
			best = verdict{stage: at}
		}
		if at == best.stage && cause != "" {
			if best.causes == nil {
				best.causes = sets.New[string]()
			}
			best.causes.Insert(cause)
		}
	}
	for _, n := range nodes {
		if slices.ContainsFunc(p.wants, func(want firstfit.Want) bool { return !n.profiles.Has(want.Profile) }) {
			continue
		}
		if cause := rules.Forbid(n.object); cause != "" {
			stopped(notAllowed, cause)
			continue
		}
		found, ok := sliceMap.Fit(n.name, p.wants)
		if !ok {
			stopped(lacksSlices, "")
			continue
		}
		if lacking := n.lacks(p); lacking != "" {
			stopped(lacksResources, string(lacking))
			continue
		}
		if p.setbacks.blocks(n.name, now) {
			stopped(setBack, "")
			continue
		}
		return verdict{stage: fits, node: n.name, slices: found}
	}
	return best
}

// lacks returns the first resource, by name, of which the node has too little.
func (n *node) lacks(p *pod) corev1.ResourceName {
	if p.chargedTo == n.name {
		return ""
	}
	var lacking corev1.ResourceName
	for name, amount := range p.requests {
		if amount > 0 && amount > n.allocatable[name]-n.requested[name] && (lacking == "" || name < lacking) {
			lacking = name
		}
	}
	return lacking
}
