package claimspec

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/utils/lru"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/inventory"
)

const selectionsPerNode = 16

// Devices are those of one node. They remember what recent selectors matched.
type Devices struct {
	// ordered has the smallest profiles first, and then the lowest GPU and start.
	ordered []device
	// bySlice is built only for claims with constraints.
	bySlice    func() map[geometry.Slice]device
	selections *lru.Cache
}

type device struct {
	*resourceapi.Device
	in    *resourceapi.ResourceSlice
	slice geometry.Slice
}

// NewDevices indexes the devices of a node's ResourceSlices.
func NewDevices(published []*resourceapi.ResourceSlice) *Devices {
	var all []device
	memory := map[geometry.Profile]int{}
	for _, resourceSlice := range published {
		for i := range resourceSlice.Spec.Devices {
			if slice, err := api.ParseDeviceName(resourceSlice.Spec.Devices[i].Name); err == nil {
				all = append(all, device{&resourceSlice.Spec.Devices[i], resourceSlice, slice})
				memory[slice.Profile] = slice.Profile.MemoryGB()
			}
		}
	}
	slices.SortFunc(all, func(first, second device) int {
		a, b := first.slice, second.slice
		if a.Profile != b.Profile {
			return cmp.Or(cmp.Compare(memory[a.Profile], memory[b.Profile]), a.Profile.Compare(b.Profile))
		}
		return cmp.Or(cmp.Compare(a.GPU, b.GPU), cmp.Compare(a.Start, b.Start))
	})
	d := &Devices{ordered: slices.Clone(slices.CompactFunc(all, func(a, b device) bool { return a.slice == b.slice })), selections: lru.New(selectionsPerNode)}
	d.bySlice = sync.OnceValue(func() map[geometry.Slice]device {
		bySlice := map[geometry.Slice]device{}
		for _, device := range d.ordered {
			bySlice[device.slice] = device
		}
		return bySlice
	})
	return d
}

// Requests turns a claim into requests for [firstfit.Map.Solve] on this node.
func (d *Devices) Requests(ctx context.Context, spec *Spec) ([][]firstfit.Option, error) {
	constraints := make([]*firstfit.Constraint, len(spec.Constraints))
	for i, constraint := range spec.Constraints {
		attribute := *cmp.Or(constraint.MatchAttribute, constraint.DistinctAttribute)
		constraints[i] = &firstfit.Constraint{
			Distinct: constraint.MatchAttribute == nil,
			Value:    func(slice geometry.Slice) (string, bool) { return attributeValue(d.bySlice()[slice], attribute) },
		}
	}
	requests := make([][]firstfit.Option, len(spec.Requests))
	for r, options := range spec.Requests {
		for _, option := range options {
			candidates, err := d.selection(ctx, option)
			if err != nil {
				return nil, fmt.Errorf("request %s: %w", option.Name, err)
			}
			resolved := firstfit.Option{Count: option.Count, Candidates: candidates}
			for i, constraint := range spec.Constraints {
				if option.BoundBy(constraint) {
					resolved.Constraints = append(resolved.Constraints, constraints[i])
				}
			}
			requests[r] = append(requests[r], resolved)
		}
	}
	return requests, nil
}

func (d *Devices) selection(ctx context.Context, option Option) ([]geometry.Slice, error) {
	key := fmt.Sprintf("%s%q", option.Profile, option.Selectors)
	if known, ok := d.selections.Get(key); ok {
		return known.([]geometry.Slice), nil
	}
	selectors := selectorsOf(option.Selectors)
	var selected []geometry.Slice
	for _, device := range d.ordered {
		if option.Profile != "" && option.Profile != device.slice.Profile {
			continue
		}
		matches, err := matchesAll(ctx, selectors, device)
		if err != nil {
			return nil, err
		}
		if matches {
			selected = append(selected, device.slice)
		}
	}
	d.selections.Add(key, selected)
	return selected, nil
}

// attributeValue spells a value of one of the types that we publish.
func attributeValue(device device, name resourceapi.FullyQualifiedName) (string, bool) {
	attribute := inventory.Attribute(device.in, device.Device, resourceapi.QualifiedName(strings.TrimPrefix(string(name), api.DriverName+"/")))
	if attribute.IntValue != nil {
		return strconv.FormatInt(*attribute.IntValue, 10), true
	}
	if text := cmp.Or(attribute.StringValue, attribute.VersionValue); text != nil {
		return *text, true
	}
	return "", false
}
