package simulate

import (
	"container/heap"
	"slices"

	"github.com/migslice/migslice/pkg/geometry"
)

// maxPairs bounds the pairs of changes that are tried when no single one helps.
const maxPairs = 200_000

// static is GPUs that were cut once and for all.
type static struct {
	requests []Request
	free     map[geometry.Profile]int
}

func (s *static) arrive() {}

func (s *static) place(_ int, profile geometry.Profile) ([]int, bool) {
	if s.free[profile] == 0 {
		return nil, false
	}
	s.free[profile]--
	return nil, true
}

func (s *static) release(request int) {
	s.free[s.requests[request].Profile]++
}

// recut changes the layout of one GPU of a group.
type recut struct {
	group, from, to int
}

// partition is a choice of layouts.
type partition struct {
	layouts [][][]int
	// gpus has for each group how many have each layout, and slices the total of each profile.
	gpus   [][]int
	slices []int
	// lost has for each profile what is rejected with each number of slices.
	lost [][]float64
}

// bestPartition returns the number of slices of each profile that loses least of
// the workload, with hindsight, among those that leave out the fewest profiles. It
// recuts one or two GPUs at a time until that no longer helps.
func bestPartition(w Workload, fleet Fleet) (map[geometry.Profile]int, error) {
	profiles := profilesOf(w.Requests)
	layouts, err := fleet.layouts(profiles)
	if err != nil {
		return nil, err
	}
	p := partition{layouts: layouts, slices: make([]int, len(profiles))}
	weights, total := fleet.weights(), 0.0
	for _, request := range w.Requests {
		total += weights[request.Profile]
	}
	for _, profile := range profiles {
		lost := lostBySlices(w, profile, weights[profile])
		lost[0] += total
		p.lost = append(p.lost, lost)
	}
	for g, group := range fleet {
		p.gpus = append(p.gpus, make([]int, len(layouts[g])))
		p.add(g, 0, group.Count)
	}
	for improved := true; improved; {
		improved = p.improve(1) || p.improve(2)
	}
	counts := map[geometry.Profile]int{}
	for i, profile := range profiles {
		counts[profile] = p.slices[i]
	}
	return counts, nil
}

// lostBySlices gets the loss with each number of slices from one pass. If a request
// always takes the lowest free slice, the first n of them fare as if they were all.
func lostBySlices(w Workload, profile geometry.Profile, weight float64) []float64 {
	var busy, free endings
	lost := []float64{0}
	for i, request := range w.Requests {
		if request.Profile != profile {
			continue
		}
		for len(busy) > 0 && busy[0].at <= request.Arrival {
			slice := heap.Pop(&busy).(ending).id
			heap.Push(&free, ending{float64(slice), slice})
		}
		slice := len(busy)
		if len(free) > 0 {
			slice = heap.Pop(&free).(ending).id
		} else {
			lost = append(lost, 0)
		}
		heap.Push(&busy, ending{request.Arrival + request.Duration, slice})
		if i >= w.WarmUp {
			lost[slice] += weight
		}
	}
	for n := len(lost) - 2; n >= 0; n-- {
		lost[n] += lost[n+1]
	}
	return lost
}

func (p *partition) add(group, layout, gpus int) {
	p.gpus[group][layout] += gpus
	for i, count := range p.layouts[group][layout] {
		p.slices[i] += gpus * count
	}
}

func (p *partition) apply(r recut, gpus int) {
	p.add(r.group, r.from, -gpus)
	p.add(r.group, r.to, gpus)
}

func (p *partition) loss() (loss float64) {
	for i, count := range p.slices {
		loss += p.lost[i][min(count, len(p.lost[i])-1)]
	}
	return loss
}

// improve makes the best change of up to depth recuts, and reports whether one helps.
func (p *partition) improve(depth int) bool {
	var best []recut
	least, tried := p.loss(), 0
	var try func(made []recut)
	try = func(made []recut) {
		if loss := p.loss(); loss < least {
			best, least = slices.Clone(made), loss
		}
		if tried++; len(made) == depth || tried > maxPairs {
			return
		}
		for group, gpus := range p.gpus {
			for from := range gpus {
				for to := 0; to < len(gpus) && gpus[from] > 0; to++ {
					r := recut{group, from, to}
					p.apply(r, 1)
					try(append(made, r))
					p.apply(r, -1)
				}
			}
		}
	}
	try(make([]recut, 0, depth))
	for _, r := range best {
		p.apply(r, 1)
	}
	return len(best) > 0
}
