package allocator

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
)

// At each change of any claim, kube-scheduler looks for the claims of the gated pods that
// lack one, and passes over the others. So in a backlog, waiters get their claims early.
const (
	// backlog is how many waiters the scheduler can look at without delay.
	backlog = 100
	// earlyClaimDelay spares a pod that is placed at once a write of its own.
	earlyClaimDelay = 100 * time.Millisecond
)

const claimCountQuota corev1.ResourceName = "count/resourceclaims." + resourceapi.GroupName

// planEarlyClaims is for a pod that has just begun to wait.
func (s *state) planEarlyClaims(p *pod) {
	if len(s.earlyClaims(p)) > 0 {
		s.agenda.routine(p.UID, earlyClaimDelay)
	}
}

// earlyClaims returns those that are to be made while the pod still waits.
func (s *state) earlyClaims(p *pod) (claims []neededClaim) {
	if p.line == nil || s.waiterCount <= backlog || s.countsClaims(p.Namespace) {
		return nil
	}
	for _, needed := range p.demand.claims {
		if needed.madeByUs() && s.claimOf(p, needed) == nil {
			claims = append(claims, needed)
		}
	}
	return claims
}

// countsClaims reports whether a waiter's claim could use up a quota that another pod needs.
func (s *state) countsClaims(namespace string) bool {
	for _, q := range s.namespaceNamed(namespace).quotas {
		for name := range q.Spec.Hard {
			if name == claimCountQuota || isClassQuota(name) {
				return true
			}
		}
	}
	return false
}

// createEarly ignores a refusal, which the pod is told of if it still stands at its turn.
func (w writer) createEarly(ctx context.Context, pod *corev1.Pod, claims []neededClaim) error {
	for _, needed := range claims {
		_, err := w.getOrCreateClaim(ctx, pod, needed)
		if _, refused := errors.AsType[refusedError](markRefusal(err)); err != nil && !refused {
			return err
		}
	}
	return nil
}
