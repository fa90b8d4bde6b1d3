package dra

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var (
	prepareDuration = durations("migslice_prepare_duration_seconds", "Time that the kubelet's call took for one claim.", "prepare", "unprepare")
	nvmlDuration    = durations("migslice_nvml_duration_seconds", "Time that NVML took over one slice.", "create", "destroy")
)

// operations is a histogram by operation and result.
type operations struct {
	*prometheus.HistogramVec
}

// durations starts each series at zero, so that a rate shows the first error too.
func durations(name, help string, names ...string) operations {
	histogram := promauto.With(metrics.Registry).NewHistogramVec(prometheus.HistogramOpts{
		Name: name, Help: help, Buckets: []float64{.01, .025, .05, .1, .25, .5, 1, 2.5, 5, 15, 45},
	}, []string{"operation", "result"})
	for _, operation := range names {
		histogram.WithLabelValues(operation, "success")
		histogram.WithLabelValues(operation, "error")
	}
	return operations{histogram}
}

func (o operations) observe(operation string, start time.Time, err error) {
	result := "success"
	if err != nil {
		result = "error"
	}
	o.WithLabelValues(operation, result).Observe(time.Since(start).Seconds())
}
