package simulate

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/migslice/migslice/pkg/geometry"
)

// Sampling says how to draw a steady stream of requests from a trace.
type Sampling struct {
	// Load is the share of what a perfect packing of the trace's mix could carry.
	Load float64
	Seed uint64
	// Requests is their number. Zero means enough for the fleet to settle.
	Requests int
	// MaxDuration cuts longer durations short, since a few would never let it settle.
	MaxDuration time.Duration
}

func (s Sampling) validate() error {
	switch {
	case !(s.Load >= 0.01 && s.Load <= 10):
		return fmt.Errorf("the load must be from 0.01 to 10, such as 0.85, and is %g", s.Load)
	case s.Requests < 0 || s.Requests > MaxRequests:
		return fmt.Errorf("the number of requests must be from 0 to the limit of %d", MaxRequests)
	case s.MaxDuration <= 0:
		return errors.New("the longest duration must be above 0")
	}
	return nil
}

// Resample draws profiles with their durations from a trace, and lets them arrive
// as a Poisson process. The first third are the warm-up.
func Resample(trace []Request, fleet Fleet, s Sampling) (Workload, error) {
	if err := s.validate(); err != nil {
		return Workload{}, err
	}
	profiles := profilesOf(trace)
	// busy is how many slices of each profile are in use at one arrival a second.
	busy := make([]float64, len(profiles))
	for _, request := range trace {
		busy[slices.Index(profiles, request.Profile)] += min(request.Duration, s.MaxDuration.Seconds()) / float64(len(trace))
	}
	longest := slices.Max(busy)
	if longest == 0 {
		return Workload{}, errors.New("every duration is 0, so the trace makes no load")
	}
	for i := range busy {
		busy[i] /= longest
	}
	capacity, err := fleet.capacity(profiles, busy)
	if err != nil {
		return Workload{}, err
	}
	rate := s.Load * capacity / longest

	if s.Requests == 0 {
		s.Requests = min(max(60_000, 120*fleet.GPUs()), MaxRequests)
	}
	w := Workload{Requests: make([]Request, s.Requests), WarmUp: s.Requests / 3}
	random, now := rand.New(rand.NewPCG(s.Seed, 0)), 0.0
	for i := range w.Requests {
		now += random.ExpFloat64() / rate
		drawn := trace[random.IntN(len(trace))]
		w.Requests[i] = Request{Arrival: now, Duration: min(drawn.Duration, s.MaxDuration.Seconds()), Profile: drawn.Profile}
	}
	return w, nil
}

// capacity returns the largest multiple of a mix that the fleet can hold, if each
// group of GPUs is shared out among its layouts in any fractions.
func (f Fleet) capacity(profiles []geometry.Profile, mix []float64) (float64, error) {
	layouts, err := f.layouts(profiles)
	if err != nil {
		return 0, err
	}
	// The variables are the multiple, and then the GPUs that have each layout.
	variables := 1 + len(slices.Concat(layouts...))
	rows, limits := make([][]float64, len(profiles)+len(f)), make([]float64, len(profiles)+len(f))
	for i := range rows {
		rows[i] = make([]float64, variables)
	}
	column := 0
	for g, group := range f {
		limits[len(profiles)+g] = float64(group.Count)
		for _, layout := range layouts[g] {
			column++
			rows[len(profiles)+g][column] = 1
			for p, count := range layout {
				rows[p][0], rows[p][column] = mix[p], -float64(count)
			}
		}
	}
	return maximizeFirst(rows, limits), nil
}

// maximizeFirst returns the largest x[0] of any x >= 0 with rows * x <= limits, which
// must not be negative. It is the simplex method, with Bland's rule against cycling.
func maximizeFirst(rows [][]float64, limits []float64) float64 {
	const tolerance = 1e-9
	variables, last := len(rows[0]), len(rows[0])+len(rows)
	objective, basis := make([]float64, last+1), make([]int, len(rows))
	objective[0] = -1
	tableau := make([][]float64, len(rows))
	for i, row := range rows {
		tableau[i] = slices.Concat(row, make([]float64, len(rows)), limits[i:i+1])
		tableau[i][variables+i], basis[i] = 1, variables+i
	}
	for {
		entering := slices.IndexFunc(objective[:last], func(cost float64) bool { return cost < -tolerance })
		if entering < 0 {
			return objective[last]
		}
		leaving, least := -1, math.Inf(1)
		for i, row := range tableau {
			if ratio := row[last] / row[entering]; row[entering] > tolerance && (ratio < least || ratio == least && basis[i] < basis[leaving]) {
				leaving, least = i, ratio
			}
		}
		pivot, scale := tableau[leaving], tableau[leaving][entering]
		for j := range pivot {
			pivot[j] /= scale
		}
		for i, row := range append(slices.Clip(tableau), objective) {
			if factor := row[entering]; i != leaving {
				for j := range row {
					row[j] -= factor * pivot[j]
				}
			}
		}
		basis[leaving] = entering
	}
}
