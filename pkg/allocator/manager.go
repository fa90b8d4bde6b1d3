package allocator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/migslice/migslice/pkg/api"
)

// A standby looks at the lease every 1 to 2.2 retry periods. So it takes over
// within 2 s of a graceful stop, and within 16 s of a crash.
const (
	leaseDuration = 12 * time.Second
	renewDeadline = 9 * time.Second
	retryPeriod   = 700 * time.Millisecond
)

// Config says how the allocator runs.
type Config struct {
	// Namespace holds the leader's Lease and the plugins' pods.
	Namespace string
	// MetricsAddress serves /metrics, unless it is empty.
	MetricsAddress string
	// ProbeAddress serves /healthz, unless it is empty.
	ProbeAddress string
	Options
}

// Run waits to be elected, and then allocates until ctx ends. It returns an error
// if it loses the lease, and the process must then exit.
func Run(ctx context.Context, restConfig *rest.Config, config Config) error {
	if err := config.validate(); err != nil {
		return err
	}
	scheme, err := newScheme()
	if err != nil {
		return err
	}
	lease, err := newLease(restConfig, config.Namespace)
	if err != nil {
		return fmt.Errorf("set up the election: %w", err)
	}
	restConfig = rest.CopyConfig(restConfig)
	restConfig.Wrap(lease.fence)
	mgr, err := manager.New(restConfig, manager.Options{
		Scheme:                              scheme,
		Cache:                               cacheOptions(),
		LeaderElection:                      true,
		LeaderElectionID:                    api.AllocatorName,
		LeaderElectionResourceLockInterface: lease,
		LeaseDuration:                       new(leaseDuration),
		RenewDeadline:                       new(renewDeadline),
		RetryPeriod:                         new(retryPeriod),
		LeaderElectionReleaseOnCancel:       true,
		HealthProbeBindAddress:              config.ProbeAddress,
		Metrics:                             metricsserver.Options{BindAddress: cmp.Or(config.MetricsAddress, "0")},
	})
	if err != nil {
		return fmt.Errorf("create the manager: %w", err)
	}
	if err := mgr.AddHealthzCheck("ping", healthz.Ping); err != nil {
		return err
	}
	clientset, err := kubernetes.NewForConfigAndClient(restConfig, mgr.GetHTTPClient())
	if err != nil {
		return fmt.Errorf("create the client: %w", err)
	}

	// No informer starts before the election, so the leader's view is never older
	// than its predecessor's last write.
	lead := manager.RunnableFunc(func(ctx context.Context) error {
		if err := keepClasses(ctx, mgr); err != nil {
			return fmt.Errorf("keep the DeviceClasses: %w", err)
		}
		if err := keepTemplates(ctx, mgr); err != nil {
			return fmt.Errorf("keep the ResourceClaimTemplates: %w", err)
		}
		return allocate(ctx, mgr.GetCache(), writer{clientset, mgr.GetClient()}, mgr.GetEventRecorder(api.AllocatorName), config)
	})
	if err := mgr.Add(lead); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func newScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	return scheme, errors.Join(clientgoscheme.AddToScheme(scheme), kueueapi.AddToScheme(scheme))
}

// requestsFor turns a function that indexes objects by the names of others into
// one that asks to reconcile those.
func requestsFor(names client.IndexerFunc) func(context.Context, client.Object) []reconcile.Request {
	return func(_ context.Context, object client.Object) []reconcile.Request {
		var requests []reconcile.Request
		for _, name := range names(object) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}})
		}
		return requests
	}
}
