package api

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AllocatedCondition says whether a pod has its slices and, if not, why.
const AllocatedCondition corev1.PodConditionType = "migslice.dev/Allocated"

// Reasons of [AllocatedCondition].
const (
	// ReasonAllocated goes with the status True.
	ReasonAllocated = "Allocated"
	// ReasonProfileNotOffered means that no node has a profile that the pod asks for.
	ReasonProfileNotOffered = "ProfileNotOffered"
	// ReasonNodeConstraints means that the pod may run on no node that has its profiles.
	ReasonNodeConstraints = "NodeConstraints"
	// ReasonNoCapacity means that the nodes that the pod may run on have no room now.
	ReasonNoCapacity = "NoCapacity"
	// ReasonPreempting means that room is kept for the pod, which pods of lower priority are leaving.
	ReasonPreempting = "Preempting"
	// ReasonDefragmenting means that room is kept for the pod, which movable pods are leaving.
	ReasonDefragmenting = "Defragmenting"
	// ReasonOverQuota means that a ResourceQuota of the namespace is used up.
	ReasonOverQuota = "OverQuota"
	// ReasonUncharged means that Kueue admitted the pod without charging for its slices.
	ReasonUncharged = "Uncharged"
	// ReasonClaimMissing means that a claim that the pod names does not exist.
	ReasonClaimMissing = "ClaimMissing"
	// ReasonSchedulerVeto means that the scheduler refused the node that we chose.
	ReasonSchedulerVeto = "SchedulerVeto"
	// ReasonClaimRefused means that we cannot serve one of the pod's claims, or
	// that the API refused to allocate it or to remove the gate.
	ReasonClaimRefused = "ClaimRefused"
)

// Reasons of the events on pods that the allocator evicts.
const (
	EventPreempted = "Preempted"
	EventMoved     = "Moved"
)

// gangMarks are the labels and annotations on pods that must run together.
var gangMarks = []string{
	"kueue.x-k8s.io/pod-group-name", "scheduling.x-k8s.io/pod-group", "pod-group.scheduling.sigs.k8s.io/name", "scheduling.k8s.io/group-name",
	"jobset.sigs.k8s.io/jobset-name", "leaderworkerset.sigs.k8s.io/name", "ray.io/cluster", "training.kubeflow.org/job-name",
}

// Movable reports whether a pod has asked to be, has a controller to replace it, and
// is in no gang.
func Movable(pod *corev1.Pod) bool {
	return pod.Annotations[MovableAnnotation] == "true" && metav1.GetControllerOfNoCopy(pod) != nil && pod.Spec.SchedulingGroup == nil &&
		!slices.ContainsFunc(gangMarks, func(key string) bool { return pod.Labels[key] != "" || pod.Annotations[key] != "" })
}

// Condition returns the pod's condition of a type, or the zero value.
func Condition(pod *corev1.Pod, conditionType corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == conditionType {
			return condition
		}
	}
	return corev1.PodCondition{}
}

// Gated reports whether the pod has our gate.
func Gated(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: Gate})
}

// Served reports whether the pod shows that it has or wants slices.
func Served(pod *corev1.Pod) bool {
	return len(PodClaims(pod)) > 0 || Gated(pod) || Condition(pod, AllocatedCondition).Status != ""
}

// OtherGates returns the names of the pod's scheduling gates besides ours.
func OtherGates(pod *corev1.Pod) []string {
	var names []string
	for _, gate := range pod.Spec.SchedulingGates {
		if gate.Name != Gate {
			names = append(names, gate.Name)
		}
	}
	return names
}

// Ended reports whether a pod will never use a slice again. The kubelet
// unprepares a pod's claims before it reports a terminal phase.
func Ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed ||
		pod.DeletionTimestamp != nil && pod.Spec.NodeName == ""
}

// NodeNamed returns the field requirement that selects one node.
func NodeNamed(name string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{name}}
}
