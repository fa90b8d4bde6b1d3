package webhook

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// The paths that the chart names.
const (
	mutatePodsPath     = "/mutate-pods"
	gatePodsPath       = "/gate-pods"
	validateClaimsPath = "/validate-claims"
)

// Config says how the webhook runs.
type Config struct {
	Host string
	Port int
	// ProbeAddress serves /healthz and /readyz, unless it is empty.
	ProbeAddress string
	// MetricsAddress serves /metrics, unless it is empty.
	MetricsAddress string
	// Namespace has the Secret with the certificate.
	Namespace string
	// IssueCertificate is false where someone else fills that Secret.
	IssueCertificate bool
	// OptIn converts a pod only if it or its namespace has the label for it.
	OptIn bool
}

// Run serves the webhook until ctx ends.
func Run(ctx context.Context, restConfig *rest.Config, config Config) error {
	client, err := kubernetes.NewForConfig(restConfig)
	if err != nil {
		return fmt.Errorf("create the client: %w", err)
	}
	cluster, err := watchCluster(client)
	if err != nil {
		return fmt.Errorf("watch the cluster: %w", err)
	}
	certificate := watchCertificate(client, config.Namespace)
	informers := []cache.SharedIndexInformer{cluster.resourceSlices, cluster.nodes, cluster.namespaces, cluster.classes, certificate.informer}

	// No connection succeeds, and so no pod is judged, on a partial view.
	certificateOnceReady := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if slices.ContainsFunc(informers, func(informer cache.SharedIndexInformer) bool { return !informer.HasSynced() }) {
			return nil, errors.New("still reading the cluster")
		}
		return certificate.current()
	}
	mgr, err := manager.New(restConfig, manager.Options{
		HealthProbeBindAddress: config.ProbeAddress,
		Metrics:                metricsserver.Options{BindAddress: cmp.Or(config.MetricsAddress, "0")},
		WebhookServer: webhook.NewServer(webhook.Options{
			Host:    config.Host,
			Port:    config.Port,
			TLSOpts: []func(*tls.Config){func(c *tls.Config) { c.GetCertificate = certificateOnceReady }},
		}),
	})
	if err != nil {
		return fmt.Errorf("create the manager: %w", err)
	}
	mgr.GetWebhookServer().Register(mutatePodsPath, &webhook.Admission{
		Handler: &podHandler{templates: client.ResourceV1(), cluster: cluster, optIn: config.OptIn},
	})
	claims := claimHandlers{client: client.ResourceV1(), classes: cluster.class}
	mgr.GetWebhookServer().Register(gatePodsPath, &webhook.Admission{Handler: admission.HandlerFunc(claims.gatePod)})
	mgr.GetWebhookServer().Register(validateClaimsPath, &webhook.Admission{Handler: admission.HandlerFunc(claims.validate)})
	ready := func(*http.Request) error {
		_, err := certificateOnceReady(nil)
		return err
	}
	if err := errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("serving", ready)); err != nil {
		return err
	}
	if config.IssueCertificate {
		if err := issueCertificate(mgr, config.Namespace); err != nil {
			return fmt.Errorf("issue the certificate: %w", err)
		}
	}
	for _, informer := range informers {
		go informer.RunWithContext(ctx)
	}
	return mgr.Start(ctx)
}
