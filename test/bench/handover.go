package bench

import (
	"context"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/migslice/migslice/test/pods"
)

const (
	handoverAim = 25 * time.Millisecond
	// HandoverGPUs is the only node's GPU in the cluster that [Handover] needs.
	HandoverGPUs = "A100-40GB"
	slots        = 7
	// pace keeps single pods below the rate limits, which are not under test.
	pace = 250 * time.Millisecond
)

// ending is a way in which a pod gives up its slot.
type ending struct {
	name    string
	script  string
	deleted bool
}

var endings = []ending{
	{name: "succeeds", script: "sleep 0.25"},
	{name: "fails", script: "sleep 0.25; exit 1"},
	{name: "is deleted", script: "sleep 3600", deleted: true},
}

// Handover passes the last slot of a full GPU from pod to pod, and prints the
// time from a holder's end to the next pod's binding.
func Handover(ctx context.Context, client kubernetes.Interface, out io.Writer, samples int) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	d, err := newDriver(ctx, client)
	if err != nil {
		return err
	}
	if _, err := d.launch(ctx, pods.Running, pods.New("filler", pods.Slices(profile, slots-1))); err != nil {
		return err
	}
	floor, err := d.plainBindings(ctx, samples)
	if err != nil {
		return err
	}
	row := func(name string, times []time.Duration) {
		median := percentile(times, 50)
		fmt.Fprintf(out, "%-40s %7.1f %7.1f %7.1f\n", name, 1000*median.Seconds(), 1000*percentile(times, 90).Seconds(),
			float64(median)/float64(percentile(floor, 50)))
	}
	fmt.Fprintf(out, "Milliseconds to binding, %d samples each (aim for a handover: a median under %v)\n%-40s %7s %7s %7s\n",
		samples, handoverAim, "", "median", "p90", "ratio")
	row("pod without a GPU, from its creation", floor)
	for i, how := range endings {
		times, err := d.handovers(ctx, fmt.Sprint("chain-", i), how, samples)
		if err != nil {
			return err
		}
		row("waiter, from when its holder "+how.name, times)
	}
	return nil
}

func (d driver) plainBindings(ctx context.Context, samples int) ([]time.Duration, error) {
	var times []time.Duration
	for i := range samples {
		time.Sleep(pace)
		start := time.Now()
		bound, err := d.launch(ctx, pods.Bound, pods.New(fmt.Sprint("plain-", i), pods.Script("sleep 0")))
		if err != nil {
			return nil, err
		}
		times = append(times, bound.Sub(start))
	}
	return times, nil
}

// handovers queues all the waiters behind a first holder, so that each is waiting
// well before its turn.
func (d driver) handovers(ctx context.Context, prefix string, how ending, samples int) ([]time.Duration, error) {
	first := pods.New(prefix+"-first", pods.Slices(profile, 1))
	if _, err := d.launch(ctx, pods.Running, first); err != nil {
		return nil, err
	}
	var chain []*corev1.Pod
	for i := range samples + 1 {
		chain = append(chain, pods.New(fmt.Sprint(prefix, "-", i), pods.Slices(profile, 1), pods.Script(how.script)))
		if _, err := d.launch(ctx, pods.Waiting, chain[i]); err != nil {
			return nil, err
		}
	}
	if err := d.deleteOnceRunning(ctx, first); err != nil {
		return nil, err
	}

	var times []time.Duration
	for i, holder := range chain {
		if how.deleted {
			if err := d.deleteOnceRunning(ctx, holder); err != nil {
				return nil, err
			}
		}
		ended, err := d.timeline.Await(ctx, pods.Ended, holder.Name)
		if err != nil || i == samples {
			return times, err
		}
		bound, err := d.timeline.Await(ctx, pods.Bound, chain[i+1].Name)
		if err != nil {
			return nil, err
		}
		times = append(times, bound.Sub(ended))
	}
	return times, nil
}

func (d driver) deleteOnceRunning(ctx context.Context, pod *corev1.Pod) error {
	if _, err := d.timeline.Await(ctx, pods.Running, pod.Name); err != nil {
		return err
	}
	time.Sleep(pace)
	return d.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})
}
