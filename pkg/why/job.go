package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/screen"
)

// progress orders the states of pods.
var progress = []State{Waiting, Starting, Running, Terminating, Failed, Succeeded}

// furthestBehind returns the pod that speaks for a Job, or nil if the Job has to speak
// for itself.
func furthestBehind(job *batchv1.Job, pods []*corev1.Pod) *corev1.Pod {
	if len(pods) == 0 || ptr.Deref(job.Spec.Suspend, false) || ending(job) != nil {
		return nil
	}
	pod := slices.MinFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Compare(slices.Index(progress, stateOf(a)), slices.Index(progress, stateOf(b)))
	})
	if api.Ended(pod) {
		return nil
	}
	return pod
}

// ending returns the condition that says how a Job has ended, if it has.
func ending(job *batchv1.Job) *batchv1.JobCondition {
	for _, condition := range job.Status.Conditions {
		if (condition.Type == batchv1.JobComplete || condition.Type == batchv1.JobFailed) && condition.Status == corev1.ConditionTrue {
			return &condition
		}
	}
	return nil
}

// explainJob is for a Job with no pod to speak for it.
func explainJob(facts Facts) Answer {
	job := facts.Job
	describeJob := screen.Step{Text: "Read the Job's events.", Command: kubectl(job.Namespace, "describe job", job.Name)}
	switch end, suspended := ending(job), ptr.Deref(job.Spec.Suspend, false); {
	case end != nil && end.Type == batchv1.JobComplete:
		return Answer{State: Succeeded, Message: "the Job has finished"}
	case end != nil:
		return Answer{State: Failed, Reason: end.Reason, Message: end.Message, Advice: []screen.Step{describeJob}}
	case suspended && facts.Queue != Queue{}:
		return Answer{State: Waiting, Reason: api.ReasonQueued, Message: "Kueue has not admitted the Job, which has no pods until then", Advice: facts.Queue.advice(job.Namespace)}
	case suspended:
		return Answer{State: Waiting, Reason: ReasonSuspended, Message: "the Job is suspended, and names no queue of Kueue's", Advice: []screen.Step{
			{Text: "Resume it, unless a controller that owns it is to.", Command: kubectl(job.Namespace, "patch job", job.Name, `-p '{"spec":{"suspend":false}}'`)},
		}}
	default:
		return Answer{State: Waiting, Reason: ReasonNoPods, Advice: []screen.Step{describeJob},
			Message: cmp.Or(lastMessage(facts.Events, "FailedCreate"), "the Job controller is yet to create the next pod")}
	}
}

func tally(pods []*corev1.Pod) []string {
	counts := map[State]int{}
	for _, pod := range pods {
		counts[stateOf(pod)]++
	}
	var parts []string
	for _, state := range progress {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	if len(parts) == 0 {
		return nil
	}
	return []string{"the Job's pods: " + strings.Join(parts, ", ")}
}
