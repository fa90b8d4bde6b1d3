package allocator

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/nodefit"
	"github.com/migslice/migslice/pkg/screen"
)

// explain words a verdict.
func (s *state) explain(p *pod, outcome *verdict) obstacle {
	o := s.orderOf(p)
	causes := slices.Sorted(maps.Keys(outcome.causes))
	var counted []string
	for _, cause := range causes {
		counted = append(counted, fmt.Sprintf("%s on %d node(s)", cause, outcome.causes[cause]))
	}

	switch outcome.stage {
	case lacksProfiles:
		offered := s.offeredProfiles()
		for _, want := range o.wants {
			if o.plain && !slices.Contains(offered, want.Profile) {
				return obstacle{api.ReasonProfileNotOffered, api.NotOfferedMessage(want.Profile, offered)}
			}
		}
		return obstacle{api.ReasonProfileNotOffered, fmt.Sprintf("no single node offers %s", o)}
	case notAllowed:
		message := fmt.Sprintf("the nodes that offer %s are ruled out by: %s", o, screen.Some(counted))
		if outcome.causes[nodefit.NotSelected] > 0 {
			message += selectorHint(p.rules.SelectorKeys())
		}
		return obstacle{api.ReasonNodeConstraints, message}
	case lacksSlices:
		return obstacle{api.ReasonNoCapacity, fmt.Sprintf("no eligible node has room for %s", o)}
	case overQuota:
		return obstacle{api.ReasonOverQuota, causes[0]}
	case lacksResources:
		return obstacle{api.ReasonNoCapacity, fmt.Sprintf("the nodes with room for %s have too little: %s", o, screen.Some(causes))}
	case badNeighbours:
		return obstacle{api.ReasonNodeConstraints, fmt.Sprintf("the nodes with room for %s are ruled out by: %s", o, screen.Some(counted))}
	case setBack:
		return p.setbacks.last
	case unservable:
		return obstacle{api.ReasonClaimRefused, screen.Some(causes)}
	default:
		// A deferral passes too soon to be worth a write.
		return obstacle{}
	}
}

// selectorHint names the node labels that a pod selects by.
func selectorHint(keys []string) (hint string) {
	if len(keys) > 0 {
		hint = "; the pod selects by " + screen.Some(keys)
	}
	if static := slices.DeleteFunc(keys, func(key string) bool { return !api.DependsOnStaticMIG(key) }); len(static) > 0 {
		hint += "; static MIG sets " + screen.Some(static) + ", so select by the pod's limit alone"
	}
	return hint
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
