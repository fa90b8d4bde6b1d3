package allocator

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourceapi "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/inventory"
)

func cacheOptions() cache.Options {
	return cache.Options{
		NewInformer:      newConsistentInformer,
		DefaultTransform: cache.TransformStripManagedFields(),
		SyncPeriod:       new(time.Duration(0)),
		ByObject: map[client.Object]cache.ByObject{
			&resourceapi.ResourceSlice{}: {Field: inventory.Selector, Transform: inventory.Compact},
			&corev1.Node{}:               {Transform: trim},
			// To us, a pod that has finished is as good as deleted.
			&corev1.Pod{}: {Transform: trim, Field: fields.AndSelectors(
				fields.OneTermNotEqualSelector("status.phase", string(corev1.PodSucceeded)),
				fields.OneTermNotEqualSelector("status.phase", string(corev1.PodFailed)),
			)},
		},
	}
}

// newConsistentInformer does not accept a stale first list, as informers do by
// default: a new leader must see every allocation that the last one wrote.
func newConsistentInformer(source toolscache.ListerWatcher, object runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	withContext := toolscache.ToListerWatcherWithContext(source)
	return toolscache.NewSharedIndexInformer(&toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			if options.ResourceVersion == "0" {
				options.ResourceVersion = ""
			}
			return withContext.ListWithContext(ctx, options)
		},
		WatchFuncWithContext: withContext.WatchWithContext,
	}, object, resync, indexers)
}

func (a *allocator) clusterFeeds() []feed {
	return []feed{
		feedOf(a, &corev1.Node{}, (*state).setNode, (*state).removeNode),
		feedOf(a, &resourceapi.ResourceSlice{}, (*state).setResourceSlice, (*state).removeResourceSlice),
		feedOf(a, &corev1.Pod{}, (*state).setPod, (*state).removePod),
		feedOf(a, &resourceapi.ResourceClaim{}, (*state).setClaim, (*state).removeClaim),
		feedOf(a, &resourceapi.DeviceClass{}, (*state).setClass, (*state).removeClass),
		feedOf(a, &corev1.Namespace{}, (*state).setNamespace, (*state).removeNamespace),
		feedOf(a, &corev1.ResourceQuota{}, (*state).setQuota, (*state).removeQuota),
		feedOf(a, &corev1.PersistentVolumeClaim{}, (*state).setVolumeClaim, (*state).removeVolumeClaim),
		feedOf(a, &corev1.PersistentVolume{}, (*state).setVolume, (*state).removeVolume),
		feedOf(a, &storagev1.StorageClass{}, (*state).setStorageClass, (*state).removeStorageClass),
		feedOf(a, &resourceapi.ResourceClaimTemplate{}, (*state).setTemplate, (*state).removeTemplate),
		feedOf(a, &policyv1.PodDisruptionBudget{}, (*state).setBudget, (*state).removeBudget),
	}
}

// connect returns once the state has been told of everything that exists.
func connect(ctx context.Context, informers cache.Informers, feeds ...feed) error {
	var synced []toolscache.DoneChecker
	for _, f := range feeds {
		informer, err := informers.GetInformer(ctx, f.kind, cache.BlockUntilSynced(false))
		if err != nil {
			return err
		}
		registration, err := informer.AddEventHandler(f.handler)
		if err != nil {
			return err
		}
		synced = append(synced, registration.HasSyncedChecker())
	}
	if !toolscache.WaitFor(ctx, "", synced...) {
		return context.Cause(ctx)
	}
	return nil
}

// feed carries the events of one kind of object into the state.
type feed struct {
	kind    client.Object
	handler toolscache.ResourceEventHandler
}

func feedOf[T client.Object](a *allocator, kind T, set, remove func(*state, T)) feed {
	return feed{kind, toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) {
			a.update(func(s *state) { set(s, object.(T)) })
		},
		UpdateFunc: func(old, object any) {
			a.update(func(s *state) {
				// After a gap in the watch, an object's successor looks like an update.
				if old.(T).GetUID() != object.(T).GetUID() {
					remove(s, old.(T))
				}
				set(s, object.(T))
			})
		},
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			a.update(func(s *state) { remove(s, object.(T)) })
		},
	}}
}
