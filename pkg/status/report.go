// Package status reports which slices exist and which pods wait for one.
package status

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/migslice/migslice/pkg/api"
)

// Reasons for the pods that the allocator has said nothing about.
const (
	// ReasonQueued means that Kueue has not admitted the pod.
	ReasonQueued = "Queued"
	// ReasonGated means that someone else's scheduling gate holds the pod.
	ReasonGated = "Gated"
	// ReasonPending means that the allocator has not come to the pod yet.
	ReasonPending = "Pending"
)

const kueueGatePrefix = "kueue.x-k8s.io/"

// Report is the output that scripts read.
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

// Read reports on one namespace, or on all if namespace is empty.
func Read(ctx context.Context, client kubernetes.Interface, namespace string) (Report, error) {
	claims, err := client.ResourceV1().ResourceClaims(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return Report{}, fmt.Errorf("list ResourceClaims: %w", err)
	}
	pods, err := client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Pending"})
	if err != nil {
		return Report{}, fmt.Errorf("list pods: %w", err)
	}
	return build(claims.Items, pods.Items)
}

func build(claims []resourceapi.ResourceClaim, pods []corev1.Pod) (Report, error) {
	report := Report{Slices: []Slice{}, Waiting: []Waiter{}}
	for _, claim := range claims {
		for _, device := range claim.Status.Devices {
			if device.Driver != api.DriverName || device.Data == nil {
				continue
			}
			slice := Slice{Node: device.Pool, Namespace: claim.Namespace, Claim: claim.Name}
			if err := json.Unmarshal(device.Data.Raw, &slice.DeviceStatus); err != nil {
				return Report{}, fmt.Errorf("read the device status of ResourceClaim %s/%s: %w", claim.Namespace, claim.Name, err)
			}
			for i, consumer := range claim.Status.ReservedFor {
				if i == 0 {
					slice.Pod = consumer.Name
				} else {
					slice.SharedWith = append(slice.SharedWith, consumer.Name)
				}
			}
			report.Slices = append(report.Slices, slice)
		}
	}
	slices.SortFunc(report.Slices, func(a, b Slice) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.GPU, b.GPU), cmp.Compare(a.Start, b.Start))
	})
	for _, pod := range pods {
		allocated := api.Condition(&pod, api.AllocatedCondition)
		if api.Served(&pod) && !api.Ended(&pod) && allocated.Status != corev1.ConditionTrue {
			reason, message := whyWaiting(allocated, api.OtherGates(&pod))
			report.Waiting = append(report.Waiting, Waiter{Namespace: pod.Namespace, Pod: pod.Name, Reason: reason, Message: message})
		}
	}
	return report, nil
}

func whyWaiting(allocated corev1.PodCondition, gates []string) (reason, message string) {
	switch {
	case slices.ContainsFunc(gates, func(gate string) bool { return strings.HasPrefix(gate, kueueGatePrefix) }):
		return ReasonQueued, "Kueue has not admitted the pod"
	case len(gates) > 0:
		return ReasonGated, "held by scheduling gate " + strings.Join(gates, ", ")
	case allocated.Status == corev1.ConditionFalse:
		return allocated.Reason, allocated.Message
	default:
		return ReasonPending, "the pod's claims, its admission by Kueue or its turn are still to come"
	}
}
