package dra

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/mig"
)

const (
	// recheckInterval covers the changes that send us no event: a process that
	// lets go of the GPU, or a release by another plugin during a rolling update.
	recheckInterval = 250 * time.Millisecond
	// maxAttempts is how often a slice is tried before its place counts as failing.
	maxAttempts = 3
	// answerMargin leaves time to say why, before the kubelet's call times out.
	answerMargin = 3 * time.Second
)

var (
	errStillHeld = errors.New("the place is still held")
	errRefused   = errors.New("NVML refused")
)

// hopelessError means that a claim will not get a slice, however often it asks.
type hopelessError struct {
	error
}

// create makes a claim's slice, or finds it made. It waits out what may pass, since the
// kubelet would retry only after a minute: a force-deleted pod's claim, for one, is
// gone before its container is.
func (g *gpu) create(ctx context.Context, claim claimRef, slice geometry.Slice) (preparedDevice, error) {
	trying, cancel := withMargin(ctx)
	defer cancel()
	var failure error
	for attempts := 0; attempts < maxAttempts && trying.Err() == nil; {
		freed := g.freed.next()
		device, err := visitGPU(trying, g, func(v *visit) (preparedDevice, error) { return v.cut(claim, slice) })
		if err == nil {
			return device, nil
		}
		if failure == nil || trying.Err() == nil {
			failure = err
		}
		if !isNobodysFault(err) && !errors.Is(err, nvml.ERROR_IN_USE) {
			attempts++
		}
		pause(trying, freed, recheckInterval)
	}
	if ctx.Err() != nil || isNobodysFault(failure) || failure == nil {
		return preparedDevice{}, cmp.Or(failure, trying.Err())
	}
	if errors.Is(failure, errRefused) {
		// If this fails the GPU is out of reach, and so withdrawn as a whole.
		_, _ = visitGPU(ctx, g, func(v *visit) (struct{}, error) {
			v.markFailing(slice, failure, 0)
			return struct{}{}, nil
		})
	}
	return preparedDevice{}, hopelessError{failure}
}

// isNobodysFault reports whether an error says nothing against the place or its GPU.
func isNobodysFault(err error) bool {
	return errors.Is(err, errStillHeld) || errors.Is(err, errStorage) || errors.Is(err, mig.ErrNoDriver) ||
		errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}

func (v *visit) cut(claim claimRef, slice geometry.Slice) (preparedDevice, error) {
	build := v.hardware.Ensure
	if !slices.ContainsFunc(v.Records, func(r record) bool { return r.Claim.UID == claim.UID && r.Slice == slice && !r.Lost }) {
		build = v.hardware.Create
		if err := v.makeRoom(slice); err != nil {
			return preparedDevice{}, err
		}
	}
	if err := v.hardware.Listen(v.hearXID); err != nil {
		return preparedDevice{}, err
	}
	instance, err := v.occupy(record{Claim: claim, Slice: slice}, build)
	if err == nil {
		v.logger.Info("Slice is ready", "claim", claim, "device", api.DeviceName(slice), "uuid", instance.UUID)
	}
	return preparedDevice{instance, v.hardware.UUID, v.hardware.Minor}, err
}

// makeRoom is the last defence against giving one slice to two claims.
func (v *visit) makeRoom(slice geometry.Slice) error {
	switch shape := v.hardware.Shape(slice.Profile); {
	case v.Fault != nil:
		return fmt.Errorf("the GPU is unhealthy: %s", v.Fault.Cause)
	case v.mode != mig.ModeOn:
		return errors.New(v.whyOff)
	case shape == nil || shape.Size != slice.Size || !slices.Contains(shape.Starts, slice.Start):
		return errors.New("the GPU has no such device")
	}
	var held []geometry.Slice
	for _, other := range v.foreign {
		if held = append(held, other); !v.hardware.Fits(slice, held) {
			return fmt.Errorf("a slice that migslice did not make is in the way: %s", api.DeviceName(other))
		}
	}
	for _, other := range slices.Clone(v.Records) {
		switch {
		case other.Lost:
		case v.hardware.Fits(slice, append(held, other.Slice)):
			held = append(held, other.Slice)
		case !v.isUnwanted(other):
			return fmt.Errorf("%w: another claim has %s", errStillHeld, api.DeviceName(other.Slice))
		default:
			if err := v.destroy(other); err != nil {
				return err
			}
		}
	}
	return nil
}

// occupy records a place, and then builds the slice.
func (v *visit) occupy(wanted record, build func(geometry.Slice) (mig.Instance, error)) (mig.Instance, error) {
	// A caller that has left may have been followed by its Unprepare already.
	if err := v.ctx.Err(); err != nil {
		return mig.Instance{}, err
	}
	before := v.Records
	v.forget(wanted)
	v.Records = append(v.Records, wanted)
	if err := v.save(); err != nil {
		v.Records = before
		return mig.Instance{}, err
	}
	start := time.Now()
	instance, err := build(wanted.Slice)
	nvmlDuration.observe("create", start, err)
	if err == nil {
		v.Failing = slices.DeleteFunc(v.Failing, func(place failingPlace) bool { return place.Slice == wanted.Slice })
		return instance, nil
	}
	// With nothing made, the place is not ours: someone else may take it, or just has.
	if existing, listErr := v.hardware.Slices(); errors.Is(err, mig.ErrNoRoom) || listErr == nil && !slices.Contains(existing, wanted.Slice) {
		v.forget(wanted)
	}
	return mig.Instance{}, fmt.Errorf("%w: %w", errRefused, err)
}

func (v *visit) forget(gone record) {
	v.Records = slices.DeleteFunc(slices.Clone(v.Records), func(r record) bool { return r.Claim.UID == gone.Claim.UID && r.Slice == gone.Slice })
}

func (v *visit) markFailing(slice geometry.Slice, cause error, trials int) {
	v.logger.Error(cause, "Withholding a place", "device", api.DeviceName(slice))
	v.Failing = slices.DeleteFunc(v.Failing, func(place failingPlace) bool { return place.Slice == slice })
	v.Failing = append(v.Failing, failingPlace{trouble{cause.Error(), time.Now()}, slice, trials})
}

func withMargin(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithDeadline(ctx, deadline.Add(-answerMargin))
	}
	return context.WithCancel(ctx)
}
