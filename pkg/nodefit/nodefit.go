// Package nodefit has the scheduler's rules for which nodes a pod may run on.
package nodefit

import (
	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// The API server accepts comparison operators only where they are enabled.
const comparisonOperators = true

var cordon = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// Rules are one pod's, parsed once for use on many nodes.
type Rules struct {
	pod      *corev1.Pod
	affinity nodeaffinity.RequiredNodeAffinity
}

// Of returns a pod's rules.
func Of(pod *corev1.Pod) Rules {
	return Rules{pod, nodeaffinity.GetRequiredNodeAffinity(pod)}
}

// Selects reports whether the pod asks for such a node, whatever its taints.
func (r Rules) Selects(node *corev1.Node) bool {
	if r.pod.Spec.NodeName != "" {
		return r.pod.Spec.NodeName == node.Name
	}
	// As in the scheduler, a term that cannot be parsed matches no node.
	matches, _ := r.affinity.Match(node)
	return matches
}

// Forbid says why the pod may not run on a node however empty, if so.
func (r Rules) Forbid(node *corev1.Node) string {
	if !r.Selects(node) {
		return "node selector or affinity"
	}
	if r.pod.Spec.NodeName != "" {
		return ""
	}
	tolerations := r.pod.Spec.Tolerations
	if node.Spec.Unschedulable && !corev1helpers.TolerationsTolerateTaint(klog.Logger{}, tolerations, &cordon, comparisonOperators) {
		return "cordon"
	}
	keepsOut := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	if taint, found := corev1helpers.FindMatchingUntoleratedTaint(klog.Logger{}, node.Spec.Taints, tolerations, keepsOut, comparisonOperators); found {
		return "taint " + taint.Key
	}
	return ""
}
