package simulate

import (
	"errors"
	"fmt"
	"slices"
	"sync"
)

// Report is the result of one setup, beside those of all policies without moves.
type Report struct {
	Result
	GPUs int `json:"gpus"`
	// Requests leaves out the warm-up.
	Requests   int      `json:"requests"`
	Comparison []Result `json:"comparison"`
}

// Compare replays a workload with a setup, and with each policy.
func Compare(w Workload, fleet Fleet, chosen Setup) (Report, error) {
	if err := chosen.Validate(); err != nil {
		return Report{}, err
	}
	var setups []Setup
	for _, policy := range Policies {
		if setups = append(setups, Setup{Policy: policy}); policy == chosen.Policy && chosen.MaxMoves > 0 {
			setups = append(setups, chosen)
		}
	}
	results, errs := make([]Result, len(setups)), make([]error, len(setups))
	var group sync.WaitGroup
	for i, setup := range setups {
		group.Go(func() { results[i], errs[i] = Run(w, fleet, setup) })
	}
	group.Wait()
	return Report{results[slices.Index(setups, chosen)], fleet.GPUs(), len(w.Requests) - w.WarmUp, results}, errors.Join(errs...)
}

// Validate refuses a setup that cannot be run.
func (s Setup) Validate() error {
	switch {
	case !slices.Contains(Policies, s.Policy):
		return fmt.Errorf("unknown policy %q; the policies are %v", s.Policy, Policies)
	case !(s.MaxMoves >= 0 && s.MaxMoves <= 100):
		return errors.New("the moves per 100 requests must be from 0 to 100")
	case s.MaxMoves > 0 && s.Policy != Packed && s.Policy != Lowest:
		return fmt.Errorf("the policy %s moves nothing; only %s and %s do", s.Policy, Packed, Lowest)
	}
	return nil
}
