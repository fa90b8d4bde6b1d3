package status

import (
	"cmp"
	"slices"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
)

// Use is what slots are taken up with.
type Use string

// The uses. Where two overlap, the earlier one here is shown.
const (
	// InUse is a slice of a pod.
	InUse Use = "InUse"
	// Foreign and Stuck are slices that no claim has; see [api.WithheldReason].
	Foreign = Use(api.WithheldForeign)
	Stuck   = Use(api.WithheldStuck)
	// Starting is allocated to a pod, but not cut yet.
	Starting Use = "Starting"
	// Free is a slot that some profile could use now.
	Free Use = "Free"
	// Unhealthy is an empty slot of an unhealthy GPU.
	Unhealthy Use = "Unhealthy"
	// NotOffered is an empty slot of a GPU that gets no slices for another reason.
	NotOffered Use = "NotOffered"
	// Failing is an empty slot where creating a slice fails.
	Failing = Use(api.WithheldFailing)
	// Unusable is an empty slot that no profile can use beside the GPU's slices.
	Unusable Use = "Unusable"
)

var uses = []Use{InUse, Foreign, Stuck, Starting, Free, Unhealthy, NotOffered, Failing, Unusable}

// Segment is a slice, or one empty slot.
type Segment struct {
	Start   int              `json:"start"`
	Size    int              `json:"size"`
	Use     Use              `json:"use"`
	Profile geometry.Profile `json:"profile,omitempty"`
	// Namespace and Pod are empty outside the query's namespace.
	Namespace string `json:"namespace,omitempty"`
	Pod       string `json:"pod,omitempty"`
}

func (s Segment) slice() geometry.Slice {
	return geometry.Slice{Profile: s.Profile, Start: s.Start, Size: s.Size}
}

// InService reports whether the GPU gets new slices where it has room.
func (g *GPU) InService() bool {
	return g.State == api.GPUReady && g.NodeProblem == ""
}

// survey works out the GPU's segments and what fits.
func (g *GPU) survey() {
	taken := slices.Clone(g.held)
	var failing geometry.Mask
	for _, withheld := range g.Withheld {
		switch {
		case withheld.Start < 0 || withheld.Size < 1 || withheld.Size > geometry.MaxSlots-withheld.Start:
		case withheld.Reason == api.WithheldFailing:
			failing |= withheld.Mask()
		default:
			taken = append(taken, Segment{Start: withheld.Start, Size: withheld.Size, Profile: withheld.Profile, Use: Use(withheld.Reason)})
		}
	}
	slices.SortFunc(taken, func(a, b Segment) int {
		return cmp.Or(cmp.Compare(slices.Index(uses, a.Use), slices.Index(uses, b.Use)), cmp.Compare(a.Start, b.Start), cmp.Compare(a.Pod, b.Pod))
	})

	g.Slots, g.Segments = min(max(g.Slots, 0), geometry.MaxSlots), []Segment{}
	for _, shape := range g.offered.Shapes {
		g.Slots = max(g.Slots, slices.Max(shape.Starts)+shape.Size)
	}
	var covered geometry.Mask
	for _, segment := range taken {
		if mask := segment.slice().Mask(); covered&mask == 0 {
			covered |= mask
			g.Slots, g.Segments = max(g.Slots, segment.Start+segment.Size), append(g.Segments, segment)
		}
	}
	usable := g.countFits(taken)
	for slot := range g.Slots {
		if mask := geometry.Mask(1) << slot; covered&mask == 0 {
			g.Segments = append(g.Segments, Segment{Start: slot, Size: 1, Use: g.emptyUse(usable&mask != 0, failing&mask != 0)})
		}
	}
	slices.SortFunc(g.Segments, func(a, b Segment) int { return cmp.Compare(a.Start, b.Start) })
}

// countFits sets g.Fits, and returns the slots that some new slice could cover.
// Slices of one profile are alike, so taking the lowest starts first fits the most.
func (g *GPU) countFits(taken []Segment) (usable geometry.Mask) {
	g.Fits = Fits{}
	for _, profile := range g.Profiles {
		g.Fits[profile] = 0
	}
	var held []geometry.Slice
	for _, segment := range taken {
		// The offer has a withheld slice's share of the engines taken off already.
		slice := segment.slice()
		if segment.Use != InUse && segment.Use != Starting {
			slice.Profile = ""
		}
		held = append(held, slice)
	}
	for _, shape := range g.offered.Shapes {
		filled := slices.Clip(held)
		for _, start := range shape.Starts {
			if slice := g.offered.Slice(&shape, start); g.InService() && g.offered.Fits(slice, held) {
				usable |= slice.Mask()
				if g.offered.Fits(slice, filled) {
					filled = append(filled, slice)
				}
			}
		}
		g.Fits[shape.Profile] = len(filled) - len(held)
	}
	return usable
}

func (g *GPU) emptyUse(usable, failing bool) Use {
	switch {
	case usable:
		return Free
	case g.State == api.GPUUnhealthy:
		return Unhealthy
	case failing && g.InService():
		return Failing
	case !g.InService() || len(g.offered.Shapes) == 0:
		return NotOffered
	default:
		return Unusable
	}
}
