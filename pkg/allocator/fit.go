package allocator

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/geometry"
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
	affinity := nodeaffinity.GetRequiredNodeAffinity(p.Pod)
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
		if cause := forbids(n.object, p.Pod, affinity); cause != "" {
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

var cordon = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// forbids says why a pod may not run on a node however empty, if so.
func forbids(node *corev1.Node, pod *corev1.Pod, affinity nodeaffinity.RequiredNodeAffinity) string {
	if pod.Spec.NodeName != "" {
		if pod.Spec.NodeName != node.Name {
			return "the pod is bound to " + pod.Spec.NodeName
		}
		return ""
	}
	// As in the scheduler, a term that cannot be parsed matches no node.
	if matches, _ := affinity.Match(node); !matches {
		return "node selector or affinity"
	}
	// The API server accepts comparison operators only where they are enabled.
	const comparisonOperators = true
	if node.Spec.Unschedulable && !corev1helpers.TolerationsTolerateTaint(klog.Logger{}, pod.Spec.Tolerations, &cordon, comparisonOperators) {
		return "cordon"
	}
	keepsOut := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	if taint, found := corev1helpers.FindMatchingUntoleratedTaint(klog.Logger{}, node.Spec.Taints, pod.Spec.Tolerations, keepsOut, comparisonOperators); found {
		return fmt.Sprintf("taint %s", taint.Key)
	}
	return ""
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
