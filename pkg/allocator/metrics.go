package allocator

import (
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/migslice/migslice/pkg/metrics"
	"github.com/migslice/migslice/pkg/status"
)

var (
	allocationDuration = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "migslice_allocation_duration_seconds", Help: "Time from a pod's being free to be placed until it has its slices.",
		Buckets: []float64{.01, .025, .05, .1, .25, 1, 5, 30, 120, 600, 3600, 4 * 3600, 24 * 3600},
	})
	evictions = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "migslice_evictions_total", Help: "Pods evicted to make room for a waiter.",
	}, []string{"cause"})
	evictionsFor = map[purpose]prometheus.Counter{preempting: evictions.WithLabelValues("preemption"), moving: evictions.WithLabelValues("defragmentation")}
)

// collectors are the leader's alone, so that no series comes twice.
func (a *allocator) collectors() []prometheus.Collector {
	return []prometheus.Collector{allocationDuration, evictions, metrics.Cluster(func() (snapshot status.Snapshot) {
		a.update(func(s *state) { snapshot = s.snapshot() })
		return snapshot
	})}
}

func (s *state) snapshot() status.Snapshot {
	snapshot := status.Snapshot{Claims: slices.Collect(maps.Values(s.claims))}
	for _, p := range s.pods {
		if !p.isStandIn {
			snapshot.Pods = append(snapshot.Pods, p.Pod)
		}
	}
	for _, n := range s.nodes {
		snapshot.ResourceSlices = slices.AppendSeq(snapshot.ResourceSlices, maps.Values(n.pool))
		if n.object != nil {
			snapshot.Nodes = append(snapshot.Nodes, n.object)
		}
	}
	return snapshot
}
