package dra

import (
	"context"
	"sync"
	"time"
)

// signal wakes all who wait for it. The zero value is ready for use.
type signal struct {
	mutex   sync.Mutex
	waiting chan struct{}
}

// next returns a channel that the next fire closes. Call it before looking at what
// the signal is about.
func (s *signal) next() <-chan struct{} {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.waiting == nil {
		s.waiting = make(chan struct{})
	}
	return s.waiting
}

func (s *signal) fire() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.waiting != nil {
		close(s.waiting)
		s.waiting = nil
	}
}

// pause ends early on an event, or with ctx.
func pause(ctx context.Context, event <-chan struct{}, longest time.Duration) {
	select {
	case <-event:
	case <-time.After(longest):
	case <-ctx.Done():
	}
}
