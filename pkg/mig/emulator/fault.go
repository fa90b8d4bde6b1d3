package emulator

import (
	"os"
	"slices"
	"syscall"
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

// Moment is before or after a call takes effect.
type Moment string

// The moments.
const (
	Before Moment = "before"
	After  Moment = "after"
)

// Fault makes a call slow, makes it fail without effect, or kills its caller.
type Fault struct {
	Call Call `json:"call"`
	// Profile and Start, if set, spare the other slices.
	Profile geometry.Profile `json:"profile,omitempty"`
	Start   *int             `json:"start,omitempty"`
	// Kill sends SIGKILL to the calling process.
	Kill   Moment        `json:"kill,omitempty"`
	Delay  time.Duration `json:"delay,omitempty"`
	Return nvml.Return   `json:"return,omitempty"`
	// Times is how many calls the fault hits; 0 means all.
	Times int `json:"times,omitempty"`
}

// takeFault returns the first fault that hits a call, or one that does nothing.
func (s *state) takeFault(call Call, slice geometry.Slice) Fault {
	for i, fault := range s.Faults {
		if fault.Call != call || fault.Profile != "" && fault.Profile != slice.Profile || fault.Start != nil && *fault.Start != slice.Start {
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

func (f Fault) killAt(moment Moment) {
	if f.Kill == moment {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
}
