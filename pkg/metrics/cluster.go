// Package metrics exports to Prometheus what `kubectl migslice status` shows.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/status"
)

var (
	slots   = prometheus.NewDesc("migslice_slots", "Slots of a node's GPUs, by state.", []string{"node", "state"}, nil)
	gpus    = prometheus.NewDesc("migslice_gpus", "GPUs of a node, by state.", []string{"node", "state"}, nil)
	fitting = prometheus.NewDesc("migslice_fitting_slices", "Slices of a profile that could be cut now, if no others were.", []string{"profile"}, nil)
	waiting = prometheus.NewDesc("migslice_waiting_pods", "Pods that have no slices yet, by reason.", []string{"reason"}, nil)
	// Two labels are spelled as DCGM's exporter spells them, so that the series can be joined.
	sliceInfo = prometheus.NewDesc("migslice_slice_info", "1 for each container and slice that it uses.",
		[]string{"namespace", "pod", "container", "node", "profile", "UUID", "GPU_I_ID"}, nil)
)

// slotStates folds the uses of a slot into fewer, as each is a series for every node.
var slotStates = map[status.Use]string{
	status.InUse: "used", status.Starting: "used",
	status.Free:     "free",
	status.Unusable: "stranded",
	status.Foreign:  "foreign",
	status.Stuck:    "withheld", status.Failing: "withheld",
	status.Unhealthy: "out_of_service", status.NotOffered: "out_of_service",
}

// Cluster is a collector that takes a snapshot for each scrape. The snapshot has the
// running pods as well as the pending ones.
type Cluster func() status.Snapshot

// Describe implements [prometheus.Collector].
func (Cluster) Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{slots, gpus, fitting, waiting, sliceInfo} {
		descriptions <- description
	}
}

// Collect implements [prometheus.Collector].
func (c Cluster) Collect(metrics chan<- prometheus.Metric) {
	snapshot := c()
	overview, err := status.Query{}.Build(snapshot)
	if err != nil {
		metrics <- prometheus.NewInvalidMetric(slots, err)
		return
	}
	gauge := func(description *prometheus.Desc, value int, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, float64(value), labels...)
	}
	slotCounts, gpuCounts := countByNode(overview.GPUs)
	for key, count := range slotCounts {
		gauge(slots, count, key.node, key.state)
	}
	for key, count := range gpuCounts {
		gauge(gpus, count, key.node, key.state)
	}
	for profile, count := range overview.Fits {
		gauge(fitting, count, string(profile))
	}
	waiters := map[string]int{api.ReasonNoCapacity: 0}
	for _, waiter := range overview.Waiting {
		waiters[waiter.Reason]++
	}
	for reason, count := range waiters {
		gauge(waiting, count, reason)
	}
	for use := range containerSlices(snapshot, overview.Slices) {
		gauge(sliceInfo, 1, use.namespace, use.pod, use.container, use.node, use.profile, use.gpuUUID, use.gpuInstanceID)
	}
}

type nodeState struct {
	node, state string
}

func countByNode(all []status.GPU) (slots, gpus map[nodeState]int) {
	slots, gpus = map[nodeState]int{}, map[nodeState]int{}
	for _, gpu := range all {
		gpus[nodeState{gpu.Node, string(gpu.State)}]++
		for _, state := range slotStates {
			slots[nodeState{gpu.Node, state}] += 0
		}
		for _, segment := range gpu.Segments {
			slots[nodeState{gpu.Node, slotStates[segment.Use]}] += segment.Size
		}
	}
	return slots, gpus
}
