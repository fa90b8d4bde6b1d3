package allocator

import (
	"slices"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/migslice/migslice/pkg/api"
)

// standIn has the model of a pod hold room as the pod would.
func (s *state) standIn(model *pod, nodeName string, shares [][]api.AllocatedDevice) {
	s.pods[model.UID] = model
	s.place(model, nodeName, shares)
}

func (s *state) standDown(model *pod) {
	s.removePod(model.Pod)
	model.placement = nil
}

// without runs look as if some pods were gone, and leaves no trace of that.
func (s *state) without(pods []*pod, look func()) {
	saved := s.changes
	s.changes = noChanges()
	for _, p := range pods {
		delete(s.pods, p.UID)
		s.discharge(p)
		s.release(p.UID)
		s.updateHolder(p)
		s.updateHolds(p)
	}
	// kube-controller-manager would release the claims that only they have reserved.
	stays := func(consumer resourceapi.ResourceClaimConsumerReference) bool {
		return !slices.ContainsFunc(pods, func(p *pod) bool { return p.UID == consumer.UID })
	}
	for _, p := range pods {
		for _, key := range p.claimKeys {
			if claim := s.claims[key]; claim != nil && len(claim.Status.ReservedFor) > 0 && !slices.ContainsFunc(claim.Status.ReservedFor, stays) {
				s.release(claim.UID)
			}
		}
	}
	look()
	for _, p := range pods {
		s.pods[p.UID] = p
		s.charge(p)
		s.hold(p)
		s.updateHolder(p)
		s.updateHolds(p)
	}
	s.changes = saved
}
