// The webhook rewrites the MIG limits of pods into ResourceClaims.
package main

import (
	"context"
	"flag"

	"k8s.io/client-go/rest"

	"github.com/migslice/migslice/pkg/program"
	"github.com/migslice/migslice/pkg/webhook"
)

func main() {
	var config webhook.Config
	flag.StringVar(&config.Host, "host", "", "address to listen on; all by default")
	flag.IntVar(&config.Port, "port", 9443, "port to listen on")
	flag.StringVar(&config.ProbeAddress, "probe-address", "", "address on which to serve /healthz and /readyz")
	flag.StringVar(&config.MetricsAddress, "metrics-address", "", "address on which to serve /metrics")
	flag.StringVar(&config.Namespace, "namespace", "migslice-system", "namespace of the Secret "+webhook.SecretName)
	flag.BoolVar(&config.IssueCertificate, "issue-certificate", true, "issue and renew the certificate in that Secret")
	flag.BoolVar(&config.OptIn, "opt-in", false, "convert only pods that, or whose namespace, are labelled migslice.dev/convert=true")
	program.Main(func(ctx context.Context, restConfig *rest.Config) error {
		return webhook.Run(ctx, restConfig, config)
	})
}
