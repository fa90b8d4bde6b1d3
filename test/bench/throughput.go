package bench

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

// settle lets the rate limiters regain their bursts, and the last batch's work end.
const settle = 3 * time.Second

// rate is one figure of a throughput case.
type rate struct {
	name string
	workload
	perSecond float64
	// cpu says where the time of the last round went.
	cpu string
}

// bindRates measures workloads by turns on one cluster. Their pods stay.
func (s Suite) bindRates(ctx context.Context, options devcluster.Options, size int, rates ...*rate) error {
	return s.on(ctx, s.Nodes, options, func(ctx context.Context, d driver) error {
		if options.Kueue {
			if err := d.apply(ctx, queue("")); err != nil {
				return err
			}
		}
		samples := make([][]float64, len(rates))
		for round := range s.Rounds {
			for i, r := range rates {
				all, err := r.batch(ctx, d, round, size)
				if err != nil {
					return err
				}
				took, cpu, err := d.bind(ctx, all)
				if err != nil {
					return err
				}
				r.cpu = cpu
				samples[i] = append(samples[i], float64(size)/took.Seconds())
			}
		}
		for i, r := range rates {
			r.perSecond = median(samples[i])
			if s.figure(r.name, r.perSecond); options.LiftRateLimits {
				fmt.Fprintf(s.Out, "      CPU ms per pod:%s\n", r.cpu)
			}
		}
		return nil
	})
}

// bind times a batch to its last binding, and lists each program's CPU time per pod until all run.
func (d driver) bind(ctx context.Context, all []*corev1.Pod) (took time.Duration, cpu string, _ error) {
	time.Sleep(settle)
	before, beforeErr := d.cluster.Usage()
	took, err := d.launchAndSettle(ctx, all)
	after, afterErr := d.cluster.Usage()
	for _, program := range slices.Sorted(maps.Keys(after)) {
		cpu += fmt.Sprintf(" %s %.1f", strings.TrimPrefix(program, "kube-"), milliseconds(after[program].CPU-before[program].CPU)/float64(len(all)))
	}
	return took, cpu, errors.Join(beforeErr, err, afterErr)
}

// stockRates gives each workload a cluster of its own, as stock DRA slows down with
// each device that is allocated.
func (s Suite) stockRates(ctx context.Context, options devcluster.Options, size int, rates ...*rate) error {
	options.Stock, s.Rounds = true, 1
	for _, r := range rates {
		if err := s.bindRates(ctx, options, size, r); err != nil {
			return err
		}
	}
	return nil
}

// limitRates are those of the ways to serve a pod with a MIG limit, in pods per second.
type limitRates struct {
	floor, ours float64
	// idle is ours with a driver that does no work, as stock DRA has.
	idle float64
	// stock is the faster of its two ways.
	stock float64
}

// measureLimits runs the further workloads on the cluster that has migslice and its plugins.
func (s Suite) measureLimits(ctx context.Context, options devcluster.Options, size int, more ...*rate) (limitRates, error) {
	plain, limit := &rate{name: "no GPU", workload: withoutGPU}, &rate{name: "migslice", workload: withLimit}
	if err := s.bindRates(ctx, options, size, append([]*rate{plain, limit}, more...)...); err != nil {
		return limitRates{}, err
	}
	idle := &rate{name: "migslice, with a driver that does no work", workload: withLimit}
	withoutPlugins := options
	withoutPlugins.NoPlugins = true
	if err := s.bindRates(ctx, withoutPlugins, size, idle); err != nil {
		return limitRates{}, err
	}
	template, extended := &rate{name: "stock, template", workload: withTemplate}, &rate{name: "stock, extended resource", workload: withLimit}
	if err := s.stockRates(ctx, options, size, template, extended); err != nil {
		return limitRates{}, err
	}
	return limitRates{floor: plain.perSecond, ours: limit.perSecond, idle: idle.perSecond, stock: max(template.perSecond, extended.perSecond)}, nil
}

// judgeOver sets our rates against a reference.
func (s Suite) judgeOver(rates limitRates, name string, reference float64, want target) {
	s.judge("migslice / "+name, rates.ours/reference, want)
	s.judge("    with a driver that does no work", rates.idle/reference, want)
}

func (s Suite) burst(ctx context.Context) error {
	s.heading("Pods bound per second: %d pods, %d nodes, default rate limits", s.Pods, s.Nodes)
	claims, stockClaims := &rate{name: "migslice, users' claims", workload: withClaim}, &rate{name: "stock, users' claims", workload: withClaim}
	rates, err := s.measureLimits(ctx, devcluster.Options{}, s.Pods, claims)
	if err != nil {
		return err
	}
	if err := s.stockRates(ctx, devcluster.Options{}, s.Pods, stockClaims); err != nil {
		return err
	}
	s.judgeOver(rates, "no GPU", rates.floor, target{least: 0.9})
	s.judgeOver(rates, "the faster stock", rates.stock, target{least: 5})
	s.judge("users' claims: migslice / stock", claims.perSecond/stockClaims.perSecond, target{least: 1})
	return nil
}

func (s Suite) lifted(ctx context.Context) error {
	size := 4 * s.Pods
	s.heading("Pods bound per second: %d pods, %d nodes, rate limits lifted", size, s.Nodes)
	// A second round would not fit.
	s.Rounds = 1
	rates, err := s.measureLimits(ctx, devcluster.Options{LiftRateLimits: true}, size)
	if err != nil {
		return err
	}
	s.judgeOver(rates, "the faster stock", rates.stock, target{least: 3})
	return nil
}

func (s Suite) kueue(ctx context.Context) error {
	s.heading("Pods bound per second: %d plain pods under Kueue, %d nodes, default rate limits", s.Pods, s.Nodes)
	queued, options := pods.Label(queueLabel, "bench"), devcluster.Options{Kueue: true}
	ours, stock := &rate{name: "migslice", workload: withLimit.with(queued)}, &rate{name: "stock, template", workload: withTemplate.with(queued)}
	s.Rounds = 1
	if err := s.bindRates(ctx, options, s.Pods, ours); err != nil {
		return err
	}
	if err := s.stockRates(ctx, options, s.Pods, stock); err != nil {
		return err
	}
	s.judge("migslice / stock", ours.perSecond/stock.perSecond, target{least: 1})
	return nil
}
