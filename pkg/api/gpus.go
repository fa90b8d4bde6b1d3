package api

import (
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/migslice/migslice/pkg/geometry"
)

const (
	// GPUsAnnotation holds, on a Node, its plugin's [NodeReport] as JSON.
	GPUsAnnotation = "migslice.dev/gpus"
	// CordonPrefix and a GPU's UUID name an annotation on its Node. While that is
	// there, with any value, the GPU gets no new slice.
	CordonPrefix = "cordon.migslice.dev/"
)

// NodeReport says what ResourceSlices cannot: what a node does not offer, and why.
type NodeReport struct {
	// Problem is why the node offers nothing at all.
	Problem string      `json:"problem,omitempty"`
	GPUs    []GPUReport `json:"gpus,omitempty"`
}

// GPUReport is one GPU, offered or not. Of one that NVML has never answered for,
// only the index and the state are known.
type GPUReport struct {
	Index   int    `json:"index"`
	UUID    string `json:"uuid,omitempty"`
	Product string `json:"product,omitempty"`
	// Slots and Profiles are known once the GPU has been seen in MIG mode.
	Slots    int                `json:"slots,omitempty"`
	Profiles []geometry.Profile `json:"profiles,omitempty"`
	State    GPUState           `json:"state"`
	Message  string             `json:"message,omitempty"`
	Withheld []Withheld         `json:"withheld,omitempty"`
}

// GPUState is [GPUReady], or why a GPU is not offered.
type GPUState string

// The states of a GPU.
const (
	GPUReady    GPUState = "Ready"
	GPUCordoned GPUState = "Cordoned"
	// GPUMIGOff includes a GPU that has no MIG mode.
	GPUMIGOff GPUState = "MIGOff"
	// GPUResetPending means that MIG mode will be on after a reset of the GPU.
	GPUResetPending GPUState = "ResetPending"
	// GPUUnhealthy means that the GPU has had a fatal error, or NVML cannot reach it.
	GPUUnhealthy GPUState = "Unhealthy"
)

// Withheld is a place that is not offered although no claim has it.
type Withheld struct {
	geometry.Slice
	Reason  WithheldReason `json:"reason"`
	Message string         `json:"message,omitempty"`
}

// WithheldReason is why a place is withheld.
type WithheldReason string

const (
	// WithheldForeign is a slice that someone else made.
	WithheldForeign WithheldReason = "Foreign"
	// WithheldStuck is a slice whose pod has ended, and which NVML does not let go yet.
	WithheldStuck WithheldReason = "Stuck"
	// WithheldFailing is a place where creating a slice fails. It holds no slice, and
	// rules out only the places that cover all of its slots.
	WithheldFailing WithheldReason = "Failing"
)

// ReportOf returns a node's report, which is empty if no plugin has written one.
func ReportOf(node *corev1.Node) (NodeReport, error) {
	var report NodeReport
	if text, ok := node.Annotations[GPUsAnnotation]; ok {
		if err := json.Unmarshal([]byte(text), &report); err != nil {
			return NodeReport{}, fmt.Errorf("read the annotation %s of node %s: %w", GPUsAnnotation, node.Name, err)
		}
	}
	return report, nil
}

// Cordoned reports whether someone has cordoned the node's GPU with that UUID.
func Cordoned(node *corev1.Node, uuid string) bool {
	_, cordoned := node.Annotations[CordonPrefix+uuid]
	return cordoned
}
