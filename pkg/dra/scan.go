package dra

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/mig"
)

const (
	// faultScans is for how many scans, at least, a fault keeps a GPU withdrawn.
	faultScans = 6
	// maxTrialDoublings bounds the pause between trials of a failing place, which
	// starts at one scan.
	maxTrialDoublings = 6
)

// keepScanning looks for what NVML sends no event for, until ctx ends.
func (g *gpu) keepScanning(ctx context.Context) {
	for ctx.Err() == nil {
		asked := g.rescan.next()
		g.scanOnce(ctx)
		pause(ctx, asked, g.ScanInterval)
	}
}

// scanOnce has no result: what it runs into shows in the GPU's report.
func (g *gpu) scanOnce(ctx context.Context) {
	if _, err := visitGPU(ctx, g, func(v *visit) (struct{}, error) { return struct{}{}, v.scan() }); err != nil {
		klog.FromContext(ctx).V(2).Info("A scan was incomplete", "gpu", g.index, "reason", err)
	}
}

func (v *visit) scan() error {
	err := errors.Join(v.destroyAll(v.isUnwanted), v.checkHealth())
	if v.mode == mig.ModeOn && v.Fault == nil {
		v.tryFailingPlaces()
	}
	// An open session would stand in the way of a driver upgrade, and of a reset.
	if !v.isInUse() || v.Fault != nil {
		v.hardware.Close()
		return err
	}
	return errors.Join(err, v.hardware.Listen(v.hearXID))
}

func (v *visit) isInUse() bool {
	return slices.ContainsFunc(v.Records, func(r record) bool { return !r.Lost })
}

// checkHealth counts a GPU as repaired once the driver has no complaint and none of
// the slices that saw the fault is left. A reset brings about both.
func (v *visit) checkHealth() error {
	damage, err := v.hardware.Damage()
	switch {
	case err != nil || v.mode != mig.ModeOn:
	case v.Fault == nil && damage != "":
		v.Fault = &trouble{damage, time.Now()}
	case v.Fault != nil && damage == "" && !v.isInUse() && time.Since(v.Fault.Since) >= faultScans*v.ScanInterval:
		v.Fault = nil
	}
	return err
}

// tryFailingPlaces makes and destroys a slice, so that no pod has to find out whether
// its place works again.
func (v *visit) tryFailingPlaces() {
	for _, place := range slices.Clone(v.Failing) {
		if time.Since(place.Since) < v.ScanInterval<<min(place.Trials, maxTrialDoublings) || v.makeRoom(place.Slice) != nil {
			continue
		}
		trial := record{Slice: place.Slice, Stuck: true}
		if _, err := v.occupy(trial, v.hardware.Create); err == nil {
			v.logger.Info("A place works again", "device", api.DeviceName(place.Slice))
		} else {
			v.markFailing(place.Slice, err, place.Trials+1)
		}
		// If it will not go, it is withheld like any that is stuck.
		_ = v.destroyAll(func(r record) bool { return r == trial })
	}
}
