package dra

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/migslice/migslice/pkg/api"
)

// stuckPatience is how long Unprepare tries a slice that will not go. By then the
// allocator, which hands the slot on when the pod ends, knows that it is withheld.
const stuckPatience = 3 * time.Second

// release destroys a claim's slices on the GPU. What it cannot is left to the scans.
func (g *gpu) release(ctx context.Context, claim types.UID) error {
	ctx, cancel := withMargin(ctx)
	defer cancel()
	for patience := time.Now().Add(stuckPatience); ; pause(ctx, nil, recheckInterval) {
		stuck, err := visitGPU(ctx, g, func(v *visit) (bool, error) {
			return true, v.destroyAll(func(r record) bool { return r.Claim.UID == claim })
		})
		if err == nil || !stuck || time.Now().After(patience) {
			return err
		}
	}
}

func (v *visit) destroyAll(matches func(record) bool) error {
	var errs []error
	for _, r := range slices.Clone(v.Records) {
		if matches(r) {
			errs = append(errs, v.destroy(r))
		}
	}
	return errors.Join(errs...)
}

func (v *visit) destroy(r record) error {
	if !r.Lost {
		start := time.Now()
		err := v.hardware.Destroy(r.Slice)
		if nvmlDuration.observe("destroy", start, err); err != nil {
			v.Records[slices.Index(v.Records, r)].Stuck = true
			return fmt.Errorf("destroy %s: %w", api.DeviceName(r.Slice), err)
		}
		v.logger.Info("Slice is gone", "claim", r.Claim, "device", api.DeviceName(r.Slice))
	}
	v.forget(r)
	v.freed.fire()
	return nil
}
