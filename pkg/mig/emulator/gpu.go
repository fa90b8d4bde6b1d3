package emulator

import (
	"github.com/migslice/migslice/pkg/gpumodel"
)

// GPU lets a test look at and disturb one GPU from outside NVML.
type GPU struct {
	file[state]
	model gpumodel.Model
	index int
	uuid  string
}

// Condition is what is the matter with a GPU. The zero value is a healthy, idle one.
type Condition struct {
	// Lost makes every call fail with GPU_IS_LOST, until a reset.
	Lost bool `json:"lost,omitempty"`
	// NeedsReset is what the driver then advises, until a reset.
	NeedsReset bool `json:"needsReset,omitempty"`
	// Hung makes every call block.
	Hung bool `json:"hung,omitempty"`
	// Busy means that a process runs on the whole GPU.
	Busy bool `json:"busy,omitempty"`
	// Monitored means that a client such as DCGM has the GPU open, which on Ampere
	// leaves a change of MIG mode pending.
	Monitored bool `json:"monitored,omitempty"`
}

// UUID returns the GPU's UUID.
func (g *GPU) UUID() string {
	return g.uuid
}

// Instances returns the GPU instances that exist now. They must not be modified.
func (g *GPU) Instances() ([]Instance, error) {
	s, err := g.load()
	return s.Instances, err
}

// History returns the latest creations and destructions of GPU instances,
// oldest first.
func (g *GPU) History() ([]Event, error) {
	s, err := g.load()
	return s.History, err
}

// MIG reports whether MIG mode is on.
func (g *GPU) MIG() (bool, error) {
	s, err := g.load()
	return !s.MIGOff, err
}

// SetMIG resets the GPU with MIG mode on or off.
func (g *GPU) SetMIG(enabled bool) error {
	return g.update(func(s *state) {
		s.reset()
		s.MIGOff = !enabled
	})
}

// Reset repairs the GPU and applies a pending MIG mode. All instances go.
func (g *GPU) Reset() error {
	return g.update((*state).reset)
}

// SetCondition replaces the GPU's condition.
func (g *GPU) SetCondition(condition Condition) error {
	return g.update(func(s *state) { s.Condition = condition })
}

// SetFaults replaces the GPU's faults.
func (g *GPU) SetFaults(faults ...Fault) error {
	return g.update(func(s *state) { s.Faults = faults })
}

// RaiseXID sends an error to those who are listening now.
func (g *GPU) RaiseXID(xid uint64) error {
	return g.update(func(s *state) { s.XIDs = append(s.XIDs, xid) })
}

func (g *GPU) isAmpere() bool {
	return g.model.Architecture == "Ampere"
}
