package dra

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/inventory"
	"github.com/migslice/migslice/pkg/mig"
)

// gpu keeps one GPU's slices in step with its checkpoint.
type gpu struct {
	*mig.GPU
	checkpoint checkpoint
	lock       *gpuLock
}

func newGPU(hardware *mig.GPU, dataDir, bootID string) *gpu {
	stem := filepath.Join(dataDir, hardware.UUID)
	return &gpu{GPU: hardware, checkpoint: checkpoint{stem + ".json", bootID}, lock: newGPULock(stem + ".lock")}
}

// records reads the checkpoint. A GPU's index can change when the node reboots.
func (g *gpu) records() ([]record, error) {
	records, err := g.checkpoint.load()
	for i := range records {
		records[i].Slice.GPU = g.Index
	}
	return records, err
}

// foreignSlices returns the slices on the GPU that someone else made.
func (g *gpu) foreignSlices(records []record) ([]geometry.Slice, error) {
	existing, err := g.Slices()
	return slices.DeleteFunc(existing, func(slice geometry.Slice) bool {
		return slices.ContainsFunc(records, func(r record) bool { return r.Slice == slice })
	}), err
}

// offer returns what can be cut around the foreign slices, and those.
func (g *gpu) offer(ctx context.Context) (offered inventory.GPU, foreign []geometry.Slice, err error) {
	err = g.lock.do(ctx, func() error {
		records, err := g.records()
		if err == nil {
			foreign, err = g.foreignSlices(records)
		}
		return err
	})
	offered = g.GPU.GPU
	offered.GPU = offered.Around(foreign)
	return offered, foreign, err
}

// create makes a claim's slice, or finds it made. While another claim is in the
// way it waits: a force-deleted pod's claim is gone before its container is.
func (g *gpu) create(ctx context.Context, claim claimRef, slice geometry.Slice) (instance mig.Instance, err error) {
	err = g.lock.do(ctx, func() error {
		records, err := g.records()
		if err != nil {
			return err
		}
		wanted := record{Claim: claim, Slice: slice}
		others := slices.DeleteFunc(slices.Clone(records), func(r record) bool { return r == wanted })
		if err := g.checkRoom(slice, others, records); err != nil {
			return err
		}
		if len(others) == len(records) {
			if err := g.checkpoint.save(append(records, wanted)); err != nil {
				return err
			}
		}
		if instance, err = g.Ensure(slice); err == nil {
			klog.FromContext(ctx).Info("Slice is ready", "claim", claim, "device", api.DeviceName(slice), "uuid", instance.UUID)
			return nil
		}
		// With nothing made, the place is not ours, and someone else may take it.
		if existing, listErr := g.Slices(); listErr == nil && !slices.Contains(existing, slice) {
			return errors.Join(err, g.checkpoint.save(others))
		}
		return err
	})
	return instance, err
}

// checkRoom is the last defence against giving one slice to two claims.
func (g *gpu) checkRoom(slice geometry.Slice, others, all []record) error {
	var held []geometry.Slice
	for _, other := range others {
		if held = append(held, other.Slice); !g.Fits(slice, held) {
			return fmt.Errorf("%w: claim %s has %s", errStillHeld, other.Claim, api.DeviceName(other.Slice))
		}
	}
	foreign, err := g.foreignSlices(all)
	for _, other := range foreign {
		if held = append(held, other); !g.Fits(slice, held) {
			return fmt.Errorf("a slice that migslice did not make is in the way: %s", api.DeviceName(other))
		}
	}
	return err
}

// destroy removes a claim's slices from the GPU, if it has any there.
func (g *gpu) destroy(ctx context.Context, claim types.UID) error {
	isClaims := func(r record) bool { return r.Claim.UID == claim }
	// Looking first keeps a busy GPU from delaying the claims of other GPUs.
	if records, err := g.records(); err != nil || !slices.ContainsFunc(records, isClaims) {
		return err
	}
	return g.lock.do(ctx, func() error {
		records, err := g.records()
		if err != nil {
			return err
		}
		for _, r := range records {
			if !isClaims(r) {
				continue
			}
			if err := g.Destroy(r.Slice); err != nil {
				return fmt.Errorf("remove %s: %w", api.DeviceName(r.Slice), err)
			}
			klog.FromContext(ctx).Info("Slice is gone", "claim", r.Claim, "device", api.DeviceName(r.Slice))
		}
		defer g.lock.wakeWaiters()
		return g.checkpoint.save(slices.DeleteFunc(records, isClaims))
	})
}
