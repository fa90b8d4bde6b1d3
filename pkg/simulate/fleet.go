package simulate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/gpumodel"
)

// MaxGPUs bounds a fleet.
const MaxGPUs = 50_000

// Fleet is the GPUs of a cluster, in the order of their nodes' names.
type Fleet []Group

// Group is some GPUs of one model.
type Group struct {
	Model gpumodel.Model
	GPU   geometry.GPU
	Count int
}

// ParseFleet reads a list such as "A100-40GB:64,A30-24GB:8".
func ParseFleet(list string, own ...gpumodel.Model) (Fleet, error) {
	var fleet Fleet
	for item := range strings.SplitSeq(list, ",") {
		id, countText, counted := strings.Cut(item, ":")
		models, err := gpumodel.ParseGPUs(id, own...)
		if err != nil {
			return nil, err
		}
		group := Group{Model: models[0], GPU: models[0].Geometry(0), Count: 1}
		if counted {
			group.Count, err = strconv.Atoi(strings.TrimSpace(countText))
		}
		if err != nil || group.Count < 1 || group.Count > MaxGPUs-fleet.GPUs() {
			return nil, fmt.Errorf("in %q the count must be a whole number above 0, as in %s:64, and the limit is %d GPUs in all", item, group.Model.ID, MaxGPUs)
		}
		fleet = append(fleet, group)
	}
	return fleet, nil
}

// GPUs returns their number.
func (f Fleet) GPUs() (count int) {
	for _, group := range f {
		count += group.Count
	}
	return count
}

// Profiles returns those that some GPU offers, the smallest first.
func (f Fleet) Profiles() []geometry.Profile {
	var all []geometry.Profile
	for _, group := range f {
		for _, shape := range group.GPU.Shapes {
			all = append(all, shape.Profile)
		}
	}
	slices.SortFunc(all, geometry.Profile.Compare)
	return slices.Compact(all)
}

// weights has the memory slices of each profile, on the first model that offers it.
// They are scaled by the model's memory, so that those of different models add up.
func (f Fleet) weights() map[geometry.Profile]float64 {
	weights := map[geometry.Profile]float64{}
	for _, group := range slices.Backward(f) {
		for _, shape := range group.GPU.Shapes {
			weights[shape.Profile] = float64(shape.Size) * group.memoryPerSlot()
		}
	}
	return weights
}

func (g Group) memoryPerSlot() float64 {
	return float64(g.Model.MemoryMiB) / float64(g.GPU.Slots())
}

// layouts has for each group the full ways to cut one GPU, as counts of the profiles.
func (f Fleet) layouts(profiles []geometry.Profile) ([][][]int, error) {
	var all [][][]int
	for _, group := range f {
		layouts, err := group.GPU.Layouts(profiles)
		if err != nil {
			return nil, fmt.Errorf("model %s: %w", group.Model.ID, err)
		}
		all = append(all, layouts)
	}
	return all, nil
}

// profilesOf returns those that are asked for, the smallest first.
func profilesOf(requests []Request) []geometry.Profile {
	var profiles []geometry.Profile
	for _, request := range requests {
		if !slices.Contains(profiles, request.Profile) {
			profiles = append(profiles, request.Profile)
		}
	}
	slices.SortFunc(profiles, geometry.Profile.Compare)
	return profiles
}
