// Package emulator is a machine of MIG GPUs behind go-nvml's interface. It
// refuses what the hardware refuses, and keeps its state in a directory, so that
// slices outlive the process that made them and other processes can see them.
//
// It has the NVML calls that MIG management and CDI generation need. Any other
// call panics.
package emulator

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"github.com/google/uuid"

	"github.com/migslice/migslice/pkg/gpumodel"
)

// Machine is the GPUs of one node.
type Machine struct {
	gpus []*GPU
}

// Open returns the machine whose state is in dir. A new GPU is empty, with MIG
// mode on. The machine's name seeds its UUIDs.
func Open(dir, name string, models []gpumodel.Model) (*Machine, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, fmt.Errorf("create the emulator's state directory: %w", err)
	}
	machine := &Machine{}
	for index, model := range models {
		machine.gpus = append(machine.gpus, &GPU{
			model: model,
			index: index,
			uuid:  "GPU-" + deriveUUID(fmt.Sprintf("%s/%d/%s", name, index, model.ID)),
			path:  filepath.Join(dir, fmt.Sprintf("gpu-%d-%s", index, model.ID)),
		})
	}
	return machine, nil
}

// GPUs returns the machine's GPUs in NVML's order.
func (m *Machine) GPUs() []*GPU {
	return m.gpus
}

// GPU lets a test look at and disturb one GPU from outside NVML.
type GPU struct {
	model gpumodel.Model
	index int
	uuid  string
	path  string
}

// Instances returns the GPU instances that exist now.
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

// SetMIG turns MIG mode on or off as a reset does: all instances go.
func (g *GPU) SetMIG(enabled bool) error {
	return g.update(func(s *state) { s.MIGOff, s.Instances = !enabled, nil })
}

// SetFaults replaces the GPU's faults.
func (g *GPU) SetFaults(faults ...Fault) error {
	return g.update(func(s *state) { s.Faults = faults })
}

func (g *GPU) load() (state, error) {
	var s state
	data, err := os.ReadFile(g.path + ".json")
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &s)
	}
	if err != nil {
		return state{}, fmt.Errorf("read the emulated GPU in %s.json: %w", g.path, err)
	}
	return s, nil
}

func (g *GPU) update(change func(*state)) error {
	lock := flock.New(g.path + ".lock")
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("lock emulated GPU %d: %w", g.index, err)
	}
	defer lock.Close()
	s, err := g.load()
	if err != nil {
		return err
	}
	change(&s)
	data, err := json.Marshal(s)
	if err != nil {
		return fmt.Errorf("encode emulated GPU %d: %w", g.index, err)
	}
	return renameio.WriteFile(g.path+".json", data, 0o600)
}

// deriveUUID hashes as the driver does, so a slice made anew can get the UUID of
// an earlier one.
func deriveUUID(seed string) string {
	return uuid.NewSHA1(uuid.NameSpaceOID, []byte(seed)).String()
}
