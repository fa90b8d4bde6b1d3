// Package simulate replays requests for slices through the allocator's placement
// code, and through two yardsticks: a static partition, and GPUs without geometry.
package simulate

import (
	"container/heap"
	"maps"
	"math"
	"slices"

	"github.com/migslice/migslice/pkg/geometry"
)

// Request asks for one slice. Times are in seconds.
type Request struct {
	Arrival, Duration float64
	Profile           geometry.Profile
}

// Workload is requests in the order of their arrival.
type Workload struct {
	Requests []Request
	// WarmUp is how many of the first only fill the cluster, and are not counted.
	WarmUp int
}

// cluster is a way to serve requests, which it knows by their positions.
type cluster interface {
	// arrive is called once for each request, before it is first tried.
	arrive()
	// place reports whether the request runs now, and which others moved for that.
	place(request int, profile geometry.Profile) (moved []int, ok bool)
	release(request int)
}

// replay is one run of a workload on a cluster.
type replay struct {
	Workload
	cluster cluster
	// queueing means that a request that does not fit waits. Otherwise it is lost.
	queueing bool

	// starts is NaN for a request that never ran.
	starts, ends []float64
	running      endings
	// waiting has the queue of each profile.
	waiting map[geometry.Profile][]int
	moves   int
}

func run(w Workload, c cluster, queueing bool) *replay {
	r := &replay{
		Workload: w, cluster: c, queueing: queueing, waiting: map[geometry.Profile][]int{},
		starts: slices.Repeat([]float64{math.NaN()}, len(w.Requests)), ends: make([]float64, len(w.Requests)),
	}
	for i, request := range w.Requests {
		r.advance(request.Arrival)
		c.arrive()
		if (len(r.waiting[request.Profile]) > 0 || !r.start(i, request.Arrival)) && queueing {
			r.waiting[request.Profile] = append(r.waiting[request.Profile], i)
		}
	}
	r.advance(math.Inf(1))
	return r
}

func (r *replay) start(request int, now float64) bool {
	moved, ok := r.cluster.place(request, r.Requests[request].Profile)
	if !ok {
		return false
	}
	for _, other := range moved {
		r.ends[other] += MoveSeconds
	}
	if request >= r.WarmUp {
		r.moves += len(moved)
	}
	r.starts[request], r.ends[request] = now, now+r.Requests[request].Duration
	heap.Push(&r.running, ending{r.ends[request], request})
	return true
}

// advance ends the requests that are done by a time, and hands on their slices.
func (r *replay) advance(until float64) {
	for len(r.running) > 0 && r.running[0].at <= until {
		next := heap.Pop(&r.running).(ending)
		if r.ends[next.id] > next.at {
			heap.Push(&r.running, ending{r.ends[next.id], next.id})
		} else {
			r.cluster.release(next.id)
		}
		// Requests that end together free their slices together.
		if len(r.waiting) > 0 && (len(r.running) == 0 || r.running[0].at > next.at) {
			r.serveWaiters(next.at)
		}
	}
}

// serveWaiters goes by age. As in the allocator, one that does not fit blocks nobody.
func (r *replay) serveWaiters(now float64) {
	hopeful := slices.Collect(maps.Keys(r.waiting))
	for len(hopeful) > 0 {
		profile := slices.MinFunc(hopeful, func(a, b geometry.Profile) int { return r.waiting[a][0] - r.waiting[b][0] })
		queue := r.waiting[profile]
		switch {
		case !r.start(queue[0], now):
		case len(queue) == 1:
			delete(r.waiting, profile)
		default:
			r.waiting[profile] = queue[1:]
			continue
		}
		hopeful = slices.DeleteFunc(hopeful, func(other geometry.Profile) bool { return other == profile })
	}
}

type ending struct {
	at float64
	id int
}

// endings is a heap, with the earliest first.
type endings []ending

func (e endings) Len() int           { return len(e) }
func (e endings) Less(i, j int) bool { return e[i].at < e[j].at }
func (e endings) Swap(i, j int)      { e[i], e[j] = e[j], e[i] }
func (e *endings) Push(item any)     { *e = append(*e, item.(ending)) }

func (e *endings) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}
