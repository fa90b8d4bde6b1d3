package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

// backlog times handovers through the API, with few and with many pods waiting behind.
func (s Suite) backlog(ctx context.Context) error {
	few, many := max(s.Pods/5, 1), 20*s.Pods
	s.heading("Milliseconds from a holder's end to a waiter's binding: medians of %d", s.Samples)
	return s.on(ctx, 1, devcluster.Options{Nodes: []string{"A100-40GB"}}, func(ctx context.Context, d driver) error {
		if err := d.apply(ctx, priorityClass("low", -1)); err != nil {
			return err
		}
		// Each chain takes the last slot from a pod of low priority.
		low := []pods.Option{pods.Slices(profile, 1), pods.Spec("priorityClassName: low")}
		if _, err := d.launch(ctx, pods.Running, pods.New("filler", pods.Slices(profile, slotsPerGPU-1)), pods.New("holder", low...)); err != nil {
			return err
		}
		waiters, created := batch("waiter", many, low...), 0
		var took [2]time.Duration
		for i, size := range []int{few, many} {
			_, err := d.launch(ctx, pods.Waiting, waiters[created:size]...)
			if err == nil {
				took[i], err = d.handovers(ctx, fmt.Sprint("chain-", i), ending{script: "sleep 0.5"}, pods.Bound, s.Samples)
			}
			if err != nil {
				return err
			}
			s.figure(fmt.Sprint("with ", size, " more pods waiting"), milliseconds(took[i]))
			created = size
		}
		s.judge("many / few", float64(took[1])/float64(took[0]), target{most: 2})
		return nil
	})
}
