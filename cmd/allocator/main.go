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
	var config allocator.Config
	flag.StringVar(&config.Namespace, "namespace", "migslice-system", "namespace of the leader's Lease")
	flag.StringVar(&config.ProbeAddress, "probe-address", "", "address on which to serve /healthz")
	flag.StringVar(&config.MetricsAddress, "metrics-address", "", "address on which to serve /metrics")
	program.Main(func(ctx context.Context, restConfig *rest.Config) error {
		return allocator.Run(ctx, restConfig, config)
	})
}
