package api

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// devicePluginLabel is "true" where the GPU Operator runs its device plugin.
const devicePluginLabel = "nvidia.com/gpu.deploy.device-plugin"

// IsMIGResource reports whether a name is meant as a MIG limit, well-formed or not.
func IsMIGResource(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), ResourcePrefix)
}

// StaticMIG returns the MIG resources that a device plugin advertises on a node.
//
// While that plugin restarts, allocatable is 0 but capacity is not. After a reboot
// both are 0, as they stay for good once it is removed, and only the GPU Operator's
// label tells the two apart.
func StaticMIG(node *corev1.Node) corev1.ResourceList {
	found := corev1.ResourceList{}
	maps.Copy(found, node.Status.Allocatable)
	maps.Copy(found, node.Status.Capacity)
	for name, quantity := range found {
		if !IsMIGResource(name) || quantity.IsZero() && node.Labels[devicePluginLabel] != "true" {
			delete(found, name)
		}
	}
	return found
}

// HasDevicePlugin also holds for one that advertises slices as nvidia.com/gpu, and
// while a restarted kubelet counts its devices as 0. The resources of one that was
// removed stay at 0 too, so it takes the GPU Operator's label to rule it out.
func HasDevicePlugin(node *corev1.Node) bool {
	for name, quantity := range node.Status.Capacity {
		if strings.HasPrefix(string(name), "nvidia.com/") && (!quantity.IsZero() || node.Labels[devicePluginLabel] != "false") {
			return true
		}
	}
	return false
}

// DependsOnStaticMIG reports whether a node label's value tells of a static partitioning.
// That of the product does where all slices are alike: "A100-SXM4-40GB-MIG-1g.5gb".
func DependsOnStaticMIG(label string) bool {
	return strings.HasPrefix(label, "nvidia.com/mig") && label != "nvidia.com/mig.capable" ||
		label == "nvidia.com/gpu.product" || label == "cloud.google.com/gke-gpu-partition-size"
}
