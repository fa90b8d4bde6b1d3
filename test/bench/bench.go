// Package bench measures MIG pods beside pods without a GPU, in the same run.
package bench

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/migslice/migslice/test/pods"
)

const (
	profile  = "1g.5gb"
	creators = 16
	// timeout ends a measurement whose pods will never run.
	timeout = 15 * time.Minute
)

// driver creates pods and times them.
type driver struct {
	client   kubernetes.Interface
	timeline *pods.Timeline
}

func newDriver(ctx context.Context, client kubernetes.Interface) (driver, error) {
	timeline, err := pods.Watch(ctx, client)
	return driver{client, timeline}, err
}

// launch creates pods, several at a time, and returns when the last of them
// reached the milestone.
func (d driver) launch(ctx context.Context, milestone pods.Milestone, all ...*corev1.Pod) (time.Time, error) {
	var group errgroup.Group
	group.SetLimit(creators)
	for _, pod := range all {
		group.Go(func() error {
			_, err := d.client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return time.Time{}, err
	}
	return d.timeline.Await(ctx, milestone, names(all)...)
}

func names(all []*corev1.Pod) []string {
	var names []string
	for _, pod := range all {
		names = append(names, pod.Name)
	}
	return names
}

// percentile returns the sample below which that share of the samples lies.
func percentile[T cmp.Ordered](samples []T, percent int) T {
	return slices.Sorted(slices.Values(samples))[min(len(samples)*percent/100, len(samples)-1)]
}
