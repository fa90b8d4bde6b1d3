package doctor

import (
	"time"

	admissionapi "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

// Evidence is what one request returned, or why it returned nothing.
type Evidence[T any] struct {
	Value T
	Err   error
}

// Facts is what the checks go by.
type Facts struct {
	// Namespace is where migslice is installed.
	Namespace string
	// Now is by the API server's clock, where that could be read.
	Now     time.Time
	Version string
	// APIs are the group versions that the API server has.
	APIs Evidence[[]string]

	Webhooks Evidence[[]admissionapi.MutatingWebhookConfiguration]
	// Probe is a pod with a MIG limit, as a dry run of its creation left it.
	Probe    Evidence[*corev1.Pod]
	Policies Evidence[[]admissionapi.ValidatingAdmissionPolicy]
	Bindings Evidence[[]admissionapi.ValidatingAdmissionPolicyBinding]
	Lease    Evidence[*coordinationv1.Lease]
	// Programs are the pods of Namespace. There are none where ours run as processes.
	Programs Evidence[[]corev1.Pod]

	Nodes Evidence[[]corev1.Node]
	// ResourceSlices are ours, and NVIDIASlices those of NVIDIA's DRA driver.
	ResourceSlices, NVIDIASlices Evidence[[]resourceapi.ResourceSlice]
	DaemonSets                   Evidence[[]appsv1.DaemonSet]

	// Kueue is nil if no Deployment of Kueue was found.
	Kueue         Evidence[*appsv1.Deployment]
	KueueConfig   Evidence[string]
	ClusterQueues Evidence[[]kueueapi.ClusterQueue]
	LocalQueues   Evidence[[]kueueapi.LocalQueue]
	Workloads     Evidence[[]kueueapi.Workload]
	PendingPods   Evidence[[]corev1.Pod]
	Quotas        Evidence[[]corev1.ResourceQuota]
}
