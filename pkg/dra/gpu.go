package dra

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/migslice/migslice/pkg/mig"
)

// gpu is the GPU at one of NVML's indexes. Nothing that it does waits for another.
type gpu struct {
	*host
	index int
	lane  *lane
	// hardware belongs to the work in the lane.
	hardware *mig.GPU
	// freed fires when a slice has gone, and rescan asks for a scan.
	freed, rescan signal

	// seen is nil until the first visit has ended.
	seen atomic.Pointer[view]
	// heard is a fatal XID that the checkpoint does not have yet.
	heard atomic.Pointer[trouble]
}

func newGPU(h *host, index int) *gpu {
	return &gpu{host: h, index: index, lane: newLane(h.NVMLTimeout, &h.changed), hardware: mig.NewGPU(index)}
}

func (g *gpu) hearXID(xid uint64) {
	g.heard.Store(&trouble{fmt.Sprintf("fatal error XID %d", xid), time.Now()})
	g.changed.fire()
	g.rescan.fire()
}

// mayHave looks without the lane, so that a busy GPU delays no other GPU's claims.
func (g *gpu) mayHave(claim types.UID) bool {
	seen, _ := g.view()
	stored, err := g.store.load(seen.UUID)
	if errors.Is(err, fs.ErrNotExist) {
		return seen.UUID == "" || checkpoint{Records: seen.records}.has(claim)
	}
	return err != nil || stored.has(claim)
}

// visitGPU runs work in the GPU's lane and under its lock, with the checkpoint and the
// hardware in agreement. It then saves the one and publishes a view of both.
func visitGPU[Result any](ctx context.Context, g *gpu, work func(*visit) (Result, error)) (Result, error) {
	return inLane(ctx, g.lane, func(ctx context.Context) (result Result, err error) {
		v := &visit{gpu: g, ctx: ctx, logger: klog.FromContext(ctx).WithValues("gpu", g.index)}
		before, _ := g.view()
		defer func() {
			if after, _ := g.view(); !reflect.DeepEqual(before, after) {
				g.changed.fire()
			}
		}()
		if err := v.begin(); err != nil {
			v.abandon(err)
			return result, err
		}
		defer v.end()
		return work(v)
	})
}
