package api

// More reasons of [AllocatedCondition].
const (
	// ReasonQueued means that Kueue has not admitted the pod.
	ReasonQueued = "Queued"
	// ReasonGated means that someone else's scheduling gate holds the pod.
	ReasonGated = "Gated"
	// ReasonFragmented means that enough slots are free, but not where the pod's
	// profiles can start.
	ReasonFragmented = "Fragmented"
	// ReasonGPUUnhealthy means that the GPUs that could take the pod are out of service.
	ReasonGPUUnhealthy = "GPUUnhealthy"
)
