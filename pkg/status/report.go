// Package status reports which slices exist, what else fits on the GPUs, and which
// pods wait.
package status

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/kueue"
	"github.com/migslice/migslice/pkg/screen"
)

// ReasonPending is for a pod that the allocator has not come to yet.
const ReasonPending = "Pending"

// Overview is the output that scripts read.
type Overview struct {
	// Namespace, unless it is empty, is the only one whose pods are named.
	Namespace string `json:"namespace,omitempty"`
	Report
	// GPUs and Fits are nil if the user may not see the whole cluster.
	GPUs []GPU `json:"gpus,omitzero"`
	Fits Fits  `json:"fits,omitzero"`
	// NodesWithoutGPUs has the nodes whose plugin finds no GPU, by its reason.
	NodesWithoutGPUs map[string][]string `json:"nodesWithoutGPUs,omitempty"`
}

// Report is the part of an [Overview] that a namespace's own user can see.
type Report struct {
	Slices  []Slice  `json:"slices"`
	Waiting []Waiter `json:"waiting"`
}

// Slice is a slice that exists on a GPU.
type Slice struct {
	Node string `json:"node"`
	api.DeviceStatus
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	// SharedWith names the other pods that use the claim.
	SharedWith []string `json:"sharedWith,omitempty"`
	Claim      string   `json:"claim"`
}

// Waiter is a pod that has no slices yet.
type Waiter struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Reason    string `json:"reason"`
	Message   string `json:"message"`
}

// Fits counts, for each profile, the slices that could be cut now if no others were.
type Fits map[geometry.Profile]int

// Build answers the query from a snapshot, which it does not change.
func (q Query) Build(s Snapshot) (overview Overview, err error) {
	if s.Denied.OtherNamespaces {
		q.Namespace = q.own()
	}
	overview.Namespace = q.Namespace
	if overview.Slices, err = q.slices(s.Claims); err != nil {
		return Overview{}, err
	}
	overview.Waiting = q.waiters(s.Pods)
	if s.Denied.OtherNamespaces || s.Denied.ResourceSlices {
		return overview, nil
	}
	overview.GPUs, overview.NodesWithoutGPUs = q.gpus(s)
	overview.Fits = Fits{}
	known := sets.New(slices.Concat(slices.Collect(maps.Values(overview.NodesWithoutGPUs))...)...)
	for _, gpu := range overview.GPUs {
		known.Insert(gpu.Node)
		for profile, count := range gpu.Fits {
			overview.Fits[profile] += count
		}
	}
	for _, name := range q.Nodes {
		if !known.Has(name) {
			return Overview{}, fmt.Errorf("no node named %q has a GPU that migslice knows of", name)
		}
	}
	return overview, nil
}

func (q Query) hasNamespace(name string) bool {
	return q.Namespace == "" || q.Namespace == name
}

func (q Query) hasNode(name string) bool {
	return len(q.Nodes) == 0 || slices.Contains(q.Nodes, name)
}

func (q Query) slices(claims []*resourceapi.ResourceClaim) ([]Slice, error) {
	all := []Slice{}
	for _, claim := range claims {
		for _, device := range claim.Status.Devices {
			if !exists(device) || !q.hasNamespace(claim.Namespace) || !q.hasNode(device.Pool) {
				continue
			}
			slice := Slice{Node: device.Pool, Namespace: claim.Namespace, Claim: claim.Name}
			if err := json.Unmarshal(device.Data.Raw, &slice.DeviceStatus); err != nil {
				return nil, fmt.Errorf("read the device status of ResourceClaim %s/%s: %w", claim.Namespace, claim.Name, err)
			}
			for i, consumer := range claim.Status.ReservedFor {
				if i == 0 {
					slice.Pod = consumer.Name
				} else {
					slice.SharedWith = append(slice.SharedWith, consumer.Name)
				}
			}
			all = append(all, slice)
		}
	}
	slices.SortFunc(all, func(a, b Slice) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.GPU, b.GPU), cmp.Compare(a.Start, b.Start), cmp.Compare(a.Claim, b.Claim))
	})
	return all, nil
}

func exists(device resourceapi.AllocatedDeviceStatus) bool {
	return device.Driver == api.DriverName && device.Data != nil
}

func (q Query) waiters(pods []*corev1.Pod) []Waiter {
	all := []Waiter{}
	for _, pod := range pods {
		if q.hasNamespace(pod.Namespace) && Waits(pod) {
			all = append(all, WaiterOf(pod))
		}
	}
	slices.SortFunc(all, func(a, b Waiter) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Pod, b.Pod))
	})
	return all
}

// Waits reports whether a pod wants slices and has none.
func Waits(pod *corev1.Pod) bool {
	return api.Served(pod) && !api.Ended(pod) && api.Condition(pod, api.AllocatedCondition).Status != corev1.ConditionTrue
}

// WaiterOf says why a pod waits. Its gates come before its condition, which can lag.
func WaiterOf(pod *corev1.Pod) Waiter {
	waiter := Waiter{Namespace: pod.Namespace, Pod: pod.Name}
	switch allocated, gates := api.Condition(pod, api.AllocatedCondition), api.OtherGates(pod); {
	case kueue.Gated(pod):
		waiter.Reason, waiter.Message = api.ReasonQueued, "Kueue has not admitted the pod"
	case len(gates) > 0:
		waiter.Reason, waiter.Message = api.ReasonGated, "held by scheduling gate "+screen.Some(gates)
	case allocated.Status == corev1.ConditionFalse:
		waiter.Reason, waiter.Message = allocated.Reason, allocated.Message
	default:
		waiter.Reason, waiter.Message = ReasonPending, "the pod's claims, its admission by Kueue or its turn are still to come"
	}
	return waiter
}
