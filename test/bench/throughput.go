package bench

import (
	"context"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/migslice/migslice/test/pods"
)

const (
	throughputTarget = 0.8
	// refill lets the scheduler's rate limiter regain its burst between batches.
	refill = 3 * time.Second
)

// Throughput creates batches of pods, by turns without a GPU and with one slice
// each, and prints how many are bound per second. The pods stay, so the cluster
// needs room for all rounds.
func Throughput(ctx context.Context, client kubernetes.Interface, out io.Writer, batchSize, rounds int) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	d, err := newDriver(ctx, client)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Pods bound per second, %d at once\n%7s %8s %8s %7s\n", batchSize, "round", "no GPU", "MIG", "ratio")
	var ratios []float64
	for round := 1; round <= rounds; round++ {
		floor, err := d.bindRate(ctx, fmt.Sprint("plain-", round), batchSize)
		if err != nil {
			return err
		}
		mig, err := d.bindRate(ctx, fmt.Sprint("mig-", round), batchSize, pods.Slices(profile, 1))
		if err != nil {
			return err
		}
		ratios = append(ratios, mig/floor)
		fmt.Fprintf(out, "%7d %8.1f %8.1f %7.2f\n", round, floor, mig, mig/floor)
	}
	fmt.Fprintf(out, "Median ratio: %.2f (target: at least %.1f)\n", percentile(ratios, 50), throughputTarget)
	return nil
}

// bindRate times a batch from its first creation to its last binding.
func (d driver) bindRate(ctx context.Context, prefix string, size int, options ...pods.Option) (float64, error) {
	var batch []*corev1.Pod
	for i := range size {
		batch = append(batch, pods.New(fmt.Sprint(prefix, "-", i), options...))
	}
	time.Sleep(refill)
	start := time.Now()
	end, err := d.launch(ctx, pods.Bound, batch...)
	if err != nil {
		return 0, err
	}
	_, err = d.timeline.Await(ctx, pods.Running, names(batch)...)
	return float64(size) / end.Sub(start).Seconds(), err
}
