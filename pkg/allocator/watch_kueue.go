package allocator

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

const (
	// kueueDiscoveryInterval is far below the time that Kueue takes to start.
	kueueDiscoveryInterval = time.Second
	// kueuePatience is how long an unreadable Kueue API may hold up all other pods.
	kueuePatience = 10 * time.Second
)

// watchKueue starts to watch Kueue's objects once their API is there. It calls
// settled when the state knows them, or knows that there are none.
func (a *allocator) watchKueue(ctx context.Context, informers cache.Informers, settled func()) error {
	defer settled()
	err := wait.PollUntilContextCancel(ctx, kueueDiscoveryInterval, true, func(context.Context) (bool, error) {
		served, err := a.writer.client.Discovery().ServerResourcesForGroupVersion(kueueapi.GroupVersion.String())
		if apierrors.IsNotFound(err) {
			settled()
		}
		lacks := func(name string) bool {
			return !slices.ContainsFunc(served.APIResources, func(resource metav1.APIResource) bool { return resource.Name == name })
		}
		return err == nil && !slices.ContainsFunc([]string{"workloads", "resourceflavors", "admissionchecks"}, lacks), nil
	})
	if err != nil {
		return err
	}
	a.update(func(s *state) { s.queues.installed = true })
	return connect(ctx, informers, a.kueueFeeds()...)
}

func (a *allocator) kueueFeeds() []feed {
	return []feed{
		feedOf(a, &kueueapi.ResourceFlavor{}, (*state).setFlavor, (*state).removeFlavor),
		feedOf(a, &kueueapi.AdmissionCheck{}, (*state).setCheck, (*state).removeCheck),
		feedOf(a, &kueueapi.Workload{}, (*state).setWorkload, (*state).removeWorkload),
	}
}
