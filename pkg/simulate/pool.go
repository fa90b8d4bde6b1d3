package simulate

import (
	"slices"

	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/gpumodel"
)

// pooled has no geometry: the memory slices of each group of GPUs are one pool, and
// so are its compute slices. No hardware does that. It shows what is left to gain.
type pooled struct {
	pools []*pool
	// undo gives back what each running request has.
	undo map[int]func()
}

type pool struct {
	profiles        []gpumodel.Profile
	memory, compute int
}

func newPooled(fleet Fleet) *pooled {
	p := &pooled{undo: map[int]func(){}}
	for _, group := range fleet {
		compute := 0
		for _, profile := range group.Model.Profiles {
			compute = max(compute, int(profile.ComputeSlices)*profile.MaxInstances)
		}
		p.pools = append(p.pools, &pool{group.Model.Profiles, group.Count * group.GPU.Slots(), group.Count * compute})
	}
	return p
}

func (p *pooled) arrive() {}

func (p *pooled) place(request int, profile geometry.Profile) ([]int, bool) {
	for _, from := range p.pools {
		i := slices.IndexFunc(from.profiles, func(offered gpumodel.Profile) bool { return offered.Name == profile })
		if i < 0 {
			continue
		}
		if memory, compute := from.profiles[i].Size, int(from.profiles[i].ComputeSlices); memory <= from.memory && compute <= from.compute {
			from.memory, from.compute = from.memory-memory, from.compute-compute
			p.undo[request] = func() { from.memory, from.compute = from.memory+memory, from.compute+compute }
			return nil, true
		}
	}
	return nil, false
}

func (p *pooled) release(request int) {
	p.undo[request]()
	delete(p.undo, request)
}
