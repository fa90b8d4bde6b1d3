// Package api holds what migslice's programs agree on through Kubernetes
// objects: names, and the formats that are stored in pods and claims.
package api

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/migslice/migslice/pkg/geometry"
)

const (
	// DriverName is the DRA driver's name.
	DriverName = "gpu.migslice.dev"
	// Gate keeps a pod from the scheduler until its slices are allocated.
	Gate = "migslice.dev/allocation"
	// AnyProfileClass is the DeviceClass that matches every slice.
	AnyProfileClass = "mig" + classSuffix
	// ManagedLabel marks, with "true", the objects that migslice generates.
	ManagedLabel = "migslice.dev/managed"
	// ConvertLabel says, with "true" or "false", whether MIG limits become claims.
	// On a pod it overrides the namespace's, which overrides the chart's default.
	ConvertLabel = "migslice.dev/convert"
	// StaticAnnotation marks a pod that was left to the statically partitioned nodes.
	StaticAnnotation = "migslice.dev/left-to-static-mig"
	// CheckController is the controllerName of our AdmissionCheck for Kueue.
	CheckController = "migslice.dev/fit"
	// ReservationAnnotation holds, on a Workload, the slices reserved for its pods.
	ReservationAnnotation = "migslice.dev/reservation"
	// MovableAnnotation says, with "true", that a pod may be evicted to defragment GPUs.
	MovableAnnotation = "migslice.dev/movable"
	// ResourcePrefix starts the name of every MIG limit.
	ResourcePrefix = "nvidia.com/mig-"

	classSuffix = ".migslice.dev"
)

// Names that the chart gives to its objects.
const (
	// WebhookConfigurationName names the mutating and the validating configuration.
	WebhookConfigurationName = "migslice"
	// WebhookName names the webhook's StatefulSet and service account.
	WebhookName = "migslice-webhook"
	// AllocatorName names the allocator's Deployment, service account and Lease.
	AllocatorName = "migslice-allocator"
	// PluginName names the kubelet plugin's DaemonSet and service account.
	PluginName = "migslice-kubelet-plugin"
)

// ResourceName returns the limit that asks for a profile.
func ResourceName(profile geometry.Profile) corev1.ResourceName {
	return corev1.ResourceName(ResourcePrefix + profile.Dotted())
}

// ResourceProfile is the inverse of [ResourceName].
func ResourceProfile(name corev1.ResourceName) (geometry.Profile, error) {
	profile, err := geometry.ParseProfile(strings.TrimPrefix(string(name), ResourcePrefix))
	if err != nil {
		return "", fmt.Errorf("%w: write %s<compute>g.<memory>gb in lower case, such as %[2]s1g.5gb, "+
			"followed for a variant by .me, .me.all, .gfx or -me", err, ResourcePrefix)
	}
	return profile, nil
}

// ClassName returns the DeviceClass of a profile.
func ClassName(profile geometry.Profile) string {
	return profile.Dotted() + classSuffix
}

// ClassProfile is the inverse of [ClassName].
func ClassProfile(className string) (geometry.Profile, bool) {
	dotted, ours := strings.CutSuffix(className, classSuffix)
	profile, err := geometry.ParseProfile(dotted)
	return profile, ours && err == nil
}

// ManagedLabels returns the labels of an object that migslice generates.
func ManagedLabels() map[string]string {
	return map[string]string{ManagedLabel: "true"}
}

// NotOfferedMessage tells a user that no node has a profile, and which it has.
func NotOfferedMessage(profile geometry.Profile, offered []geometry.Profile) string {
	if len(offered) == 0 {
		return fmt.Sprintf("no node offers %s, nor any other MIG profile", ResourceName(profile))
	}
	var names []string
	for _, other := range slices.SortedFunc(slices.Values(offered), geometry.Profile.Compare) {
		names = append(names, other.Dotted())
	}
	return fmt.Sprintf("no node offers %s; on offer: %s", ResourceName(profile), strings.Join(names, ", "))
}
