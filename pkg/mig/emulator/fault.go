package emulator

import (
	"slices"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/migslice/migslice/pkg/geometry"
)

// Call names an NVML call that changes a GPU.
type Call string

// The calls that can be made slow or made to fail.
const (
	CreateGPUInstance      Call = "CreateGpuInstance"
	CreateComputeInstance  Call = "CreateComputeInstance"
	DestroyComputeInstance Call = "DestroyComputeInstance"
	DestroyGPUInstance     Call = "DestroyGpuInstance"
)

// Fault makes a call slow, or makes it fail without effect, or both.
type Fault struct {
	Call Call `json:"call"`
	// Profile, if set, spares the slices of other profiles.
	Profile geometry.Profile `json:"profile,omitempty"`
	Delay   time.Duration    `json:"delay,omitempty"`
	Return  nvml.Return      `json:"return,omitempty"`
	// Times is how many calls the fault hits; 0 means all.
	Times int `json:"times,omitempty"`
}

// takeFault returns the first fault that hits a call, or one that does nothing.
func (s *state) takeFault(call Call, profile geometry.Profile) Fault {
	for i, fault := range s.Faults {
		if fault.Call != call || fault.Profile != "" && fault.Profile != profile {
			continue
		}
		switch {
		case fault.Times == 1:
			s.Faults = slices.Delete(s.Faults, i, i+1)
		case fault.Times > 1:
			s.Faults[i].Times--
		}
		return fault
	}
	return Fault{}
}
