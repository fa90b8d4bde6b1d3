package why

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/migslice/migslice/pkg/kueue"
	"github.com/migslice/migslice/pkg/screen"
)

// Stages that say what we know of a workload, not what Kueue does.
const (
	// StageMissing means that there is no Workload.
	StageMissing kueue.Stage = "NoWorkload"
	// StageHidden means that the user may not read Workloads, and no event tells.
	StageHidden kueue.Stage = "Unknown"
)

// Queue is Kueue's side of the matter.
type Queue struct {
	LocalQueue string      `json:"localQueue,omitempty"`
	Workload   string      `json:"workload,omitempty"`
	Stage      kueue.Stage `json:"stage"`
	Message    string      `json:"message"`
}

// readQueue returns the zero value for something that Kueue has nothing to do with.
func (r Reader) readQueue(ctx context.Context, subject metav1.Object, events []corev1.Event) (Queue, error) {
	queue := Queue{
		LocalQueue: subject.GetLabels()[kueue.QueueLabel],
		Workload:   cmp.Or(subject.GetLabels()[kueue.PrebuiltLabel], subject.GetLabels()[kueue.GroupLabel], subject.GetAnnotations()[kueueapi.WorkloadAnnotation]),
	}
	options, err := selectWorkload(subject, queue.Workload)
	if err != nil {
		return Queue{}, err
	}
	list, err := r.Kueue.Workloads(r.Namespace).List(ctx, options)
	switch {
	case err == nil && len(list.Items) > 0:
		workload := slices.MaxFunc(list.Items, func(a, b kueueapi.Workload) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
		queue.LocalQueue, queue.Workload = string(workload.Spec.QueueName), workload.Name
		queue.Stage, queue.Message = kueue.StageOf(&workload)
	case apierrors.IsForbidden(err):
		return r.queueFromEvents(ctx, queue, events)
	case err != nil && !apierrors.IsNotFound(err):
		return Queue{}, fmt.Errorf("list Workloads: %w", err)
	case queue == Queue{}:
	case err != nil:
		queue.Stage, queue.Message = StageMissing, "the cluster has no Kueue of a supported version"
	default:
		queue.Stage, queue.Message = StageMissing, cmp.Or(lastMessage(events, "ErrWorkloadCompose"), "Kueue has made no Workload for it")
	}
	return queue, nil
}

// selectWorkload goes by the Workload's name, or else by the subject and its owners.
func selectWorkload(subject metav1.Object, name string) (metav1.ListOptions, error) {
	if name != "" {
		return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()}, nil
	}
	uids := []string{string(subject.GetUID())}
	if owner := metav1.GetControllerOf(subject); owner != nil && len(content.IsLabelValue(string(owner.UID))) == 0 {
		uids = append(uids, string(owner.UID))
	}
	requirement, err := labels.NewRequirement(kueue.JobUIDLabel, selection.In, uids)
	if err != nil {
		return metav1.ListOptions{}, err
	}
	return metav1.ListOptions{LabelSelector: requirement.String()}, nil
}

// queueFromEvents serves the role "view", which covers events but not Workloads.
// Kueue names the Workload in one event, and says in others why it is pending.
func (r Reader) queueFromEvents(ctx context.Context, queue Queue, events []corev1.Event) (Queue, error) {
	if _, name, ok := strings.Cut(lastMessage(events, "CreatedWorkload"), "/"); ok {
		queue.Workload = name
	}
	if queue == (Queue{}) {
		return queue, nil
	}
	queue.Stage, queue.Message = StageHidden, "you may not read Workloads here, and no recent event has Kueue's reason"
	if queue.Workload == "" {
		return queue, nil
	}
	events, err := r.events(ctx, fields.Set{"involvedObject.kind": "Workload", "involvedObject.name": queue.Workload})
	if len(events) > 0 {
		last := events[len(events)-1]
		if queue.Message = last.Message; last.Reason == "Pending" {
			queue.Stage = kueue.StageNoQuota
		}
	}
	return queue, err
}

func (q Queue) advice(namespace string) []screen.Step {
	describeQueue := screen.Step{Text: "See the queue's state, and how much of its quota is in use."}
	if len(validation.IsDNS1123Subdomain(q.LocalQueue)) == 0 {
		describeQueue.Command = kubectl(namespace, "describe localqueue", q.LocalQueue)
	}
	switch q.Stage {
	case kueue.StageNoQuota, kueue.StageNew:
		if kueue.ExceedsQueue(q.Message) {
			return []screen.Step{{Text: "Waiting will not help: it asks for more than the queue's whole quota. Ask for less, or ask an administrator for more quota."}, describeQueue}
		}
		return []screen.Step{{Text: "Wait for workloads ahead of it to end, ask for less, or ask an administrator for more quota or a higher priority."}, describeQueue}
	case kueue.StageInadmissible:
		return []screen.Step{
			{Text: "Waiting will not help. The label " + kueue.QueueLabel + " must name an active LocalQueue of the namespace.", Command: kubectl(namespace, "get localqueues")},
			askDoctor("Kueue's mappings"),
		}
	case kueue.StageChecks:
		return []screen.Step{{Text: "Wait for the admission checks. That of migslice passes once the slices of all the workload's pods are free."}}
	case kueue.StageEvicted:
		return []screen.Step{{Text: "Wait: Kueue puts an evicted workload back in its queue."}}
	case kueue.StageDeactivated:
		return []screen.Step{{Text: "Activate the Workload.", Command: kubectl(namespace, "patch workload", q.Workload, `--type=merge -p '{"spec":{"active":true}}'`)}}
	case kueue.StageFinished:
		return []screen.Step{{Text: "Kueue does not admit a finished workload again. Delete this and create it anew."}}
	case StageMissing:
		return []screen.Step{{Text: "A pod group gets its Workload once all its pods exist."}, askDoctor("that Kueue runs")}
	case kueue.StageAdmitted:
		return []screen.Step{{Text: "Kueue lets it go in a moment."}, askDoctor("that Kueue runs")}
	default:
		return []screen.Step{
			{Text: "Check the spelling of the label " + kueue.QueueLabel + ": Kueue records no event for a queue that does not exist."},
			{Text: "Ask an administrator to run this command, or for the right to list workloads.kueue.x-k8s.io in the namespace."},
		}
	}
}
