package allocator

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/utils/ptr"

	"github.com/migslice/migslice/pkg/api"
)

// statusPatch is a strategic merge patch. The UID keeps it from a later pod of
// the same name.
type statusPatch struct {
	Metadata struct {
		UID types.UID `json:"uid"`
	} `json:"metadata"`
	Status struct {
		Conditions        []corev1.PodCondition `json:"conditions"`
		NominatedNodeName *string               `json:"nominatedNodeName,omitempty"`
	} `json:"status"`
}

// handToScheduler says on the pod where its slices are, and removes our gate.
func (w writer) handToScheduler(ctx context.Context, pod *corev1.Pod, placed placement) error {
	if placed.node == "" {
		if api.Condition(pod, api.AllocatedCondition).Status == corev1.ConditionFalse {
			if err := w.patchStatus(ctx, pod, corev1.PodCondition{Status: corev1.ConditionTrue, Reason: api.ReasonAllocated, Message: "the pod needs no slice"}, nil); err != nil {
				return err
			}
		}
		return w.ungate(ctx, pod)
	}
	allocated := corev1.PodCondition{Status: corev1.ConditionTrue, Reason: api.ReasonAllocated, Message: placesOf(placed.node, placed.shares)}
	// A pod without the gate may be bound by now, and then cannot be nominated.
	if len(pod.Spec.SchedulingGates) == 0 {
		return w.patchStatus(ctx, pod, allocated, nil)
	}
	// The nomination keeps the node's CPU and memory for the pod, and saves the
	// scheduler a rate-limited request to write it.
	if err := w.patchStatus(ctx, pod, allocated, &placed.node); err != nil {
		return err
	}
	return w.ungate(ctx, pod)
}

// placesOf spells "node-0: gpu-0-1g5gb-6-6, gpu-0-1g5gb-4-4".
func placesOf(nodeName string, shares [][]api.AllocatedDevice) string {
	var devices []string
	for _, device := range slices.Concat(shares...) {
		devices = append(devices, api.DeviceName(device.Slice))
	}
	return nodeName + ": " + strings.Join(devices, ", ")
}

func (w writer) ungate(ctx context.Context, pod *corev1.Pod) error {
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"schedulingGates":[{"$patch":"delete","name":%q}]}}`, pod.UID, api.Gate)
	if _, err := w.client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return markRefusal(fmt.Errorf("remove the gate: %w", err))
	}
	return nil
}

// reportWaiting says on the pod why it has no slices, and sets or ends its nomination.
func (w writer) reportWaiting(ctx context.Context, pod *corev1.Pod, why obstacle, nominatedNode string) error {
	return w.patchStatus(ctx, pod, corev1.PodCondition{Status: corev1.ConditionFalse, Reason: why.reason, Message: why.message}, &nominatedNode)
}

func (w writer) patchStatus(ctx context.Context, pod *corev1.Pod, condition corev1.PodCondition, nominatedNode *string) error {
	condition.Type, condition.LastTransitionTime = api.AllocatedCondition, metav1.Now()
	if old := api.Condition(pod, api.AllocatedCondition); old.Status == condition.Status {
		condition.LastTransitionTime = old.LastTransitionTime
	}
	var patch statusPatch
	patch.Metadata.UID = pod.UID
	patch.Status.Conditions, patch.Status.NominatedNodeName = []corev1.PodCondition{condition}, nominatedNode
	data, err := json.Marshal(patch)
	if err == nil {
		_, err = w.client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, data, metav1.PatchOptions{}, "status")
	}
	if err != nil {
		return fmt.Errorf("set the %s condition: %w", api.AllocatedCondition, err)
	}
	return nil
}

// failPod has the kubelet end a pod, by a deadline that has passed: the kubelet would
// overwrite a phase that we set. The first condition lets a Job's pod failure policy
// tell this from a failure of the program.
func (w writer) failPod(ctx context.Context, pod *corev1.Pod, message string) error {
	if ptr.Deref(pod.Spec.ActiveDeadlineSeconds, 0) == 1 {
		return nil
	}
	status := coreapply.PodStatus()
	for conditionType, value := range map[corev1.PodConditionType]corev1.ConditionStatus{
		corev1.DisruptionTarget: corev1.ConditionTrue, api.AllocatedCondition: corev1.ConditionFalse,
	} {
		status.WithConditions(coreapply.PodCondition().WithType(conditionType).WithStatus(value).
			WithReason(api.ReasonSliceFailed).WithMessage(message).WithLastTransitionTime(metav1.Now()))
	}
	pods := w.client.CoreV1().Pods(pod.Namespace)
	_, err := pods.ApplyStatus(ctx, coreapply.Pod(pod.Name, pod.Namespace).WithUID(pod.UID).WithStatus(status),
		metav1.ApplyOptions{FieldManager: api.AllocatorName, Force: true})
	if err == nil {
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"activeDeadlineSeconds":1}}`, pod.UID)
		_, err = pods.Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	if err != nil {
		return fmt.Errorf("fail the pod: %w", err)
	}
	return nil
}

// currentPod reads a pod past the cache.
func (w writer) currentPod(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	current, err := w.client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
	if err == nil && current.UID != pod.UID {
		err = apierrors.NewNotFound(corev1.Resource("pods"), pod.Name)
	}
	if err != nil {
		return nil, fmt.Errorf("read the pod: %w", err)
	}
	return current, nil
}
