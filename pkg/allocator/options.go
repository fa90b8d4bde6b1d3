package allocator

import (
	"errors"
	"time"

	"github.com/migslice/migslice/pkg/firstfit"
)

// Options say how pods are placed.
type Options struct {
	Placement firstfit.Policy
	// DrainAfter is the least that a pod waits before later ones are kept off a place for it.
	DrainAfter time.Duration
	// At most MaxMoves pods are moved within any MoveWindow. Zero turns moves off.
	MaxMoves   int
	MoveWindow time.Duration
}

// DefaultOptions are also the chart's.
func DefaultOptions() Options {
	return Options{Placement: firstfit.Packed, DrainAfter: 30 * time.Second, MaxMoves: 10, MoveWindow: time.Minute}
}

func (o Options) validate() error {
	switch {
	case o.DrainAfter < time.Second:
		return errors.New("the wait before a drain must be at least 1s")
	case o.MaxMoves < 0 || o.MoveWindow <= 0:
		return errors.New("the limit on moves must not be negative, and its window must be above 0")
	}
	return nil
}
