// bench measures migslice on development clusters.
package main

import (
	"context"
	"errors"
	"flag"
	"os"

	"github.com/migslice/migslice/test/bench"
	"github.com/migslice/migslice/test/devcluster"
)

func main() {
	nodes := flag.Int("nodes", 100, "nodes, of 8 GPUs each, for the throughput")
	batch := flag.Int("pods", 500, "pods in each batch")
	rounds := flag.Int("rounds", 3, "batches of each kind")
	samples := flag.Int("samples", 40, "handovers of each kind")
	flag.Parse()

	devcluster.Main(func(ctx context.Context, checkout string) error {
		if min(*batch, *rounds, *samples) < 1 {
			return errors.New("--pods, --rounds and --samples must be at least 1")
		}
		large, err := devcluster.EqualNodes(*nodes, "A100-40GB:8")
		if err != nil {
			return err
		}
		options := devcluster.Options{Checkout: checkout, Progress: devcluster.Announce, Nodes: large}
		if err := devcluster.With(ctx, options, func(ctx context.Context, cluster *devcluster.Cluster) error {
			return bench.Throughput(ctx, cluster.Clientset, os.Stdout, *batch, *rounds)
		}); err != nil {
			return err
		}
		options.Nodes = []string{bench.HandoverGPUs}
		return devcluster.With(ctx, options, func(ctx context.Context, cluster *devcluster.Cluster) error {
			return bench.Handover(ctx, cluster.Clientset, os.Stdout, *samples)
		})
	})
}
