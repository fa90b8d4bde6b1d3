// Package bench measures migslice beside two references in the same run: pods without
// a GPU, and stock DRA, which is kube-scheduler allocating the same partitionable
// devices for a driver that does no work.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"github.com/migslice/migslice/test/devcluster"
)

const (
	profile   = "1g.5gb"
	eightGPUs = "A100-40GB:8"
	// timeout ends a cluster whose pods will never run.
	timeout = 20 * time.Minute
)

// Suite is the benchmarks and their sizes.
type Suite struct {
	Checkout string
	Out      io.Writer
	// Nodes and Pods size the throughput under default rate limits. Other cases are multiples.
	Nodes, Pods int
	// Rounds is how many batches each rate is the median of.
	Rounds int
	// Samples is how many single pods each latency is the median of.
	Samples int
}

// Run runs the cases whose names match.
func (s Suite) Run(ctx context.Context, names *regexp.Regexp) error {
	if min(s.Nodes, s.Pods, s.Rounds, s.Samples) < 1 {
		return errors.New("--nodes, --pods, --rounds and --samples must be at least 1")
	}
	var skipped []string
	cases := []struct {
		name string
		run  func(context.Context) error
	}{
		{"burst", s.burst}, {"lifted", s.lifted}, {"kueue", s.kueue}, {"churn", s.churn},
		{"handover", s.handover}, {"backlog", s.backlog}, {"slow-gpus", s.slowGPUs}, {"decisions", s.decisions}, {"scale", s.scale},
	}
	for _, c := range cases {
		if !names.MatchString(c.name) {
			skipped = append(skipped, c.name)
		} else if err := c.run(ctx); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	if len(skipped) == len(cases) {
		return fmt.Errorf("%q matches none of the cases %v", names, skipped)
	}
	return nil
}

// on runs measure on a cluster of its own, whose nodes have eight GPUs each unless the
// options name some.
func (s Suite) on(ctx context.Context, nodes int, options devcluster.Options, measure func(context.Context, driver) error) (err error) {
	if options.Checkout = s.Checkout; options.Nodes == nil {
		if options.Nodes, err = devcluster.EqualNodes(nodes, eightGPUs); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errors.New("the measurement took too long"))
	defer cancel()
	err = devcluster.With(ctx, options, func(ctx context.Context, cluster *devcluster.Cluster) error {
		d, err := newDriver(ctx, cluster.Clientset)
		if err != nil {
			return err
		}
		d.cluster = cluster
		return measure(ctx, d)
	})
	return errors.Join(err, context.Cause(ctx))
}

func (s Suite) heading(format string, args ...any) {
	fmt.Fprintf(s.Out, "\n"+format+"\n", args...)
}

func (s Suite) figure(name string, value float64) {
	fmt.Fprintf(s.Out, "  %-58s %9.1f\n", name, value)
}

// target is the range in which a figure is meant to lie.
type target struct {
	least, most float64
}

func (s Suite) judge(name string, value float64, want target) {
	bound, missed := fmt.Sprint("at least ", want.least), value < want.least
	if want.most > 0 {
		bound, missed = fmt.Sprint("at most ", want.most), value > want.most
	}
	if missed {
		bound += ": MISSED"
	}
	fmt.Fprintf(s.Out, "  %-58s %9.2f  (%s)\n", name, value, bound)
}

func median[T cmp.Ordered](samples []T) T {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

func milliseconds(duration time.Duration) float64 {
	return 1000 * duration.Seconds()
}
