// Package why explains what a pod or a Job waits for, and what would unblock it. It
// needs only the right to view their namespace, and names no pod outside it.
package why

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	kueueclient "sigs.k8s.io/kueue/client-go/clientset/versioned/typed/kueue/v1beta2"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/kueue"
	"github.com/migslice/migslice/pkg/status"
)

// Facts is what an [Answer] is made from. What the user may not read, or what the
// answer does not need, is empty.
type Facts struct {
	// Job is set if the question is about one. Pod is then the one of its Pods that
	// is furthest from running, or nil.
	Job  *batchv1.Job
	Pods []*corev1.Pod
	Pod  *corev1.Pod
	// Events are those of the pod, or of a Job without one, oldest first.
	Events []corev1.Event
	Queue  Queue
	// Cluster is what the pod's namespace may know of the GPUs.
	Cluster status.Overview
}

// Reader gathers facts in one namespace.
type Reader struct {
	Client    kubernetes.Interface
	Kueue     kueueclient.WorkloadsGetter
	Namespace string
}

// Read gathers the facts about POD, pod/POD or job/JOB.
func (r Reader) Read(ctx context.Context, subject string) (facts Facts, err error) {
	kind, name, hasKind := strings.Cut(subject, "/")
	if !hasKind {
		kind, name = "pod", subject
	}
	switch strings.ToLower(kind) {
	case "pod", "pods", "po":
		facts.Pod, err = r.Client.CoreV1().Pods(r.Namespace).Get(ctx, name, metav1.GetOptions{})
	case "job", "jobs", "job.batch", "jobs.batch":
		facts, err = r.readJob(ctx, name)
	default:
		return Facts{}, fmt.Errorf("cannot explain a %q; name a POD or a job/JOB", kind)
	}
	if err != nil {
		return Facts{}, fmt.Errorf("look in namespace %s: %w", r.Namespace, err)
	}
	err = r.readCircumstances(ctx, &facts)
	return facts, err
}

func (r Reader) readJob(ctx context.Context, name string) (Facts, error) {
	job, err := r.Client.BatchV1().Jobs(r.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return Facts{}, err
	}
	selector, err := metav1.LabelSelectorAsSelector(job.Spec.Selector)
	if err != nil {
		return Facts{}, err
	}
	pods, err := r.Client.CoreV1().Pods(r.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return Facts{}, err
	}
	facts := Facts{Job: job, Pods: status.Pointers(pods.Items)}
	facts.Pod = furthestBehind(job, facts.Pods)
	return facts, nil
}

func (r Reader) readCircumstances(ctx context.Context, facts *Facts) (err error) {
	var subject metav1.Object = facts.Job
	queued, reason := true, ""
	if pod := facts.Pod; pod != nil {
		if pod.Status.Phase != corev1.PodPending {
			return nil
		}
		if status.Waits(pod) {
			reason = status.WaiterOf(pod).Reason
		}
		subject, queued = pod, kueue.Gated(pod) || reason == api.ReasonQueued || reason == status.ReasonPending
	}
	if slices.Contains(aboutRoom, reason) {
		facts.Cluster, err = status.Query{Namespace: r.Namespace, SkipWaiting: true}.Read(ctx, r.Client)
		return optional(err)
	}
	if facts.Events, err = r.events(ctx, fields.Set{"involvedObject.uid": string(subject.GetUID())}); err != nil || !queued {
		return err
	}
	facts.Queue, err = r.readQueue(ctx, subject, facts.Events)
	return err
}

func (r Reader) events(ctx context.Context, about fields.Set) ([]corev1.Event, error) {
	list, err := r.Client.CoreV1().Events(r.Namespace).List(ctx, metav1.ListOptions{FieldSelector: about.AsSelector().String()})
	if err != nil {
		return nil, optional(fmt.Errorf("list events: %w", err))
	}
	slices.SortStableFunc(list.Items, func(a, b corev1.Event) int { return lastSeen(a).Compare(lastSeen(b)) })
	return list.Items, nil
}

// lastSeen reads the fields of both event APIs.
func lastSeen(event corev1.Event) time.Time {
	if event.Series != nil {
		return event.Series.LastObservedTime.Time
	}
	return cmp.Or(event.LastTimestamp.Time, event.EventTime.Time)
}

// lastMessage returns that of the latest event with the reason, if there is one.
func lastMessage(events []corev1.Event, reason string) string {
	for _, event := range slices.Backward(events) {
		if event.Reason == reason {
			return event.Message
		}
	}
	return ""
}

// optional drops the error for something that the user may not read.
func optional(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}
