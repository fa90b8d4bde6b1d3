package allocator

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/migslice/migslice/pkg/api"
)

const (
	byTemplate = "template"
	// templateGrace covers the time from the webhook's creating a template to its
	// pod's being stored.
	templateGrace = 10 * time.Second
)

// templateKeeper has each of our ResourceClaimTemplates exist, and ask for what
// its name says, for as long as an unfinished pod refers to it.
type templateKeeper struct {
	client client.Client
}

func keepTemplates(ctx context.Context, mgr manager.Manager) error {
	if err := mgr.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, byTemplate, templatesOf); err != nil {
		return err
	}
	return builder.ControllerManagedBy(mgr).
		For(&resourceapi.ResourceClaimTemplate{}).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(requestsFor(templatesOf))).
		Complete(templateKeeper{mgr.GetClient()})
}

func templatesOf(pod client.Object) []string {
	var names []string
	for _, claim := range api.PodClaims(pod.(*corev1.Pod)) {
		if claim.FromTemplate() {
			names = append(names, claim.TemplateName())
		}
	}
	return names
}

func (k templateKeeper) Reconcile(ctx context.Context, key reconcile.Request) (reconcile.Result, error) {
	request, ours := api.ParseTemplateName(key.Name)
	if !ours {
		return reconcile.Result{}, nil
	}
	var users corev1.PodList
	err := k.client.List(ctx, &users, client.InNamespace(key.Namespace), client.MatchingFields{byTemplate: key.Name}, client.Limit(1), client.UnsafeDisableDeepCopy)
	if err != nil {
		return reconcile.Result{}, err
	}
	used := len(users.Items) > 0

	template := &resourceapi.ResourceClaimTemplate{}
	err = k.client.Get(ctx, key.NamespacedName, template)
	if apierrors.IsNotFound(err) && used {
		return reconcile.Result{}, client.IgnoreAlreadyExists(k.client.Create(ctx, request.Template(key.Namespace)))
	}
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	// A template cannot be edited, so a wrong one is deleted and then made anew.
	if equality.Semantic.DeepEqual(template.Spec.Spec, request.ClaimSpec()) {
		if used {
			return reconcile.Result{}, nil
		}
		if left := templateGrace - time.Since(template.CreationTimestamp.Time); left > 0 {
			return reconcile.Result{RequeueAfter: left}, nil
		}
	}
	return reconcile.Result{}, client.IgnoreNotFound(k.client.Delete(ctx, template, client.Preconditions{UID: &template.UID}))
}
