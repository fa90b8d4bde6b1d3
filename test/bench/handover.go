package bench

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

const (
	// pace keeps single pods below the rate limits, which are not under test.
	pace = 250 * time.Millisecond
	// handoverAim is in milliseconds.
	handoverAim = 25
	slotsPerGPU = 7
)

// ending is a way in which a pod gives up its slot.
type ending struct {
	name    string
	script  string
	deleted bool
}

func (s Suite) handover(ctx context.Context) error {
	s.heading("Milliseconds to binding: medians of %d single pods", s.Samples)
	return s.on(ctx, 1, devcluster.Options{Nodes: []string{"A100-40GB"}}, func(ctx context.Context, d driver) error {
		floor, ours, err := d.startTimes(ctx, pods.Bound, s.Samples)
		if err != nil {
			return err
		}
		s.figure("no GPU, from creation", milliseconds(floor))
		s.figure("migslice, from creation", milliseconds(ours))
		if _, err := d.launch(ctx, pods.Running, pods.New("filler", pods.Slices(profile, slotsPerGPU-1))); err != nil {
			return err
		}
		for i, how := range []ending{{"succeeds", "sleep 0.25", false}, {"fails", "sleep 0.25; exit 1", false}, {"is deleted", "sleep 3600", true}} {
			took, err := d.handovers(ctx, fmt.Sprint("chain-", i), how, pods.Bound, s.Samples)
			if err != nil {
				return err
			}
			s.judge("a waiter, from when its holder "+how.name, milliseconds(took), target{most: handoverAim})
		}
		return nil
	})
}

// OnKubelet times single pods on an idle cluster with a real kubelet and two A100-40GB.
func (s Suite) OnKubelet(ctx context.Context, client kubernetes.Interface) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	s.heading("Milliseconds to Running on a real kubelet: medians of %d single pods", s.Samples)
	d, err := newDriver(ctx, client)
	if err != nil {
		return err
	}
	floor, ours, err := d.startTimes(ctx, pods.Running, s.Samples)
	if err != nil {
		return err
	}
	if _, err := d.launch(ctx, pods.Running, pods.New("filler", pods.Slices(profile, 2*slotsPerGPU-1))); err != nil {
		return err
	}
	handover, err := d.handovers(ctx, "chain", ending{script: "sleep 2"}, pods.Running, s.Samples)
	if err != nil {
		return err
	}
	s.figure("no GPU, from creation", milliseconds(floor))
	s.figure("migslice, from creation", milliseconds(ours))
	s.figure("a waiter, from when its holder succeeds", milliseconds(handover))
	s.judge("migslice / no GPU", float64(ours)/float64(floor), target{most: 1.15})
	s.judge("the waiter / no GPU", float64(handover)/float64(floor), target{most: 1.15})
	return nil
}

// startTimes starts pods without and with a slice by turns, each after the last has ended.
// A kubelet looks at its containers once a second, so the pauses sweep that period.
func (d driver) startTimes(ctx context.Context, milestone pods.Milestone, samples int) (floor, ours time.Duration, _ error) {
	var times [2][]time.Duration
	for sample := range samples {
		for i, w := range []workload{withoutGPU, withLimit} {
			pod := pods.New(fmt.Sprint(w.id, "-", sample), w.options...)
			pause := pace
			if milestone == pods.Running {
				pause += time.Duration(sample) * time.Second / time.Duration(samples)
			}
			time.Sleep(pause)
			took, err := d.launch(ctx, milestone, pod)
			if err == nil {
				_, err = d.remove(ctx, pod)
			}
			if err != nil {
				return 0, 0, err
			}
			times[i] = append(times[i], took)
		}
	}
	return median(times[0]), median(times[1]), nil
}

// handovers passes the last slot from pod to pod, and returns the median time from a
// holder's end to the next pod's milestone. All of them wait well before their turn.
func (d driver) handovers(ctx context.Context, prefix string, how ending, milestone pods.Milestone, samples int) (time.Duration, error) {
	first := pods.New(prefix+"-first", pods.Slices(profile, 1))
	if _, err := d.launch(ctx, pods.Running, first); err != nil {
		return 0, err
	}
	chain := batch(prefix, samples+1, pods.Slices(profile, 1), pods.Script(how.script))
	for _, pod := range chain {
		if err := d.create(ctx, pod); err != nil {
			return 0, err
		}
	}
	if _, err := d.timeline.Await(ctx, pods.Waiting, names(chain)...); err != nil {
		return 0, err
	}
	if _, err := d.remove(ctx, first); err != nil {
		return 0, err
	}

	var times []time.Duration
	for i, holder := range chain {
		if how.deleted {
			time.Sleep(pace)
			if _, err := d.remove(ctx, holder); err != nil {
				return 0, err
			}
		}
		ended, err := d.timeline.Await(ctx, pods.Ended, holder.Name)
		if err != nil {
			return 0, err
		}
		if i < samples {
			reached, err := d.timeline.Await(ctx, milestone, chain[i+1].Name)
			if err != nil {
				return 0, err
			}
			times = append(times, reached.Sub(ended))
		}
	}
	return median(times), nil
}
