package geometry_test

import (
	"testing"

	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/gpus"
)

// The counts come from an enumeration of the published tables, made without this code.
func TestNumberOfLegalLayouts(t *testing.T) {
	for model, want := range map[string]int{"A30-24GB": 76, "A100-40GB": 2319, "H100-80GB-SXM": 2319, "RTX-PRO-6000-Blackwell-96GB": 717} {
		gpu := gpus.Geometry(t, model)[0]
		var all []geometry.Slice
		for _, shape := range gpu.Shapes {
			for _, start := range shape.Starts {
				all = append(all, gpu.Slice(&shape, start))
			}
		}
		var count func(held, rest []geometry.Slice) int
		count = func(held, rest []geometry.Slice) int {
			layouts := 1
			for i, slice := range rest {
				if gpu.Fits(slice, held) {
					layouts += count(append(held, slice), rest[i+1:])
				}
			}
			return layouts
		}
		check.Equal(t, "layouts of "+model, want, count(nil, all))
	}
}

func TestAround(t *testing.T) {
	left := gpus.Geometry(t, "A30-24GB")[0].Around([]geometry.Slice{{Profile: "1g.6gb+me", Start: 1, Size: 1}})
	check.Equal(t, "GPU", geometry.GPU{
		Engines: geometry.Engines{Decoders: 3},
		Shapes: []geometry.Shape{
			{Profile: "1g.6gb", Size: 1, Starts: []int{0, 2, 3}, MaxInstances: 4, Engines: geometry.Engines{Decoders: 1}},
			{Profile: "2g.12gb", Size: 2, Starts: []int{2}, MaxInstances: 2, Engines: geometry.Engines{Decoders: 2}},
		},
	}, left)
}
