package allocator

import (
	"context"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/inventory"
)

const byClass = "class"

// classKeeper gives each profile on offer a DeviceClass. A class outlives the
// last GPU with its profile, since that GPU may only be restarting.
type classKeeper struct {
	client client.Client
}

func keepClasses(ctx context.Context, mgr manager.Manager) error {
	if err := mgr.GetFieldIndexer().IndexField(ctx, &resourceapi.ResourceSlice{}, byClass, classesOf); err != nil {
		return err
	}
	return builder.ControllerManagedBy(mgr).
		For(&resourceapi.DeviceClass{}).
		Watches(&resourceapi.ResourceSlice{}, handler.EnqueueRequestsFromMapFunc(requestsFor(classesOf))).
		Complete(classKeeper{mgr.GetClient()})
}

func classesOf(slice client.Object) []string {
	names := []string{api.AnyProfileClass}
	for _, profile := range inventory.Profiles(slice.(*resourceapi.ResourceSlice)) {
		names = append(names, api.ClassName(profile))
	}
	return names
}

func (k classKeeper) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var offering resourceapi.ResourceSliceList
	err := k.client.List(ctx, &offering, client.MatchingFields{byClass: request.Name}, client.Limit(1), client.UnsafeDisableDeepCopy)
	if err != nil || len(offering.Items) == 0 {
		return reconcile.Result{}, err
	}
	class := &resourceapi.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: request.Name}}
	_, err = controllerutil.CreateOrUpdate(ctx, k.client, class, func() error {
		metav1.SetMetaDataLabel(&class.ObjectMeta, api.ManagedLabel, "true")
		class.Spec = inventory.ClassSpec(request.Name)
		return nil
	})
	// A class that the cache has yet to show brings us here again.
	return reconcile.Result{}, client.IgnoreAlreadyExists(err)
}
