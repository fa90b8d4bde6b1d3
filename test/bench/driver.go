package bench

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

const creators = 16

// driver creates pods and times them.
type driver struct {
	client   kubernetes.Interface
	timeline *pods.Timeline
	// cluster is nil on a real kubelet.
	cluster *devcluster.Cluster
}

func newDriver(ctx context.Context, client kubernetes.Interface) (driver, error) {
	timeline, err := pods.Watch(ctx, client)
	return driver{client: client, timeline: timeline}, err
}

// inParallel calls do for each item, several at a time.
func inParallel[Item any](items []Item, do func(Item) error) error {
	var group errgroup.Group
	group.SetLimit(creators)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}

func (d driver) create(ctx context.Context, all ...*corev1.Pod) error {
	return inParallel(all, func(pod *corev1.Pod) error {
		_, err := d.client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
		return err
	})
}

// launch creates pods, and returns how long after the first creation the last of them
// reached the milestone.
func (d driver) launch(ctx context.Context, milestone pods.Milestone, all ...*corev1.Pod) (time.Duration, error) {
	start := time.Now()
	if err := d.create(ctx, all...); err != nil {
		return 0, err
	}
	end, err := d.timeline.Await(ctx, milestone, names(all)...)
	return end.Sub(start), err
}

// launchAndSettle times pods to their binding, and returns once they run.
func (d driver) launchAndSettle(ctx context.Context, all []*corev1.Pod) (time.Duration, error) {
	took, err := d.launch(ctx, pods.Bound, all...)
	if err == nil {
		_, err = d.timeline.Await(ctx, pods.Running, names(all)...)
	}
	return took, err
}

// remove deletes pods, and returns how long they took to end.
func (d driver) remove(ctx context.Context, all ...*corev1.Pod) (time.Duration, error) {
	start := time.Now()
	if err := inParallel(all, func(pod *corev1.Pod) error {
		return d.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})
	}); err != nil {
		return 0, err
	}
	end, err := d.timeline.Await(ctx, pods.Ended, names(all)...)
	return end.Sub(start), err
}

// kubectl runs a command with a standard input, and returns how long it took.
func (d driver) kubectl(ctx context.Context, input string, args ...string) (time.Duration, error) {
	var stderr strings.Builder
	command := d.cluster.Kubectl(ctx, args...)
	command.Stdin, command.Stderr = strings.NewReader(input), &stderr
	start := time.Now()
	if err := command.Run(); err != nil {
		return 0, fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, &stderr)
	}
	return time.Since(start), nil
}

func (d driver) apply(ctx context.Context, manifests string) error {
	_, err := d.kubectl(ctx, manifests, "apply", "-f", "-")
	return err
}

func batch(prefix string, size int, options ...pods.Option) []*corev1.Pod {
	var all []*corev1.Pod
	for i := range size {
		all = append(all, pods.New(fmt.Sprint(prefix, "-", i), options...))
	}
	return all
}

func names(all []*corev1.Pod) []string {
	var names []string
	for _, pod := range all {
		names = append(names, pod.Name)
	}
	return names
}
