package allocator

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
)

// maxCauses bounds the causes that a message lists.
const maxCauses = 5

// explain words a verdict. A message holds no count that changes as other pods
// come and go, since each change of it costs a write.
func (s *state) explain(p *pod, outcome *verdict, offered func() []geometry.Profile) obstacle {
	o := s.orderOf(p)
	sorted := sets.List(outcome.causes)
	causes := strings.Join(sorted[:min(len(sorted), maxCauses)], ", ")

	switch outcome.stage {
	case lacksProfiles:
		for _, want := range o.wants {
			if o.plain && !slices.Contains(offered(), want.Profile) {
				return obstacle{api.ReasonProfileNotOffered, api.NotOfferedMessage(want.Profile, offered())}
			}
		}
		return obstacle{api.ReasonProfileNotOffered, fmt.Sprintf("no single node offers %s", o)}
	case notAllowed:
		return obstacle{api.ReasonNodeConstraints, fmt.Sprintf("the nodes that offer %s are ruled out by: %s", o, causes)}
	case lacksSlices:
		return obstacle{api.ReasonNoCapacity, fmt.Sprintf("no eligible node has room for %s", o)}
	case overQuota:
		return obstacle{api.ReasonOverQuota, sorted[0]}
	case lacksResources:
		return obstacle{api.ReasonNoCapacity, fmt.Sprintf("the nodes with room for %s have too little: %s", o, causes)}
	case badNeighbours:
		return obstacle{api.ReasonNodeConstraints, fmt.Sprintf("the nodes with room for %s are ruled out by: %s", o, causes)}
	case setBack:
		return p.setbacks.last
	case unservable:
		return obstacle{api.ReasonClaimRefused, causes}
	default:
		// A deferral passes too soon to be worth a write.
		return p.obstacle
	}
}

// String names the profiles where they are fixed, and otherwise the claims.
func (o order) String() string {
	var parts []string
	if o.plain && o.needsSlices() {
		for _, want := range o.wants {
			parts = append(parts, fmt.Sprintf("%d x %s", want.Count, want.Profile.Dotted()))
		}
	} else {
		for _, claim := range o.claims {
			parts = append(parts, "the slices of ResourceClaim "+claim.name)
		}
	}
	return strings.Join(parts, " and ")
}

func (s *state) offeredProfiles() []geometry.Profile {
	offered := sets.New[geometry.Profile]()
	for _, n := range s.candidates {
		for profile := range n.profiles {
			offered.Insert(profile)
		}
	}
	return offered.UnsortedList()
}
