package allocator

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/geometry"
)

// pod is a pod that has not ended. One that needs slices goes from queued, when
// ours is its last gate, to placed, and back again after a setback.
type pod struct {
	*corev1.Pod
	requests  amounts
	chargedTo string

	claims []api.PodClaim
	wants  []firstfit.Want
	// arrival orders the pods that were created within the same second.
	arrival uint64

	queued bool
	// verdict is the outcome of the pod's last look at all nodes. It is nil
	// when the pod has changed since.
	verdict *verdict
	// obstacle is why the pod waits, for its owner to read.
	obstacle obstacle

	placement *placement
	// takingBack means that the pod's claims must be cleared before it goes on.
	takingBack bool
	setbacks   setbacks
}

// obstacle is the reason and message of a false condition.
type obstacle struct {
	reason, message string
}

func newPod(object *corev1.Pod, arrival uint64) *pod {
	p := &pod{Pod: object, claims: api.PodClaims(object), arrival: arrival}
	for _, claim := range p.claims {
		i := slices.IndexFunc(p.wants, func(want firstfit.Want) bool { return want.Profile == claim.Profile })
		if i < 0 {
			i, p.wants = len(p.wants), append(p.wants, firstfit.Want{Profile: claim.Profile})
		}
		p.wants[i].Count += claim.Count
	}
	return p
}

// ready reports whether it is our turn: every other gate is gone, which is how
// Kueue admits a pod, and the claims that others create have been named.
func (p *pod) ready() bool {
	return len(api.OtherGates(p.Pod)) == 0 &&
		!slices.ContainsFunc(p.claims, func(claim api.PodClaim) bool { return claimName(p.Pod, claim) == "" })
}

// claimName is empty until kube-controller-manager has made a template's claim.
func claimName(object *corev1.Pod, claim api.PodClaim) string {
	name, _, err := resourceclaim.Name(object, &claim.PodResourceClaim)
	if err != nil || name == nil {
		return ""
	}
	return *name
}

// compareTurns orders waiters by priority and then by age.
func compareTurns(a, b *pod) int {
	return cmp.Or(
		cmp.Compare(corev1helpers.PodPriority(b.Pod), corev1helpers.PodPriority(a.Pod)),
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(a.arrival, b.arrival),
	)
}

// shareOut deals the slices of a pod to its claims.
func shareOut(claims []api.PodClaim, all []geometry.Slice) [][]geometry.Slice {
	byProfile := map[geometry.Profile][]geometry.Slice{}
	for _, slice := range all {
		byProfile[slice.Profile] = append(byProfile[slice.Profile], slice)
	}
	shares := make([][]geometry.Slice, len(claims))
	for i, claim := range claims {
		left := byProfile[claim.Profile]
		shares[i], byProfile[claim.Profile] = left[:claim.Count], left[claim.Count:]
	}
	return shares
}
