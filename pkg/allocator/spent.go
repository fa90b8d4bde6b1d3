package allocator

import (
	"context"
	"fmt"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/migslice/migslice/pkg/api"
)

// releasePatience is how long a spent claim is left to kube-controller-manager. That deletes
// at most seven a second by default, and makes no claim from a template until it has caught up.
const releasePatience = 2 * time.Second

// spendClaims is for a pod that we have seen end. A pod that is merely unknown may be one
// that we have yet to see.
func (s *state) spendClaims(p *pod) {
	for _, key := range p.claimKeys {
		if claim := s.claims[key]; claim != nil && owningPod(claim) == p.UID && claim.Labels[api.ManagedLabel] == "true" {
			s.spent[claim.UID] = key
			s.agenda.routine(claim.UID, releasePatience)
		}
	}
}

// spentClaim returns nil unless the claim stands for a limit of a pod that has ended.
func (s *state) spentClaim(uid types.UID) *resourceapi.ResourceClaim {
	if claim := s.claims[s.spent[uid]]; claim != nil && claim.UID == uid {
		return claim
	}
	delete(s.spent, uid)
	return nil
}

// visitSpent is visit for a spent claim.
func (a *allocator) visitSpent(ctx context.Context, uid types.UID) error {
	var claim *resourceapi.ResourceClaim
	a.update(func(s *state) { claim = s.spentClaim(uid).DeepCopy() })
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
	if controllerutil.RemoveFinalizer(claim, resourceapi.Finalizer) {
		if _, err := claims.Update(ctx, claim, metav1.UpdateOptions{}); err != nil || claim.DeletionTimestamp != nil {
			return err
		}
	}
	return claims.Delete(ctx, claim.Name, *metav1.NewPreconditionDeleteOptions(string(claim.UID)))
}
