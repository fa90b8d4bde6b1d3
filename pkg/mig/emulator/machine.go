// Package emulator is a machine of MIG GPUs behind go-nvml's interface. It
// refuses what the hardware refuses, and keeps its state in a directory, so that
// slices outlive the process that made them and other processes can see them.
//
// It has the NVML calls that MIG management, health checks and CDI generation need.
// Any other call panics.
package emulator

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/uuid"

	"github.com/migslice/migslice/pkg/gpumodel"
	"github.com/migslice/migslice/pkg/mig"
)

// ErrModuleInUse means that an open NVML session pins the kernel module.
var ErrModuleInUse = errors.New("the kernel module is in use")

// Machine is the GPUs of one node, and their driver.
type Machine struct {
	gpus []*GPU
	host *file[hostState]
	// modulePath is locked, shared, by each open NVML session.
	modulePath string
}

type hostState struct {
	Reboots  int  `json:"reboots,omitempty"`
	NoDriver bool `json:"noDriver,omitempty"`
}

// Open returns the machine whose state is in dir. A new GPU is empty, with MIG
// mode on. The machine's name seeds its UUIDs.
func Open(dir, name string, models []gpumodel.Model) (*Machine, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, fmt.Errorf("create the emulator's state directory: %w", err)
	}
	machine := &Machine{host: &file[hostState]{stem: filepath.Join(dir, "host")}, modulePath: filepath.Join(dir, "module.lock")}
	for index, model := range models {
		if err := checkNames(model); err != nil {
			return nil, err
		}
		machine.gpus = append(machine.gpus, &GPU{
			model: model,
			index: index,
			uuid:  "GPU-" + deriveUUID(fmt.Sprintf("%s/%d/%s", name, index, model.ID)),
			file:  file[state]{stem: filepath.Join(dir, fmt.Sprintf("gpu-%d-%s", index, model.ID))},
		})
	}
	return machine, nil
}

// checkNames refuses a model whose profiles would be offered under other names than
// its author wrote.
func checkNames(model gpumodel.Model) error {
	for _, profile := range model.Profiles {
		if name, err := mig.ProfileName(profile.Index, profile.MemoryMiB, model.MemoryMiB); err == nil && name != profile.Name {
			return fmt.Errorf("model %q: by its index and memory, profile %s is named %s", model.ID, profile.Name, name)
		}
	}
	return nil
}

// GPUs returns the machine's GPUs in NVML's order.
func (m *Machine) GPUs() []*GPU {
	return m.gpus
}

// Reboots returns how often [Machine.Reboot] has been called.
func (m *Machine) Reboots() (int, error) {
	host, err := m.host.load()
	return host.Reboots, err
}

// Reboot resets every GPU, and those after Ampere lose MIG mode. No process may be
// using the machine.
func (m *Machine) Reboot() error {
	return m.powerCycle(func(host *hostState) { host.Reboots++ })
}

// UnloadDriver does to the GPUs what a reboot does, and NVML fails until
// [Machine.LoadDriver]. It returns [ErrModuleInUse] while a session is open.
func (m *Machine) UnloadDriver() error {
	return m.powerCycle(func(host *hostState) { host.NoDriver = true })
}

// LoadDriver undoes [Machine.UnloadDriver].
func (m *Machine) LoadDriver() error {
	return m.host.update(func(host *hostState) { host.NoDriver = false })
}

func (m *Machine) powerCycle(change func(*hostState)) error {
	module := flock.New(m.modulePath)
	defer module.Close()
	if unused, err := module.TryLock(); !unused {
		return cmp.Or(err, ErrModuleInUse)
	}
	errs := []error{m.host.update(change)}
	for _, gpu := range m.gpus {
		errs = append(errs, gpu.update(func(s *state) {
			s.reset()
			s.MIGOff = s.MIGOff || !gpu.isAmpere()
		}))
	}
	return errors.Join(errs...)
}

// deriveUUID hashes as the driver does, so a slice made anew can get the UUID of
// an earlier one.
func deriveUUID(seed string) string {
	return uuid.NewSHA1(uuid.NameSpaceOID, []byte(seed)).String()
}
