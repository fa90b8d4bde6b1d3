package webhook

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// The paths that the chart names.
const (
	mutatePodsPath = "/mutate-pods"
	readyPath      = "/readyz"
)

// Run serves the webhook until ctx ends. It starts to listen once it knows which
// profiles are on offer.
func Run(ctx context.Context, client kubernetes.Interface, options webhook.Options) error {
	offers, err := newOffers(client)
	if err != nil {
		return fmt.Errorf("watch the ResourceSlices: %w", err)
	}
	server := webhook.NewServer(options)
	server.Register(mutatePodsPath, &webhook.Admission{Handler: &podHandler{templates: client.ResourceV1(), offered: offers.profiles}})
	server.Register(readyPath, healthz.CheckHandler{Checker: healthz.Ping})

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		offers.informer.RunWithContext(ctx)
		return nil
	})
	group.Go(func() error {
		select {
		case <-offers.informer.HasSyncedChecker().Done():
			return server.Start(ctx)
		case <-ctx.Done():
			return nil
		}
	})
	return group.Wait()
}
