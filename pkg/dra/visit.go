package dra

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"k8s.io/klog/v2"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/mig"
)

// visit is one turn at a GPU.
type visit struct {
	*gpu
	// ctx ends when nobody waits for the outcome any more.
	ctx    context.Context
	logger klog.Logger
	unlock func()

	checkpoint
	// stored is the checkpoint as the disk has it.
	stored []byte
	// xid is the one of [gpu.heard] that the checkpoint has taken over.
	xid *trouble

	mode mig.Mode
	// whyOff goes with a mode other than on.
	whyOff string
	// foreign are the slices that someone else made.
	foreign []geometry.Slice
}

func (v *visit) begin() (err error) {
	library, err := v.library()
	if err != nil {
		return err
	}
	if err := v.hardware.Open(library); err != nil {
		return err
	}
	if v.unlock, err = v.store.lock(v.hardware.UUID); err != nil {
		return err
	}
	rebuilt, err := v.load()
	if err != nil {
		return err
	}
	if v.xid = v.heard.Load(); v.xid != nil {
		v.Fault = v.xid
	}
	if err := v.settleMode(); err != nil {
		return err
	}
	var existing []geometry.Slice
	if v.mode == mig.ModeOn {
		if err := v.hardware.ReadProfiles(v.logger); err != nil {
			return err
		}
		if existing, err = v.hardware.Slices(); err != nil {
			return err
		}
	}
	v.match(existing, rebuilt)
	if node := v.node.Load(); node != nil && v.mode == mig.ModeOn {
		v.Unserved = isStatic(node, len(v.foreign) > 0)
	}
	return nil
}

// load falls back on the CDI specs, which name the slices of each prepared claim. A
// slice that is in neither is someone else's as far as we can tell, and is left alone.
func (v *visit) load() (rebuilt bool, err error) {
	c, err := v.store.load(v.hardware.UUID)
	switch {
	case err == nil:
		v.stored, v.checkpoint = c.encode(), c.inBoot(v.bootID, v.index)
		return false, nil
	case errors.Is(err, fs.ErrNotExist):
		v.checkpoint = checkpoint{BootID: v.bootID, Unserved: true}
		v.stored = v.encode()
	case errors.Is(err, errCorrupt):
		v.logger.Error(err, "Rebuilding the checkpoint from the CDI specs")
		v.checkpoint = checkpoint{BootID: v.bootID}
	default:
		return false, err
	}
	v.Records, err = v.specs.records(v.index)
	return true, err
}

// settleMode turns MIG mode on where that is ours to do.
func (v *visit) settleMode() (err error) {
	if v.mode, err = v.hardware.Mode(); err != nil {
		return err
	}
	if v.mode == mig.ModeOff {
		v.Unserved = v.Unserved || !v.hardware.ForgetsMode() || v.Driver == v.hardware.DriverVersion
		if v.Unserved {
			err = v.mayEnableMIG(v.hardware.UUID)
		}
		if err == nil {
			v.mode, err = v.hardware.Enable()
		}
		if err == nil {
			v.logger.Info("Turned MIG mode on", "mode", v.mode, "restored", !v.Unserved)
		}
	}
	switch v.mode {
	case mig.ModeOn:
		v.Driver = v.hardware.DriverVersion
	case mig.ModeOff:
		v.whyOff = fmt.Sprintf("MIG mode is off: %v", err)
	case mig.ModePending:
		v.whyOff = fmt.Sprintf("MIG mode will be on after a reset (nvidia-smi --gpu-reset -i %d) or a reboot", v.index)
	default:
		v.whyOff = "the GPU has no MIG mode"
	}
	return nil
}

// match tells our slices from others', and gives up each place where ours is not. Such
// a record is what a crash has left, unless its claim is prepared.
func (v *visit) match(existing []geometry.Slice, rebuilt bool) {
	var kept []record
	for _, r := range v.Records {
		if i := slices.Index(existing, r.Slice); i >= 0 && !r.Lost {
			kept, existing = append(kept, r), slices.Delete(existing, i, i+1)
		} else if r.Lost || !rebuilt && !v.isUnwanted(r) && v.specs.exists(r.Claim.UID) {
			r.Lost = true
			kept = append(kept, r)
		}
	}
	v.Records, v.foreign = kept, existing
}

func (v *visit) isUnwanted(r record) bool {
	return r.Stuck || v.store.isReleased(r.Claim.UID)
}

func (v *visit) save() error {
	if data := v.encode(); !bytes.Equal(data, v.stored) {
		if err := v.store.save(v.hardware.UUID, v.checkpoint); err != nil {
			return err
		}
		v.stored = data
	}
	return nil
}

// end can do without the disk: what must not be lost was saved before it was done.
func (v *visit) end() {
	defer v.unlock()
	v.seen.Store(v.describe())
	if err := v.save(); err != nil {
		v.logger.Error(err, "Could not update the checkpoint")
	} else {
		v.heard.CompareAndSwap(v.xid, nil)
	}
}

// abandon ends a visit that could not begin. The next one starts NVML anew.
func (v *visit) abandon(cause error) {
	if v.unlock != nil {
		v.unlock()
	}
	v.hardware.Close()
	failed, _ := v.view()
	failed.UUID, failed.Product = v.hardware.UUID, v.hardware.ProductName
	failed.State, failed.Message = api.GPUUnhealthy, cause.Error()
	v.seen.Store(&failed)
}
