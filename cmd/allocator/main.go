// The allocator places the claims of MIG pods on GPUs.
package main

import (
	"context"
	"flag"

	"k8s.io/client-go/rest"

	"github.com/migslice/migslice/pkg/allocator"
	"github.com/migslice/migslice/pkg/program"
)

func main() {
	config := allocator.Config{Options: allocator.DefaultOptions()}
	flag.StringVar(&config.Namespace, "namespace", "migslice-system", "namespace of the leader's Lease")
	flag.StringVar(&config.ProbeAddress, "probe-address", "", "address on which to serve /healthz")
	flag.StringVar(&config.MetricsAddress, "metrics-address", "", "address on which to serve /metrics")
	flag.TextVar(&config.Placement, "placement", config.Placement, "order in which free places are tried: packed or lowest")
	flag.DurationVar(&config.DrainAfter, "drain-after", config.DrainAfter, "least wait before later pods are kept off a place for a pod that they overtake")
	flag.IntVar(&config.MaxMoves, "max-moves", config.MaxMoves, "most pods to move within --move-window; 0 turns defragmentation off")
	flag.DurationVar(&config.MoveWindow, "move-window", config.MoveWindow, "period that --max-moves counts over")
	// The heap is nearly all cached objects, and by default it would take twice their room.
	program.CollectGarbageAt(30)
	program.Main(func(ctx context.Context, restConfig *rest.Config) error {
		return allocator.Run(ctx, restConfig, config)
	})
}
