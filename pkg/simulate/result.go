package simulate

import (
	"maps"
	"math"
	"slices"

	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/geometry"
)

// Policy is one of the allocator's, or a yardstick.
type Policy string

// The policies.
const (
	Packed            = Policy(firstfit.Packed)
	Lowest            = Policy(firstfit.Lowest)
	Static     Policy = "static"
	NoGeometry Policy = "no-geometry"
)

// Policies are all of them.
var Policies = []Policy{Lowest, Packed, Static, NoGeometry}

// Setup is a way to run a fleet.
type Setup struct {
	Policy Policy
	// MaxMoves is per 100 requests. If it is above zero, every request is movable.
	MaxMoves float64
}

// Result is of two replays, which differ in what a request does that does not fit.
type Result struct {
	Policy Policy `json:"policy"`
	Defrag bool   `json:"defrag"`

	// These are from the replay in which it is lost. Slices are memory slices.
	RejectedSlicesPercent   float64 `json:"rejectedSlicesPercent"`
	RejectedRequestsPercent float64 `json:"rejectedRequestsPercent"`
	MovesPer100Requests     float64 `json:"movesPer100Requests"`
	// UtilizationPercent is of the memory slices, from the first arrival to the last.
	UtilizationPercent float64 `json:"utilizationPercent"`

	// These are from the replay in which it queues.
	MeanWaitSeconds float64 `json:"meanWaitSeconds"`
	P95WaitSeconds  float64 `json:"p95WaitSeconds"`
	// NeverServed counts the requests that a static partition has no slice for. They
	// are left out of the waits.
	NeverServed int `json:"neverServed,omitempty"`

	// Partition is the slices of a static one.
	Partition map[geometry.Profile]int `json:"partition,omitempty"`
}

// Run replays a workload. The fleet must offer each of its profiles.
func Run(w Workload, fleet Fleet, setup Setup) (Result, error) {
	if err := setup.Validate(); err != nil {
		return Result{}, err
	}
	result := Result{Policy: setup.Policy}
	var newCluster func() cluster
	switch setup.Policy {
	case Packed, Lowest:
		result.Defrag = setup.MaxMoves > 0
		newCluster = func() cluster { return newDynamic(fleet, firstfit.Policy(setup.Policy), setup.MaxMoves) }
	case NoGeometry:
		newCluster = func() cluster { return newPooled(fleet) }
	case Static:
		var err error
		if result.Partition, err = bestPartition(w, fleet); err != nil {
			return Result{}, err
		}
		newCluster = func() cluster { return &static{w.Requests, maps.Clone(result.Partition)} }
	}
	result.countLosses(run(w, newCluster(), false), fleet)
	result.countWaits(run(w, newCluster(), true))
	return result, nil
}

func (result *Result) countLosses(r *replay, fleet Fleet) {
	weights, counted := fleet.weights(), float64(len(r.Requests)-r.WarmUp)
	from, to := r.Requests[r.WarmUp].Arrival, r.Requests[len(r.Requests)-1].Arrival
	var asked, lost, lostRequests, used, offered float64
	for i, request := range r.Requests {
		weight, ran := weights[request.Profile], !math.IsNaN(r.starts[i])
		if ran {
			used += weight * max(0, min(r.ends[i], to)-max(r.starts[i], from))
		}
		if i >= r.WarmUp {
			if asked += weight; !ran {
				lost, lostRequests = lost+weight, lostRequests+1
			}
		}
	}
	for _, group := range fleet {
		offered += float64(group.Count) * float64(group.Model.MemoryMiB) * (to - from)
	}
	result.RejectedSlicesPercent, result.RejectedRequestsPercent = 100*lost/asked, 100*lostRequests/counted
	result.MovesPer100Requests = 100 * float64(r.moves) / counted
	if offered > 0 {
		result.UtilizationPercent = 100 * used / offered
	}
}

func (result *Result) countWaits(r *replay) {
	var waits []float64
	var total float64
	for i := r.WarmUp; i < len(r.Requests); i++ {
		if wait := r.starts[i] - r.Requests[i].Arrival; math.IsNaN(wait) {
			result.NeverServed++
		} else {
			waits, total = append(waits, wait), total+wait
		}
	}
	if len(waits) > 0 {
		slices.Sort(waits)
		result.MeanWaitSeconds, result.P95WaitSeconds = total/float64(len(waits)), waits[(len(waits)*95+99)/100-1]
	}
}
