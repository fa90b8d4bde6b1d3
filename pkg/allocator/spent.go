package allocator

import (
	"context"
	"fmt"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/migslice/migslice/pkg/api"
)

// releasePatience is how long a spent claim is left to kube-controller-manager. That deletes
// at most seven a second by default, and makes no claim from a template until it has caught up.
const releasePatience = 2 * time.Second

var managed = labels.SelectorFromValidatedSet(api.ManagedLabels())

// isSpent reports whether a claim stands for a limit of a pod that has ended. We add the
// finalizer only for a pod that we know, so this is not a pod that we have yet to see.
func (s *state) isSpent(claim *resourceapi.ResourceClaim) bool {
	owner := owningPod(claim)
	return owner != "" && s.pods[owner] == nil && managed.Matches(labels.Set(claim.Labels)) && controllerutil.ContainsFinalizer(claim, resourceapi.Finalizer)
}

// updateSpent runs when a claim changes or its pod ends.
func (s *state) updateSpent(claim *resourceapi.ResourceClaim) {
	if s.started && s.isSpent(claim) {
		s.spent[claim.UID] = claim
		s.agenda.routine(claim.UID, releasePatience)
	} else {
		delete(s.spent, claim.UID)
	}
}

// visitSpent is visit for a spent claim.
func (a *allocator) visitSpent(ctx context.Context, uid types.UID) error {
	var claim *resourceapi.ResourceClaim
	a.update(func(s *state) {
		if spent := s.spent[uid]; spent != nil && s.isSpent(spent) {
			claim = spent.DeepCopy()
		}
	})
	if claim == nil {
		return nil
	}
	if err := client.IgnoreNotFound(a.writer.deleteClaim(ctx, claim)); err != nil {
		return fmt.Errorf("delete ResourceClaim %s: %w", client.ObjectKeyFromObject(claim), err)
	}
	return nil
}

// deleteClaim leaves the rest to kube-controller-manager if it fails half way.
func (w writer) deleteClaim(ctx context.Context, claim *resourceapi.ResourceClaim) error {
	claims := w.client.ResourceV1().ResourceClaims(claim.Namespace)
	controllerutil.RemoveFinalizer(claim, resourceapi.Finalizer)
	if _, err := claims.Update(ctx, claim, metav1.UpdateOptions{}); err != nil || claim.DeletionTimestamp != nil {
		return err
	}
	return claims.Delete(ctx, claim.Name, *metav1.NewPreconditionDeleteOptions(string(claim.UID)))
}
