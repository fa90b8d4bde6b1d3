package quota

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// InScope reports whether a quota counts a pod, by the API server's rules.
func InScope(quota *corev1.ResourceQuota, pod *corev1.Pod) bool {
	for _, scope := range quota.Spec.Scopes {
		if !matches(corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists}, pod) {
			return false
		}
	}
	return quota.Spec.ScopeSelector == nil || !slices.ContainsFunc(quota.Spec.ScopeSelector.MatchExpressions,
		func(requirement corev1.ScopedResourceSelectorRequirement) bool { return !matches(requirement, pod) })
}

func matches(requirement corev1.ScopedResourceSelectorRequirement, pod *corev1.Pod) bool {
	switch requirement.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return pod.Spec.ActiveDeadlineSeconds != nil
	case corev1.ResourceQuotaScopeNotTerminating:
		return pod.Spec.ActiveDeadlineSeconds == nil
	case corev1.ResourceQuotaScopeBestEffort:
		return isBestEffort(pod)
	case corev1.ResourceQuotaScopeNotBestEffort:
		return !isBestEffort(pod)
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return hasCrossNamespaceAffinity(pod)
	case corev1.ResourceQuotaScopePriorityClass:
		class := pod.Spec.PriorityClassName
		return map[corev1.ScopeSelectorOperator]bool{
			corev1.ScopeSelectorOpExists:       class != "",
			corev1.ScopeSelectorOpDoesNotExist: class == "",
			corev1.ScopeSelectorOpIn:           slices.Contains(requirement.Values, class),
			corev1.ScopeSelectorOpNotIn:        !slices.Contains(requirement.Values, class),
		}[requirement.Operator]
	default:
		return false
	}
}

// isBestEffort does not read status.qosClass, which a pod lacks during admission.
func isBestEffort(pod *corev1.Pod) bool {
	asks := func(resources corev1.ResourceRequirements) bool {
		return !resources.Requests.Cpu().IsZero() || !resources.Requests.Memory().IsZero() ||
			!resources.Limits.Cpu().IsZero() || !resources.Limits.Memory().IsZero()
	}
	return (pod.Spec.Resources == nil || !asks(*pod.Spec.Resources)) &&
		!slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool { return asks(c.Resources) })
}

func hasCrossNamespaceAffinity(pod *corev1.Pod) bool {
	var terms []corev1.PodAffinityTerm
	var weighted []corev1.WeightedPodAffinityTerm
	if pod.Spec.Affinity == nil {
		return false
	}
	if with := pod.Spec.Affinity.PodAffinity; with != nil {
		terms, weighted = with.RequiredDuringSchedulingIgnoredDuringExecution, with.PreferredDuringSchedulingIgnoredDuringExecution
	}
	if against := pod.Spec.Affinity.PodAntiAffinity; against != nil {
		terms = slices.Concat(terms, against.RequiredDuringSchedulingIgnoredDuringExecution)
		weighted = slices.Concat(weighted, against.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	crosses := func(term corev1.PodAffinityTerm) bool {
		return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
	}
	return slices.ContainsFunc(terms, crosses) ||
		slices.ContainsFunc(weighted, func(term corev1.WeightedPodAffinityTerm) bool { return crosses(term.PodAffinityTerm) })
}
