// The webhook rewrites the MIG limits of pods into ResourceClaims.
package main

import (
	"context"
	"flag"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	server "sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/migslice/migslice/pkg/program"
	"github.com/migslice/migslice/pkg/webhook"
)

func main() {
	var options server.Options
	flag.StringVar(&options.Host, "host", "", "address to listen on; all by default")
	flag.IntVar(&options.Port, "port", 9443, "port to listen on")
	flag.StringVar(&options.CertDir, "cert-dir", "/etc/migslice/tls", "directory with tls.crt and tls.key")
	program.Main(func(ctx context.Context, restConfig *rest.Config) error {
		client, err := kubernetes.NewForConfig(restConfig)
		if err != nil {
			return err
		}
		return webhook.Run(ctx, client, options)
	})
}
