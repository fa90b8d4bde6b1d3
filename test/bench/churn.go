package bench

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

const (
	churnNodes = 2
	// slotsPerNode is how many slices of the profile fit on eight GPUs.
	slotsPerNode = 56
	// churnWarmUp outlasts the rate limiters' bursts.
	churnWarmUp, churnWindow = 15 * time.Second, 30 * time.Second
	churnScript              = "sleep 3"
)

func (s Suite) churn(ctx context.Context) error {
	s.heading("Pods finished per second: %q on %d slots, with as many pods waiting, default rate limits", churnScript, churnNodes*slotsPerNode)
	ours := &rate{name: "migslice", workload: withLimit}
	template, extended := &rate{name: "stock, template", workload: withTemplate}, &rate{name: "stock, extended resource", workload: withLimit}
	for _, r := range []*rate{ours, template, extended} {
		if err := s.on(ctx, churnNodes, devcluster.Options{Stock: r != ours}, func(ctx context.Context, d driver) (err error) {
			if r.perSecond, err = d.finishRate(ctx, r.with(pods.Script(churnScript))); err != nil {
				return err
			}
			claims, err := d.client.ResourceV1().ResourceClaims(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
			if err == nil {
				s.figure(r.name, r.perSecond)
				s.figure("    claims that exist at the end", float64(len(claims.Items)))
			}
			return err
		}); err != nil {
			return err
		}
	}
	s.judge("migslice / the faster stock", ours.perSecond/max(template.perSecond, extended.perSecond), target{least: 2})
	return nil
}

// finishRate keeps twice as many pods in flight as fit, by replacing each that ends.
func (d driver) finishRate(ctx context.Context, w workload) (float64, error) {
	if _, err := w.batch(ctx, d, 0, 0); err != nil {
		return 0, err
	}
	w.prepare = nil
	counting := time.Now().Add(churnWarmUp)
	running, cancel := context.WithDeadline(ctx, counting.Add(churnWindow))
	defer cancel()
	var created, finished atomic.Int64
	var group errgroup.Group
	for range 2 * churnNodes * slotsPerNode {
		group.Go(func() error {
			for {
				one, err := w.batch(running, d, int(created.Add(1)), 1)
				if err == nil {
					_, err = d.launch(running, pods.Ended, one...)
				}
				switch {
				case running.Err() != nil:
					return ctx.Err()
				case err != nil:
					return err
				case time.Now().After(counting):
					finished.Add(1)
				}
			}
		})
	}
	err := group.Wait()
	return float64(finished.Load()) / churnWindow.Seconds(), err
}
