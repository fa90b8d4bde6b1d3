package dra

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/gofrs/flock"
)

const (
	// recheckInterval covers the changes that send us no event: a process that
	// lets go of the GPU, or a release by another plugin during a rolling update.
	recheckInterval = 250 * time.Millisecond
	// answerMargin leaves time to tell the kubelet why, before its call times out.
	answerMargin = time.Second
)

// errStillHeld means that another claim has yet to be unprepared.
var errStillHeld = errors.New("the place is still held")

// gpuLock orders the work on one GPU, in this process and between processes.
type gpuLock struct {
	turn chan struct{}
	file *flock.Flock
	// released is closed and replaced, under the lock, when a slice goes.
	released chan struct{}
}

func newGPULock(path string) *gpuLock {
	return &gpuLock{turn: make(chan struct{}, 1), file: flock.New(path), released: make(chan struct{})}
}

// do runs work under the lock. If work meets a passing conflict, do waits without
// the lock and runs it again, since the kubelet would retry only after a minute.
func (l *gpuLock) do(ctx context.Context, work func() error) error {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-answerMargin))
		defer cancel()
	}
	var conflict error
	for ctx.Err() == nil {
		released, err := l.once(ctx, work)
		if !errors.Is(err, errStillHeld) && !errors.Is(err, nvml.ERROR_IN_USE) {
			return err
		}
		conflict = err
		select {
		case <-released:
		case <-time.After(recheckInterval):
		case <-ctx.Done():
		}
	}
	return errors.Join(conflict, ctx.Err())
}

func (l *gpuLock) once(ctx context.Context, work func() error) (released <-chan struct{}, err error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, fmt.Errorf("wait for the GPU's lock: %w", ctx.Err())
	}
	if err := l.file.Lock(); err != nil {
		return nil, fmt.Errorf("lock the GPU: %w", err)
	}
	defer l.file.Close()
	return l.released, work()
}

// wakeWaiters must be called from work.
func (l *gpuLock) wakeWaiters() {
	close(l.released)
	l.released = make(chan struct{})
}
