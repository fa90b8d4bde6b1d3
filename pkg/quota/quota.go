// Package quota applies a namespace's ResourceQuotas to MIG slices. The API server
// cannot, because it sees a pod only after its limits have become claims.
package quota

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
)

// GPUMemory limits slices of all profiles, each counted with the gigabytes in its
// name as GiB.
const GPUMemory corev1.ResourceName = corev1.DefaultResourceRequestsPrefix + "migslice.dev/gpu-memory"

// Usage is a number of slices per profile.
type Usage map[geometry.Profile]int

// OfLimits returns the slices that a pod asks for with limits that were not converted.
func OfLimits(pod *corev1.Pod) Usage {
	var usage Usage
	for name, quantity := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		if !api.IsMIGResource(name) || quantity.IsZero() {
			continue
		}
		if profile, err := api.ResourceProfile(name); err == nil {
			if usage == nil {
				usage = Usage{}
			}
			usage[profile] = int(quantity.Value())
		}
	}
	return usage
}

func (u Usage) amount(name corev1.ResourceName) (total int64) {
	for profile, count := range u {
		switch name {
		case GPUMemory:
			total += int64(count) * int64(profile.MemoryGB()) << 30
		case corev1.DefaultResourceRequestsPrefix + api.ResourceName(profile):
			total += int64(count)
		}
	}
	return total
}

// LimitsSlices reports whether a quota has an entry that this package enforces.
func LimitsSlices(quota *corev1.ResourceQuota) bool {
	for name := range quota.Spec.Hard {
		if name == GPUMemory || strings.HasPrefix(string(name), corev1.DefaultResourceRequestsPrefix+api.ResourcePrefix) {
			return true
		}
	}
	return false
}

// Holder is an unfinished pod with slices, static or cut on demand.
type Holder struct {
	// Pod is nil for a claim that is allocated without one. That is in every scope.
	Pod     *corev1.Pod
	Limits  Usage
	Devices []api.AllocatedDevice
}

// Used sums the slices of the holders in a quota's scope. One that several share
// counts once.
func Used(quota *corev1.ResourceQuota, holders []Holder) Usage {
	used, seen := Usage{}, map[api.AllocatedDevice]bool{}
	for _, holder := range holders {
		if holder.Pod != nil && !InScope(quota, holder.Pod) {
			continue
		}
		for profile, count := range holder.Limits {
			used[profile] += count
		}
		for _, device := range holder.Devices {
			if !seen[device] {
				seen[device] = true
				used[device.Profile]++
			}
		}
	}
	return used
}

// Exceeded says which entry of a quota leaves no room for more slices, if any.
func Exceeded(quota *corev1.ResourceQuota, used, more Usage) string {
	for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
		hard := quota.Spec.Hard[name]
		if wanted := more.amount(name); wanted > 0 && hard.CmpInt64(used.amount(name)+wanted) < 0 {
			return fmt.Sprintf("ResourceQuota %s allows %s of %s, which leaves no room for %s more",
				quota.Name, &hard, name, resource.NewQuantity(wanted, resource.BinarySI))
		}
	}
	return ""
}
