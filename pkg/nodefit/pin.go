package nodefit

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/migslice/migslice/pkg/api"
)

// pastNoSchedule keeps what spec.nodeName does: only the scheduler heeds cordons
// and NoSchedule taints.
var pastNoSchedule = corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}

// Pin turns spec.nodeName, which a gated pod may not have, into node affinity.
func Pin(spec *corev1.PodSpec) {
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	spec.Affinity.NodeAffinity = cmp.Or(spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	affinity := spec.Affinity.NodeAffinity
	affinity.RequiredDuringSchedulingIgnoredDuringExecution = cmp.Or(affinity.RequiredDuringSchedulingIgnoredDuringExecution,
		&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{}}})
	terms := affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	named := api.NodeNamed(spec.NodeName)
	for i := range terms {
		if !slices.ContainsFunc(terms[i].MatchFields, func(other corev1.NodeSelectorRequirement) bool { return equality.Semantic.DeepEqual(other, named) }) {
			terms[i].MatchFields = append(terms[i].MatchFields, named)
		}
	}
	if !slices.Contains(spec.Tolerations, pastNoSchedule) {
		spec.Tolerations = append(spec.Tolerations, pastNoSchedule)
	}
	spec.NodeName = ""
}

// PinAgain redoes [Pin] on an update that brings back the original manifest. An
// update that names another node stays as it is, for the API server to refuse.
func PinAgain(pod, old *corev1.Pod) {
	if pod.Spec.NodeName == "" || !slices.Contains(old.Spec.Tolerations, pastNoSchedule) {
		return
	}
	pinned := pod.Spec.DeepCopy()
	Pin(pinned)
	if equality.Semantic.DeepEqual(pinned.Affinity, old.Spec.Affinity) {
		pod.Spec = *pinned
		pod.Spec.NodeName = old.Spec.NodeName
	}
}
