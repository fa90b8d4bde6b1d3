// Package nodefit has the scheduler's rules for which nodes a pod may run on, and
// which it prefers. It does no I/O.
package nodefit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
)

// The API server accepts comparison operators only where they are enabled.
const comparisonOperators = true

// NotSelected is what [Rules.Forbid] says of a node that the pod does not ask for.
const NotSelected = "node selector or affinity"

var cordon = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// Rules are one pod's, parsed once for use on many nodes.
type Rules struct {
	pod       *corev1.Pod
	affinity  nodeaffinity.RequiredNodeAffinity
	preferred *nodeaffinity.PreferredSchedulingTerms
	ports     []corev1.ContainerPort
	// with and against are required pod affinity and anti-affinity. leanings are
	// the preferred, with a negative weight against.
	with, against, leanings []term
	spreads                 []spread
}

// Of returns a pod's rules. The API server has validated them, and one that cannot
// be parsed all the same matches nothing.
func Of(pod *corev1.Pod) *Rules {
	r := &Rules{pod: pod, affinity: nodeaffinity.GetRequiredNodeAffinity(pod), ports: hostPorts(pod), spreads: spreadsOf(pod)}
	affinity := ptr.Deref(pod.Spec.Affinity, corev1.Affinity{})
	if preferred := ptr.Deref(affinity.NodeAffinity, corev1.NodeAffinity{}).PreferredDuringSchedulingIgnoredDuringExecution; len(preferred) > 0 {
		r.preferred, _ = nodeaffinity.NewPreferredSchedulingTerms(preferred)
	}
	with, against := ptr.Deref(affinity.PodAffinity, corev1.PodAffinity{}), ptr.Deref(affinity.PodAntiAffinity, corev1.PodAntiAffinity{})
	r.with = requiredTerms(pod, with.RequiredDuringSchedulingIgnoredDuringExecution)
	r.against = requiredTerms(pod, against.RequiredDuringSchedulingIgnoredDuringExecution)
	r.leanings = append(weightedTerms(pod, with.PreferredDuringSchedulingIgnoredDuringExecution, 1),
		weightedTerms(pod, against.PreferredDuringSchedulingIgnoredDuringExecution, -1)...)
	return r
}

// Selects reports whether the pod asks for such a node, whatever its taints.
func (r *Rules) Selects(node *corev1.Node) bool {
	if r.pod.Spec.NodeName != "" {
		return r.pod.Spec.NodeName == node.Name
	}
	// As in the scheduler, a term that cannot be parsed matches no node.
	matches, _ := r.affinity.Match(node)
	return matches
}

// SelectorKeys returns the node labels that Selects goes by, in order.
func (r *Rules) SelectorKeys() []string {
	keys := sets.KeySet(r.pod.Spec.NodeSelector)
	affinity := ptr.Deref(ptr.Deref(r.pod.Spec.Affinity, corev1.Affinity{}).NodeAffinity, corev1.NodeAffinity{})
	for _, term := range ptr.Deref(affinity.RequiredDuringSchedulingIgnoredDuringExecution, corev1.NodeSelector{}).NodeSelectorTerms {
		for _, requirement := range term.MatchExpressions {
			keys.Insert(requirement.Key)
		}
	}
	return sets.List(keys)
}

// Forbid says why the pod may not run on a node however empty, if so.
func (r *Rules) Forbid(node *corev1.Node) string {
	if !r.Selects(node) {
		return NotSelected
	}
	if r.pod.Spec.NodeName != "" {
		return ""
	}
	tolerations := r.pod.Spec.Tolerations
	if node.Spec.Unschedulable && !corev1helpers.TolerationsTolerateTaint(klog.Logger{}, tolerations, &cordon, comparisonOperators) {
		return "cordon"
	}
	if taint, found := r.untolerated(node, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute); found {
		return "taint " + taint.Key
	}
	return ""
}

func (r *Rules) untolerated(node *corev1.Node, effects ...corev1.TaintEffect) (corev1.Taint, bool) {
	return corev1helpers.FindMatchingUntoleratedTaint(klog.Logger{}, node.Spec.Taints, r.pod.Spec.Tolerations,
		func(taint *corev1.Taint) bool { return slices.Contains(effects, taint.Effect) }, comparisonOperators)
}

// hostPorts leaves out init containers that end before the pod runs.
func hostPorts(pod *corev1.Pod) []corev1.ContainerPort {
	var ports []corev1.ContainerPort
	for _, container := range pod.Spec.InitContainers {
		if ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			ports = append(ports, container.Ports...)
		}
	}
	for _, container := range pod.Spec.Containers {
		ports = append(ports, container.Ports...)
	}
	return slices.DeleteFunc(ports, func(port corev1.ContainerPort) bool { return port.HostPort == 0 })
}

// ClashesWith reports whether two pods want the same host port.
func (r *Rules) ClashesWith(other *Rules) bool {
	anyAddress := func(port corev1.ContainerPort) bool { return port.HostIP == "" || port.HostIP == "0.0.0.0" }
	for _, a := range r.ports {
		for _, b := range other.ports {
			if a.HostPort == b.HostPort && a.Protocol == b.Protocol && (a.HostIP == b.HostIP || anyAddress(a) || anyAddress(b)) {
				return true
			}
		}
	}
	return false
}

// UsesHostPorts reports whether ClashesWith can ever hold.
func (r *Rules) UsesHostPorts() bool {
	return len(r.ports) > 0
}
