package dra

import (
	"slices"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/inventory"
	"github.com/migslice/migslice/pkg/mig"
)

// view is a GPU as a visit left it. It is never modified.
type view struct {
	api.GPUReport
	// offer is what can be cut if the GPU is Ready.
	offer   inventory.GPU
	records []record
}

// view never waits. It reports false while nothing is known of the GPU.
func (g *gpu) view() (view, bool) {
	current := view{GPUReport: api.GPUReport{Index: g.index}}
	if seen := g.seen.Load(); seen != nil {
		current = *seen
	}
	if heard := g.heard.Load(); heard != nil {
		current.State, current.Message = api.GPUUnhealthy, heard.Cause
	} else if g.lane.hung() {
		current.State, current.Message = api.GPUUnhealthy, errHung.Error()
	}
	return current, current.State != ""
}

func (v *visit) describe() *view {
	seen := &view{offer: v.hardware.GPU, records: v.Records, GPUReport: v.hardware.Report()}
	switch {
	case v.Fault != nil:
		seen.State, seen.Message = api.GPUUnhealthy, v.Fault.Cause
	case v.mode == mig.ModePending:
		seen.State, seen.Message = api.GPUResetPending, v.whyOff
	case v.mode != mig.ModeOn:
		seen.State, seen.Message = api.GPUMIGOff, v.whyOff
	}

	occupied := slices.Clone(v.foreign)
	for _, slice := range v.foreign {
		seen.Withheld = append(seen.Withheld, api.Withheld{Slice: slice, Reason: api.WithheldForeign})
	}
	for _, r := range v.Records {
		if r.Stuck {
			occupied, seen.Withheld = append(occupied, r.Slice), append(seen.Withheld, api.Withheld{Slice: r.Slice, Reason: api.WithheldStuck})
		}
	}
	seen.offer.GPU = seen.offer.Around(occupied)
	for _, place := range v.Failing {
		seen.offer.GPU = without(seen.offer.GPU, place.Slice)
		seen.Withheld = append(seen.Withheld, api.Withheld{Slice: place.Slice, Reason: api.WithheldFailing, Message: place.Cause})
	}
	return seen
}

// without drops the places that cover all the slots of one that fails.
func without(gpu geometry.GPU, failing geometry.Slice) geometry.GPU {
	left := geometry.GPU{Index: gpu.Index, Engines: gpu.Engines}
	for _, shape := range gpu.Shapes {
		shape.Starts = slices.DeleteFunc(slices.Clone(shape.Starts), func(start int) bool {
			return failing.Mask()&^gpu.Slice(&shape, start).Mask() == 0
		})
		if len(shape.Starts) > 0 {
			left.Shapes = append(left.Shapes, shape)
		}
	}
	return left
}
