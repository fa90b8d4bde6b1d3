package allocator

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/claimspec"
	"github.com/migslice/migslice/pkg/geometry"
)

var (
	errMadeForAnother = errors.New("it was made for another pod")
	errBeingDeleted   = errors.New("it is being deleted")
)

// demand is the claims of a pod that are for our driver.
type demand struct {
	claims []neededClaim
}

// neededClaim is one of them.
type neededClaim struct {
	name string
	spec *claimspec.Spec
	// generated is set for a claim that stands for a limit, which may not exist yet.
	generated *api.PodClaim
	// uid is set for a claim that a user wrote.
	uid types.UID
}

// madeByUs reports whether the allocator creates the claim.
func (c neededClaim) madeByUs() bool {
	return c.generated != nil && !c.generated.FromTemplate()
}

// largest returns the largest profile that is asked for by name.
func (d *demand) largest() (largest geometry.Profile) {
	for _, claim := range d.claims {
		if claim.generated != nil && claim.generated.Profile.Compare(largest) > 0 {
			largest = claim.generated.Profile
		}
	}
	return largest
}

// resolve returns nil while some claim of the pod cannot be served or is yet to
// come, since the scheduler would not bind the pod either. The obstacle is empty if
// that should pass by itself or is not our business.
func (s *state) resolve(p *pod) (*demand, obstacle) {
	d := &demand{}
	for _, entry := range p.Spec.ResourceClaims {
		name, _, err := resourceclaim.Name(p.Pod, &entry)
		if err != nil {
			return nil, s.templateObstacle(p, entry)
		}
		if name == nil || slices.ContainsFunc(d.claims, func(other neededClaim) bool { return other.name == *name }) {
			continue
		}
		if i := slices.IndexFunc(p.generated, func(claim api.PodClaim) bool { return claim.Name == entry.Name }); i >= 0 {
			d.claims = append(d.claims, neededClaim{name: *name, spec: claimspec.Of(p.generated[i].Request), generated: &p.generated[i]})
			continue
		}
		claim := s.claims[types.NamespacedName{Namespace: p.Namespace, Name: *name}]
		if claim == nil {
			if entry.ResourceClaimName == nil || !api.Served(p.Pod) || p.Spec.NodeName != "" {
				return nil, obstacle{}
			}
			return nil, obstacle{api.ReasonClaimMissing, fmt.Sprintf("ResourceClaim %s does not exist", *name)}
		}
		spec, err := s.specOf(claim, p.Pod)
		if err != nil {
			return nil, obstacle{api.ReasonClaimRefused, fmt.Sprintf("ResourceClaim %s: %v", *name, err)}
		}
		if spec != nil {
			d.claims = append(d.claims, neededClaim{name: *name, spec: spec, uid: claim.UID})
		}
	}
	return d, obstacle{}
}

// specOf returns nil for a claim of another driver.
func (s *state) specOf(claim *resourceapi.ResourceClaim, pod *corev1.Pod) (*claimspec.Spec, error) {
	spec, errs := claimspec.Parse(claim.Spec, field.NewPath("spec"), s.class)
	if claim.Status.Allocation != nil {
		if len(devicesOf(claim)) == 0 {
			return nil, nil
		}
		// An allocation stands, whatever has become of its classes.
		if spec == nil || len(errs) > 0 {
			spec, errs = &claimspec.Spec{}, nil
		}
	}
	switch {
	case spec == nil:
		return nil, nil
	case len(errs) > 0:
		return nil, errs.ToAggregate()
	}
	return spec, checkUsable(claim, pod)
}

func checkUsable(claim *resourceapi.ResourceClaim, pod *corev1.Pod) error {
	if owner := owningPod(claim); owner != "" && owner != pod.UID {
		return errMadeForAnother
	}
	if claim.DeletionTimestamp != nil && !isHeldFor(claim, pod) {
		return errBeingDeleted
	}
	return nil
}
