package kubelet

import (
	"context"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/utils/ptr"
)

const forever = time.Duration(math.MaxInt64)

var (
	sleepCommand = regexp.MustCompile(`\bsleep (\d+(?:\.\d+)?)\b`)
	failCommand  = regexp.MustCompile(`\bexit [1-9]`)
	trapCommand  = regexp.MustCompile(`\btrap `)
)

func commandOf(container corev1.Container) string {
	return strings.Join(slices.Concat(container.Command, container.Args), " ")
}

// script reads from a container's command how long it runs and how it ends.
func script(container corev1.Container) (lifetime time.Duration, fails bool) {
	command := commandOf(container)
	lifetime = forever
	if match := sleepCommand.FindStringSubmatch(command); match != nil {
		if parsed, err := time.ParseDuration(match[1] + "s"); err == nil {
			lifetime = parsed
		}
	}
	return lifetime, failCommand.MatchString(command)
}

// simulate returns how long a pod runs, and in which phase it then is. A
// container that would be restarted keeps it running.
func simulate(pod *corev1.Pod) (time.Duration, corev1.PodPhase) {
	var total, longest time.Duration
	outcome := corev1.PodSucceeded
	for _, container := range pod.Spec.InitContainers {
		isSidecar := ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
		if lifetime, _ := script(container); !isSidecar && lifetime != forever {
			total += lifetime
		}
	}
	for _, container := range pod.Spec.Containers {
		lifetime, fails := script(container)
		restarts := pod.Spec.RestartPolicy == corev1.RestartPolicyAlways || fails && pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
		if lifetime == forever || restarts {
			return forever, corev1.PodRunning
		}
		longest = max(longest, lifetime)
		if fails {
			outcome = corev1.PodFailed
		}
	}
	return total + longest, outcome
}

// timeToStop is the grace period if a container's command traps signals.
func timeToStop(pod *corev1.Pod) time.Duration {
	if !slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return trapCommand.MatchString(commandOf(c)) }) {
		return 0
	}
	return time.Duration(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0)) * time.Second
}

// report writes the pod's status. The message says why a pod has not started.
func (w *podWorker) report(ctx context.Context, phase corev1.PodPhase, message string) error {
	ready := corev1.ConditionFalse
	state := coreapply.ContainerState()
	switch phase {
	case corev1.PodRunning:
		ready = corev1.ConditionTrue
		state.WithRunning(coreapply.ContainerStateRunning().WithStartedAt(metav1.Now()))
	case corev1.PodSucceeded:
		state.WithTerminated(coreapply.ContainerStateTerminated().WithExitCode(0).WithReason("Completed").WithFinishedAt(metav1.Now()))
	case corev1.PodFailed:
		state.WithTerminated(coreapply.ContainerStateTerminated().WithExitCode(1).WithReason("Error").WithFinishedAt(metav1.Now()))
	default:
		state.WithWaiting(coreapply.ContainerStateWaiting().WithReason("ContainerCreating").WithMessage(message))
	}
	status := coreapply.PodStatus().WithPhase(phase).WithMessage(message).WithStartTime(w.started).
		WithConditions(coreapply.PodCondition().WithType(corev1.PodReady).WithStatus(ready).WithLastTransitionTime(metav1.Now()))
	for _, container := range w.pod.Spec.Containers {
		status.WithContainerStatuses(coreapply.ContainerStatus().
			WithName(container.Name).WithImage(container.Image).WithReady(ready == corev1.ConditionTrue).WithState(state))
	}
	_, err := w.client.CoreV1().Pods(w.pod.Namespace).ApplyStatus(ctx,
		coreapply.Pod(w.pod.Name, w.pod.Namespace).WithUID(w.pod.UID).WithStatus(status),
		metav1.ApplyOptions{FieldManager: "kubelet", Force: true})
	return unlessGone(err)
}
