package api

import (
	corev1 "k8s.io/api/core/v1"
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
	// ReasonSchedulerVeto means that the scheduler refused the node that we chose.
	ReasonSchedulerVeto = "SchedulerVeto"
	// ReasonClaimRefused means that the API refused to create or allocate the pod's
	// claims, or to remove its gate.
	ReasonClaimRefused = "ClaimRefused"
)

// Condition returns the pod's condition of a type, or the zero value.
func Condition(pod *corev1.Pod, conditionType corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == conditionType {
			return condition
		}
	}
	return corev1.PodCondition{}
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
