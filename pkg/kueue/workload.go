package kueue

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
)

const (
	// PodSetLabel is on each admitted pod, and names its pod set.
	PodSetLabel = "kueue.x-k8s.io/podset"
	// RoleAnnotation names the pod set of a group's pod before that.
	RoleAnnotation = "kueue.x-k8s.io/role-hash"
)

// HoldsQuota reports whether a workload has quota and is not giving it up.
func HoldsQuota(workload *kueueapi.Workload) bool {
	is := func(condition string) bool { return meta.IsStatusConditionTrue(workload.Status.Conditions, condition) }
	return workload.Status.Admission != nil && is(kueueapi.WorkloadQuotaReserved) &&
		!Evicted(workload) && !is(kueueapi.WorkloadFinished) && ptr.Deref(workload.Spec.Active, true)
}

// Admitted reports whether a workload's pods may run.
func Admitted(workload *kueueapi.Workload) bool {
	return HoldsQuota(workload) && meta.IsStatusConditionTrue(workload.Status.Conditions, kueueapi.WorkloadAdmitted)
}

// Assignment returns what an admission, which may be nil, gives a pod set.
func Assignment(admission *kueueapi.Admission, podSet kueueapi.PodSetReference) kueueapi.PodSetAssignment {
	for _, assignment := range ptr.Deref(admission, kueueapi.Admission{}).PodSetAssignments {
		if assignment.Name == podSet {
			return assignment
		}
	}
	return kueueapi.PodSetAssignment{}
}

// PodsLeft returns how many pods of a set can still run at once.
func PodsLeft(workload *kueueapi.Workload, admission *kueueapi.Admission, podSet kueueapi.PodSet) int {
	left := podSet.Count
	for _, reclaimable := range workload.Status.ReclaimablePods {
		if reclaimable.Name == podSet.Name {
			left -= reclaimable.Count
		}
	}
	return int(max(0, min(left, ptr.Deref(Assignment(admission, podSet.Name).Count, left))))
}

// Uncharged returns the profiles of rewritten pods for which a workload with quota
// was not charged. A pod set that still has its limits, as a Job's does, was
// charged for those.
func Uncharged(workload *kueueapi.Workload) []geometry.Profile {
	var uncharged []geometry.Profile
	for _, podSet := range workload.Spec.PodSets {
		assignment := Assignment(workload.Status.Admission, podSet.Name)
		pod := &corev1.Pod{Spec: podSet.Template.Spec}
		owed := map[geometry.Profile]int64{}
		for _, claim := range api.PodClaims(pod) {
			owed[claim.Profile] += int64(claim.Count) * int64(ptr.Deref(assignment.Count, podSet.Count))
		}
		uncharged = append(uncharged, unpaid(owed, assignment.ResourceUsage, resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))...)
	}
	return slices.Compact(slices.Sorted(slices.Values(uncharged)))
}

// unpaid matches what is owed with what was charged beyond the pods' requests. A
// class may be mapped to any name, and then only the exact amount shows the charge.
func unpaid(owed map[geometry.Profile]int64, usage, requests corev1.ResourceList) []geometry.Profile {
	usage = maps.Clone(usage)
	maps.DeleteFunc(usage, func(name corev1.ResourceName, _ resource.Quantity) bool {
		_, requested := requests[name]
		return requested || name == corev1.ResourcePods
	})
	maps.DeleteFunc(owed, func(profile geometry.Profile, amount int64) bool {
		charged := usage[api.ResourceName(profile)]
		delete(usage, api.ResourceName(profile))
		return charged.CmpInt64(amount) >= 0
	})
	pay := func(amount int64) bool {
		for name, charged := range usage {
			if charged.CmpInt64(amount) == 0 {
				delete(usage, name)
				return true
			}
		}
		return false
	}
	maps.DeleteFunc(owed, func(_ geometry.Profile, amount int64) bool { return pay(amount) })
	// Several classes may be mapped to one name.
	var total int64
	for _, amount := range owed {
		total += amount
	}
	if pay(total) {
		return nil
	}
	return slices.Collect(maps.Keys(owed))
}

// Evicted reports whether Kueue is stopping a workload's pods.
func Evicted(workload *kueueapi.Workload) bool {
	return meta.IsStatusConditionTrue(workload.Status.Conditions, kueueapi.WorkloadEvicted)
}
