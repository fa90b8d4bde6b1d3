package dra

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

var errHung = errors.New("NVML does not answer")

// lane runs work that calls NVML, one piece at a time. Such a call cannot be
// cancelled, so the work runs apart from its caller, who can leave it behind.
type lane struct {
	turn chan struct{}
	// limit is how long work may take before it counts as hung.
	limit time.Duration
	// overdue is when the work that is running will, or nil.
	overdue atomic.Pointer[time.Time]
	// changed fires when work starts to hang, and when such work ends.
	changed *signal
}

func newLane(limit time.Duration, changed *signal) *lane {
	return &lane{turn: make(chan struct{}, 1), limit: limit, changed: changed}
}

func (l *lane) hung() bool {
	overdue := l.overdue.Load()
	return overdue != nil && !time.Now().Before(*overdue)
}

// inLane returns work's result, or an error once ctx ends or the lane hangs. The
// context that work gets ends when its caller has left.
func inLane[Result any](ctx context.Context, l *lane, work func(context.Context) (Result, error)) (Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var result, none Result
	done := make(chan error, 1)
	go l.take(ctx, func() {
		var err error
		result, err = work(ctx)
		done <- err
	})
	for changed := l.changed.next(); !l.hung(); changed = l.changed.next() {
		select {
		case err := <-done:
			return result, err
		case <-changed:
		case <-ctx.Done():
			return none, fmt.Errorf("wait for the GPU: %w", ctx.Err())
		}
	}
	return none, errHung
}

func (l *lane) take(ctx context.Context, work func()) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return
	}
	l.overdue.Store(new(time.Now().Add(l.limit)))
	alarm := time.AfterFunc(l.limit, l.changed.fire)
	work()
	l.overdue.Store(nil)
	if !alarm.Stop() {
		l.changed.fire()
	}
}
