package emulator

import (
	"cmp"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

func (d *device) GetMigMode() (current, pending int, ret nvml.Return) {
	s, ret := d.state()
	current, pending = nvml.DEVICE_MIG_ENABLE, nvml.DEVICE_MIG_ENABLE
	if s.MIGOff {
		current = nvml.DEVICE_MIG_DISABLE
	}
	if s.MIGOff && !s.MIGPending {
		pending = nvml.DEVICE_MIG_DISABLE
	}
	return current, pending, ret
}

// SetMigMode gives its results in go-nvml's order. It panics if it is asked to turn
// the mode off, which no caller may do.
func (d *device) SetMigMode(mode int) (activation, ret nvml.Return) {
	if mode != nvml.DEVICE_MIG_ENABLE {
		panic("MIG mode was turned off")
	}
	if _, ret := d.state(); ret != nvml.SUCCESS {
		return ret, ret
	}
	err := d.gpu.update(func(s *state) {
		switch {
		case !s.MIGOff:
		case d.gpu.isAmpere() && (s.Busy || s.Monitored):
			s.MIGPending, activation = true, nvml.ERROR_IN_USE
		case s.Busy:
			activation, ret = nvml.ERROR_IN_USE, nvml.ERROR_IN_USE
		default:
			s.MIGOff, s.MIGPending = false, false
		}
	})
	return activation, cmp.Or(storageResult(err), ret)
}

func (d *device) GetComputeRunningProcesses() ([]nvml.ProcessInfo, nvml.Return) {
	s, ret := d.state()
	if s.Busy {
		return []nvml.ProcessInfo{{Pid: 1}}, ret
	}
	return nil, ret
}

func (d *device) GetGraphicsRunningProcesses() ([]nvml.ProcessInfo, nvml.Return) {
	_, ret := d.state()
	return nil, ret
}
