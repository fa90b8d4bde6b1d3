package kueue

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

// Labels that tie pods and Jobs to their queues and Workloads.
const (
	// QueueLabel names a pod's or a Job's LocalQueue.
	QueueLabel = prefix + "queue-name"
	// JobUIDLabel has, on a Workload, the UID of the pod or parent that it stands for.
	JobUIDLabel = prefix + "job-uid"
	// GroupLabel names a pod's group, and so its Workload.
	GroupLabel = prefix + "pod-group-name"
	// PrebuiltLabel names a Workload that its user made.
	PrebuiltLabel = prefix + "prebuilt-workload-name"

	prefix = "kueue.x-k8s.io/"
)

// Gated reports whether a pod has one of Kueue's scheduling gates.
func Gated(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.SchedulingGates, func(gate corev1.PodSchedulingGate) bool { return strings.HasPrefix(gate.Name, prefix) })
}

// Stage is how far a workload has come.
type Stage string

// The stages of a workload.
const (
	// StageNew means that Kueue has not tried to give it quota.
	StageNew Stage = "New"
	// StageInadmissible means that its queue, or what it asks for, rules it out.
	StageInadmissible Stage = "Inadmissible"
	StageNoQuota      Stage = "NoQuota"
	// StageChecks means that an admission check is yet to pass, or has sent it back.
	StageChecks      Stage = "AdmissionChecks"
	StageEvicted     Stage = "Evicted"
	StageDeactivated Stage = "Deactivated"
	StageAdmitted    Stage = "Admitted"
	StageFinished    Stage = "Finished"
)

// StageOf returns a workload's stage, with Kueue's own words for it.
func StageOf(workload *kueueapi.Workload) (Stage, string) {
	condition := func(name string) metav1.Condition {
		return ptr.Deref(meta.FindStatusCondition(workload.Status.Conditions, name), metav1.Condition{})
	}
	reserved, evicted, finished := condition(kueueapi.WorkloadQuotaReserved), condition(kueueapi.WorkloadEvicted), condition(kueueapi.WorkloadFinished)
	say := func(parts ...string) string {
		if Evicted(workload) {
			parts = append(parts, "evicted: "+evicted.Message)
		}
		return strings.Join(parts, "; ")
	}
	// An eviction's message is copied to QuotaReserved, until Kueue next tries the workload.
	justEvicted := Evicted(workload) && (workload.Status.Admission != nil || reserved.Message == evicted.Message)

	switch {
	case finished.Status == metav1.ConditionTrue:
		return StageFinished, finished.Message
	case !ptr.Deref(workload.Spec.Active, true):
		return StageDeactivated, say("the Workload is deactivated")
	case Admitted(workload):
		return StageAdmitted, "admitted by ClusterQueue " + string(workload.Status.Admission.ClusterQueue)
	case HoldsQuota(workload):
		return StageChecks, say(append([]string{"it has quota"}, openChecks(workload)...)...)
	case justEvicted && evicted.Reason == kueueapi.WorkloadEvictedByAdmissionCheck:
		return StageChecks, say(openChecks(workload)...)
	case justEvicted:
		return StageEvicted, say()
	case reserved.Status == "":
		return StageNew, "Kueue has not come to it yet; other workloads may be ahead of it"
	case reserved.Reason == kueueapi.WorkloadInadmissible:
		return StageInadmissible, say(reserved.Message)
	default:
		return StageNoQuota, say(reserved.Message)
	}
}

// ExceedsQueue reports whether Kueue's message says that a workload would not get
// quota even if none were in use. The message has a part for each flavor.
func ExceedsQueue(message string) bool {
	return strings.Contains(message, "> maximum capacity") && !strings.Contains(message, "insufficient unused quota")
}

func openChecks(workload *kueueapi.Workload) (open []string) {
	for _, check := range workload.Status.AdmissionChecks {
		if check.State != kueueapi.CheckStateReady {
			open = append(open, strings.TrimSuffix(fmt.Sprintf("AdmissionCheck %s is %s: %s", check.Name, check.State, check.Message), ": "))
		}
	}
	return open
}
