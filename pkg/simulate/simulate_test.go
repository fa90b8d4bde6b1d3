package simulate

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/test/check"
)

const g1, g2, g3, g4, g7 = "1g.5gb", "2g.10gb", "3g.20gb", "4g.20gb", "7g.40gb"

func fleetOf(t *testing.T, list string) Fleet {
	t.Helper()
	fleet, err := ParseFleet(list)
	check.NoError(t, err)
	return fleet
}

func TestReplay(t *testing.T) {
	w := Workload{Requests: []Request{{0, 100, g3}, {10, 100, g4}}}
	report, err := Compare(w, fleetOf(t, "A100-40GB"), Setup{Policy: Lowest, MaxMoves: 5})
	check.NoError(t, err)
	moved := Result{Policy: Lowest, Defrag: true, MovesPer100Requests: 50, UtilizationPercent: 50}
	check.Equal(t, "report", Report{Result: moved, GPUs: 1, Requests: 2, Comparison: []Result{
		{Policy: Lowest, RejectedSlicesPercent: 50, RejectedRequestsPercent: 50, UtilizationPercent: 50, MeanWaitSeconds: 45, P95WaitSeconds: 90},
		moved,
		{Policy: Packed, UtilizationPercent: 50},
		{Policy: Static, UtilizationPercent: 50, Partition: map[geometry.Profile]int{g3: 1, g4: 1}},
		{Policy: NoGeometry, UtilizationPercent: 50},
	}}, report)
}

func TestMovedRequestRunsLonger(t *testing.T) {
	result, err := Run(Workload{Requests: []Request{{0, 100, g3}, {10, 10, g4}, {20, 10, g7}}}, fleetOf(t, "A100-40GB"), Setup{Policy: Lowest, MaxMoves: 5})
	check.NoError(t, err)
	check.Equal(t, "wait of the 7g", 100+MoveSeconds-20, result.P95WaitSeconds)
}

// Whole GPUs are the servers of Erlang's loss formula, whatever the policy.
func TestLossOfWholeGPUsIsErlangs(t *testing.T) {
	fleet, want := fleetOf(t, "A100-40GB:8"), 1.0
	for servers := 1.0; servers <= 8; servers++ {
		want = 6 * want / (servers + 6*want)
	}
	w, err := Resample([]Request{{0, 10, g7}, {0, 5000, g7}}, fleet, Sampling{Load: 0.75, Seed: 1, MaxDuration: time.Minute})
	check.NoError(t, err)
	report, err := Compare(w, fleet, Setup{Policy: Packed})
	check.NoError(t, err)
	for _, result := range report.Comparison {
		check.Equal(t, "loss of "+string(result.Policy), 100*want, result.RejectedSlicesPercent, cmpopts.EquateApprox(0.05, 0))
	}
}

func TestSeedFixesTheResultAndMovesKeepToTheirLimit(t *testing.T) {
	fleet := fleetOf(t, "A100-40GB:8")
	result := func(seed uint64) Result {
		w, err := Resample([]Request{{0, 900, g1}, {0, 500, g2}, {0, 700, g3}, {0, 300, g7}}, fleet, Sampling{Load: 0.9, Seed: seed, Requests: 3000, MaxDuration: time.Hour})
		check.NoError(t, err)
		result, err := Run(w, fleet, Setup{Policy: Packed, MaxMoves: 1})
		check.NoError(t, err)
		return result
	}
	first := result(1)
	check.Equal(t, "result", first, result(1))
	check.Equal(t, "whether another seed gives the same wait", false, first.MeanWaitSeconds == result(2).MeanWaitSeconds)
	check.Equal(t, "moves", 1, first.MovesPer100Requests, cmpopts.EquateApprox(0.1, 0))
}

func TestCapacity(t *testing.T) {
	for name, tc := range map[string]struct {
		fleet    string
		profiles []geometry.Profile
		mix      []float64
		want     float64
	}{
		"seven, not eight":   {"A100-40GB:10", []geometry.Profile{g1}, []float64{1}, 70},
		"one 4g a GPU":       {"A100-40GB:10", []geometry.Profile{g1, g4}, []float64{1, 1}, 10},
		"3g wastes compute":  {"A100-40GB:10", []geometry.Profile{g3}, []float64{1}, 20},
		"small beside whole": {"A100-40GB:8", []geometry.Profile{g1, g7}, []float64{1, 1}, 7},
		"two models":         {"A100-40GB:10,A30-24GB", []geometry.Profile{g1, "1g.6gb"}, []float64{1, 1}, 4},
		"one media slice":    {"A100-40GB:10", []geometry.Profile{"1g.5gb+me"}, []float64{1}, 10},
	} {
		got, err := fleetOf(t, tc.fleet).capacity(tc.profiles, tc.mix)
		check.NoError(t, err)
		check.Equal(t, "capacity for "+name, tc.want, got, cmpopts.EquateApprox(1e-9, 0))
	}
}

func TestBestPartitionAgreesWithBruteForce(t *testing.T) {
	fleet, profiles := fleetOf(t, "A100-40GB:3"), []geometry.Profile{g1, g2, g3, g7}
	layouts, err := fleet[0].GPU.Layouts(profiles)
	check.NoError(t, err)
	for seed := range uint64(4) {
		w, err := Resample([]Request{{0, 900, g1}, {0, 100 + 400*float64(seed), g2}, {0, 700, g3}, {0, 300, g7}}, fleet, Sampling{Load: 0.8, Seed: seed, Requests: 300, MaxDuration: time.Hour})
		check.NoError(t, err)
		least, n := math.Inf(1), len(layouts)
		for choice := range n * n * n {
			free := map[geometry.Profile]int{}
			for i, profile := range profiles {
				free[profile] = layouts[choice%n][i] + layouts[choice/n%n][i] + layouts[choice/n/n][i]
			}
			if !slices.ContainsFunc(profiles, func(p geometry.Profile) bool { return free[p] == 0 }) {
				var result Result
				result.countLosses(run(w, &static{w.Requests, free}, false), fleet)
				least = min(least, result.RejectedSlicesPercent)
			}
		}
		got, err := Run(w, fleet, Setup{Policy: Static})
		check.NoError(t, err)
		check.Equal(t, "loss", least, got.RejectedSlicesPercent)
	}
}

func TestBadSettings(t *testing.T) {
	for list, want := range map[string]string{"V100:2": "unknown GPU model", "A100-40GB:0": "above 0", "A100-40GB:40000,A30-24GB:40000": "limit is 50000"} {
		_, err := ParseFleet(list)
		check.Error(t, err, want)
	}
	for setup, want := range map[Setup]string{{Policy: "best"}: "unknown policy", {Static, 5}: "moves nothing", {Packed, -1}: "from 0 to 100"} {
		check.Error(t, setup.Validate(), want)
	}
	for sampling, want := range map[Sampling]string{
		{Load: math.NaN()}: "the load", {Load: 85}: "such as 0.85", {Load: 1, Requests: MaxRequests + 1}: "limit", {Load: 1}: "longest duration", {Load: 1, MaxDuration: time.Hour}: "no load",
	} {
		_, err := Resample([]Request{{0, 0, g1}}, fleetOf(t, "A100-40GB"), sampling)
		check.Error(t, err, want)
	}
}
