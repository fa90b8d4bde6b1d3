package allocator

import (
	"context"
	"fmt"
	"slices"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/claimspec"
	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/quota"
)

// order is the slices that a pod needs, now.
type order struct {
	claims []neededClaim
	// existing has the devices of those claims that are allocated already. The
	// others are open.
	existing [][]api.AllocatedDevice
	// reserved means that the existing devices are a seat's, and not yet cut.
	reserved bool
	// plain means that wants says all about the open claims.
	plain bool
	wants []firstfit.Want
}

// cut is how an order would be served on one node.
type cut struct {
	// shares has the devices of each claim.
	shares [][]api.AllocatedDevice
	// cost orders cuts: by the subrequests chosen, and then by memory.
	cost []int
	// slices are those of the open claims.
	slices []geometry.Slice
}

func (s *state) orderOf(p *pod) order {
	o := order{claims: p.demand.claims, plain: true}
	for _, claim := range o.claims {
		devices := s.allocationOf(p, claim)
		if o.existing = append(o.existing, devices); devices != nil {
			continue
		}
		o.plain = o.plain && claim.spec.Plain()
		for _, options := range claim.spec.Requests {
			o.wants = firstfit.AddWant(o.wants, options[0].Profile, options[0].Count)
		}
	}
	return o
}

// needsSlices is false for a pod that only joins claims which are allocated.
func (o order) needsSlices() bool {
	return len(o.wants) > 0
}

// tiedElsewhere reports whether an allocated claim is on another node.
func (o order) tiedElsewhere(nodeName string) bool {
	return slices.ContainsFunc(o.existing, func(devices []api.AllocatedDevice) bool { return devices != nil && devices[0].Node != nodeName })
}

func (o order) usage() quota.Usage {
	usage := quota.Usage{}
	for _, want := range o.wants {
		usage[want.Profile] = want.Count
	}
	return usage
}

// requestsOn returns the open requests with their candidates on a node, unless the
// order is plain. It reports whether the node has the devices at all, free or not.
func (o order) requestsOn(ctx context.Context, n *node) (requests [][]firstfit.Option, offered bool, err error) {
	if o.plain {
		return nil, !slices.ContainsFunc(o.wants, func(want firstfit.Want) bool { return !n.profiles.Has(want.Profile) }), nil
	}
	if n.devices == nil {
		n.devices = claimspec.NewDevices(n.pool.Latest())
	}
	for i, claim := range o.claims {
		if o.existing[i] == nil {
			more, err := n.devices.Requests(ctx, claim.spec)
			if err != nil {
				return nil, false, fmt.Errorf("ResourceClaim %s: %w", claim.name, err)
			}
			requests = append(requests, more...)
		}
	}
	return requests, !slices.ContainsFunc(requests, func(options []firstfit.Option) bool {
		return !slices.ContainsFunc(options, func(option firstfit.Option) bool { return len(option.Candidates) > 0 })
	}), nil
}

// cutPlain is the fast way, which most pods take.
func (o order) cutPlain(sliceMap *firstfit.Map, nodeName string) (cut, bool) {
	var found []geometry.Slice
	if o.needsSlices() {
		var ok bool
		if found, ok = sliceMap.Fit(nodeName, o.wants); !ok {
			return cut{}, false
		}
	}
	byProfile := map[geometry.Profile][]geometry.Slice{}
	for _, slice := range found {
		byProfile[slice.Profile] = append(byProfile[slice.Profile], slice)
	}
	return o.deal(nodeName, func(options []claimspec.Option) firstfit.Choice {
		left := byProfile[options[0].Profile]
		byProfile[options[0].Profile] = left[options[0].Count:]
		return firstfit.Choice{Slices: left[:options[0].Count]}
	}), true
}

func (o order) cutRequests(sliceMap *firstfit.Map, nodeName string, requests [][]firstfit.Option, accept func([]geometry.Slice) bool) (cut, bool) {
	choices, ok := sliceMap.Solve(nodeName, requests, accept)
	if !ok {
		return cut{}, false
	}
	return o.deal(nodeName, func([]claimspec.Option) (next firstfit.Choice) {
		next, choices = choices[0], choices[1:]
		return next
	}), true
}

// deal asks for the slices of each open request in turn.
func (o order) deal(nodeName string, choose func([]claimspec.Option) firstfit.Choice) cut {
	c := cut{shares: slices.Clone(o.existing)}
	memory := 0
	for i, claim := range o.claims {
		if o.existing[i] != nil {
			continue
		}
		for _, options := range claim.spec.Requests {
			choice := choose(options)
			c.cost, c.slices = append(c.cost, choice.Option), append(c.slices, choice.Slices...)
			for _, slice := range choice.Slices {
				c.shares[i] = append(c.shares[i], api.AllocatedDevice{Slice: slice, Node: nodeName, Request: options[choice.Option].Name})
				memory += slice.Profile.MemoryGB()
			}
		}
	}
	c.cost = append(c.cost, memory)
	return c
}
