package nodefit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// The API server has merged matchLabelKeys into the selectors of both kinds below.

// term is a pod affinity or anti-affinity term.
type term struct {
	pods              labels.Selector
	namespaces        []string
	namespaceSelector labels.Selector
	topologyKey       string
	weight            int
}

func selectorOf(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

func termOf(pod *corev1.Pod, from corev1.PodAffinityTerm, weight int) term {
	t := term{selectorOf(from.LabelSelector), from.Namespaces, selectorOf(from.NamespaceSelector), from.TopologyKey, weight}
	if len(from.Namespaces) == 0 && from.NamespaceSelector == nil {
		t.namespaces = []string{pod.Namespace}
	}
	return t
}

func requiredTerms(pod *corev1.Pod, from []corev1.PodAffinityTerm) (terms []term) {
	for _, required := range from {
		terms = append(terms, termOf(pod, required, 0))
	}
	return terms
}

func weightedTerms(pod *corev1.Pod, from []corev1.WeightedPodAffinityTerm, sign int) (terms []term) {
	for _, weighted := range from {
		terms = append(terms, termOf(pod, weighted.PodAffinityTerm, sign*int(weighted.Weight)))
	}
	return terms
}

func (t term) matches(pod *corev1.Pod, cluster Cluster) bool {
	return t.pods.Matches(labels.Set(pod.Labels)) &&
		(slices.Contains(t.namespaces, pod.Namespace) || t.namespaceSelector.Matches(cluster.NamespaceLabels(pod.Namespace)))
}

// spread is a topology spread constraint.
type spread struct {
	corev1.TopologySpreadConstraint
	namespace string
	pods      labels.Selector
}

func spreadsOf(pod *corev1.Pod) (spreads []spread) {
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		spreads = append(spreads, spread{constraint, pod.Namespace, selectorOf(constraint.LabelSelector)})
	}
	return spreads
}

func (s spread) hard() bool {
	return s.WhenUnsatisfiable == corev1.DoNotSchedule
}

func (s spread) counts(pod *corev1.Pod) bool {
	return pod.Namespace == s.namespace && pod.DeletionTimestamp == nil && !s.pods.Empty() && s.pods.Matches(labels.Set(pod.Labels))
}

// spreadsOver reports whether a node is among those that a constraint compares.
func (r *Rules) spreadsOver(s spread, node *corev1.Node) bool {
	for _, other := range r.spreads {
		if _, labelled := node.Labels[other.TopologyKey]; !labelled && other.hard() == s.hard() {
			return false
		}
	}
	if ptr.Deref(s.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) == corev1.NodeInclusionPolicyHonor {
		if _, found := r.untolerated(node, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute); found {
			return false
		}
	}
	return ptr.Deref(s.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyIgnore || r.Selects(node)
}
