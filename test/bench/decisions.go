package bench

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"

	"golang.org/x/tools/benchmark/parse"
)

// decisions runs the allocator's Go benchmarks, which need its internals and no cluster.
func (s Suite) decisions(ctx context.Context) error {
	s.heading("Microseconds of the allocator's own work")
	command := exec.CommandContext(ctx, "go", "test", "-run=^$", "-bench=^Benchmark(Decision|UpstreamDecision|SlotFrees)$", "-count=3", "-cpu=1", "./pkg/allocator")
	command.Dir = s.Checkout
	output, err := command.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	results, err := parse.ParseSet(bytes.NewReader(output))
	if err != nil {
		return err
	}
	took := func(name, benchmark string) float64 {
		var samples []float64
		for _, result := range results["Benchmark"+benchmark] {
			samples = append(samples, result.NsPerOp/1000)
		}
		s.figure(name, median(samples))
		return median(samples)
	}
	small, large := took("one decision at 500 nodes, 90% full", "Decision/500_nodes"), took("at 5,000 nodes", "Decision/5000_nodes")
	upstream := took("at 5,000 nodes, upstream's structured allocator", "UpstreamDecision")
	few, many := took("a slot frees with 100 waiting", "SlotFrees/100_waiters"), took("with 10,000 waiting", "SlotFrees/10000_waiters")
	s.judge("upstream / migslice", upstream/large, target{least: 100})
	s.judge("5,000 nodes / 500", large/small, target{most: 2})
	s.judge("10,000 waiting / 100", many/few, target{most: 2})
	return nil
}
