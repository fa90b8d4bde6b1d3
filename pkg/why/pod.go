package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/quota"
	"github.com/migslice/migslice/pkg/screen"
	"github.com/migslice/migslice/pkg/status"
)

// prepareFailedEvent is the reason of the kubelet's event.
const prepareFailedEvent = "FailedPrepareDynamicResources"

func stateOf(pod *corev1.Pod) State {
	switch {
	case pod.Status.Phase == corev1.PodSucceeded:
		return Succeeded
	case pod.Status.Phase == corev1.PodFailed:
		return Failed
	case pod.DeletionTimestamp != nil:
		return Terminating
	case api.Condition(pod, api.AllocatedCondition).Reason == api.ReasonSliceFailed:
		// The kubelet is about to end it.
		return Failed
	case pod.Status.Phase == corev1.PodRunning:
		return Running
	case pod.Spec.NodeName == "" || status.Waits(pod):
		return Waiting
	default:
		return Starting
	}
}

func explainPod(facts Facts) Answer {
	pod := facts.Pod
	state := stateOf(pod)
	var answer Answer
	switch {
	case state == Succeeded:
		answer.Message = "the pod has finished, and holds no slice"
	case state == Failed:
		answer = explainFailure(pod)
	case state == Terminating:
		answer = explainTermination(pod)
	case status.Waits(pod) || len(api.OtherGates(pod)) > 0:
		answer = explainWaiter(facts)
	case !api.Served(pod):
		answer = explainOutsider(pod)
	default:
		answer = explainHolder(facts, state)
	}
	answer.State = state
	return answer
}

func explainFailure(pod *corev1.Pod) Answer {
	// The pod's own reason is DeadlineExceeded, which is only how it was ended.
	if allocated := api.Condition(pod, api.AllocatedCondition); allocated.Reason == api.ReasonSliceFailed {
		return Answer{Reason: api.ReasonSliceFailed, Message: allocated.Message, Advice: []screen.Step{
			{Text: "The GPU failed, not the program. Create the pod again, unless a controller does; it is placed anew."},
			askDoctor("the GPUs"),
		}}
	}
	answer := Answer{Reason: pod.Status.Reason, Message: cmp.Or(pod.Status.Message, "the pod has failed, and holds no slice")}
	for _, container := range containerStatuses(pod) {
		if end := container.State.Terminated; end != nil && end.ExitCode != 0 {
			answer.Details = append(answer.Details, fmt.Sprintf("container %s exited with %d (%s)", container.Name, end.ExitCode, end.Reason))
			answer.Advice = append(answer.Advice, screen.Step{Text: "Read its log.", Command: kubectl(pod.Namespace, "logs", pod.Name, "-c", container.Name)})
		}
	}
	return answer
}

func explainTermination(pod *corev1.Pod) Answer {
	answer := Answer{Message: "the pod is being deleted"}
	if api.Served(pod) && pod.Spec.NodeName != "" {
		answer.Message += ", and goes once its containers have stopped and the plugin on " + pod.Spec.NodeName + " has destroyed its slices"
		answer.Advice = []screen.Step{askDoctor("that plugin and its GPUs")}
	}
	if len(pod.Finalizers) > 0 {
		answer.Details = []string{"finalizers: " + strings.Join(pod.Finalizers, ", ")}
	}
	return answer
}

// explainOutsider is for a pod that migslice does not serve.
func explainOutsider(pod *corev1.Pod) Answer {
	answer := Answer{Reason: ReasonUnconverted, Details: schedulerSays(pod)}
	convert := screen.Step{Text: "To have its slices cut on demand, create it again with the label " + api.ConvertLabel + "=true."}
	switch {
	case len(quota.OfLimits(pod)) == 0:
		answer.Reason, answer.Message = ReasonNoSlices, "the pod has no "+api.ResourcePrefix+"* limit and no claim that migslice serves"
		convert = screen.Step{Text: "For a slice, give a container a limit such as " + api.ResourcePrefix + "1g.5gb: 1. nvidia.com/gpu is not converted."}
	case pod.Annotations[api.StaticAnnotation] != "":
		answer.Message = "the pod was left to static MIG, because no node that it may run on offered its profiles on demand when it was created"
	case pod.Labels[api.ConvertLabel] == "false":
		answer.Message = "the pod has kept its MIG limits, because it has the label " + api.ConvertLabel + "=false"
	default:
		answer.Message = "the pod has kept its MIG limits: conversion is off for its namespace, or the pod is older than migslice"
	}
	if pod.Spec.NodeName == "" {
		answer.Advice = []screen.Step{convert}
	}
	return answer
}

// explainHolder is for a pod that has been allocated its slices.
func explainHolder(facts Facts, state State) Answer {
	pod := facts.Pod
	answer := Answer{Reason: api.ReasonAllocated, Details: []string{"slices on " + api.Condition(pod, api.AllocatedCondition).Message}}
	failure := lastMessage(facts.Events, prepareFailedEvent)
	// The sandbox comes after the slices, so with one the event is out of date.
	hasSandbox := api.Condition(pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionTrue
	switch {
	case state == Waiting:
		answer.Message = "the pod has been allocated its slices, and the scheduler is to bind it"
		answer.Details = append(answer.Details, schedulerSays(pod)...)
		answer.Advice = []screen.Step{{Text: "If it lasts, check that the scheduler " + pod.Spec.SchedulerName + " runs."}}
	case state == Running:
		answer.Message = "the pod has its slices"
	case failure != "" && !hasSandbox:
		answer.Reason, answer.Message = ReasonPrepareFailed, failure
		answer.Advice = []screen.Step{
			{Text: "The kubelet tries again every 60 to 90 seconds. A pod that is deleted and created again is placed anew."},
			askDoctor("the plugin and the GPUs of " + pod.Spec.NodeName),
		}
	default:
		answer.Message = "the pod is bound, and the kubelet of " + pod.Spec.NodeName + " is to start it"
		answer.Advice = []screen.Step{describe(pod)}
	}
	for _, container := range containerStatuses(pod) {
		if waiting := container.State.Waiting; waiting != nil {
			answer.Details = append(answer.Details, strings.TrimSuffix(fmt.Sprintf("container %s: %s: %s", container.Name, waiting.Reason, waiting.Message), ": "))
		}
	}
	return answer
}

func schedulerSays(pod *corev1.Pod) []string {
	if scheduled := api.Condition(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse && scheduled.Reason != corev1.PodReasonSchedulingGated {
		return []string{"the scheduler says: " + scheduled.Message}
	}
	return nil
}

func containerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

func describe(pod *corev1.Pod) screen.Step {
	return screen.Step{Text: "Read the pod's events.", Command: kubectl(pod.Namespace, "describe pod", pod.Name)}
}
