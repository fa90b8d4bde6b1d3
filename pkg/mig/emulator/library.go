package emulator

import (
	"sync/atomic"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"k8s.io/klog/v2"

	"github.com/migslice/migslice/pkg/geometry"
)

// The driver that every emulated machine reports.
const (
	DriverVersion     = "580.65.06"
	cudaDriverVersion = 13000
)

// NVML returns the machine as one process's NVML library, not yet initialised.
func (m *Machine) NVML() nvml.Interface {
	return &library{machine: m}
}

type library struct {
	nvml.Interface
	machine  *Machine
	sessions atomic.Int32
}

func (l *library) Init() nvml.Return {
	l.sessions.Add(1)
	return nvml.SUCCESS
}

func (l *library) Shutdown() nvml.Return {
	ret := l.ready()
	if ret == nvml.SUCCESS {
		l.sessions.Add(-1)
	}
	return ret
}

func (l *library) ready() nvml.Return {
	if l.sessions.Load() <= 0 {
		return nvml.ERROR_UNINITIALIZED
	}
	return nvml.SUCCESS
}

func (l *library) Extensions() nvml.ExtendedInterface { return l }
func (l *library) LookupSymbol(string) error          { return nil }

func (l *library) SystemGetDriverVersion() (string, nvml.Return) {
	return DriverVersion, l.ready()
}

func (l *library) SystemGetCudaDriverVersion() (int, nvml.Return) {
	return cudaDriverVersion, l.ready()
}

func (l *library) DeviceGetCount() (int, nvml.Return) {
	return len(l.machine.gpus), l.ready()
}

func (l *library) DeviceGetHandleByIndex(index int) (nvml.Device, nvml.Return) {
	if index < 0 || index >= len(l.machine.gpus) {
		return nil, nvml.ERROR_INVALID_ARGUMENT
	}
	return &device{library: l, gpu: l.machine.gpus[index]}, l.ready()
}

func (l *library) DeviceGetHandleByUUID(uuid string) (nvml.Device, nvml.Return) {
	for index, gpu := range l.machine.gpus {
		if gpu.uuid == uuid {
			return l.DeviceGetHandleByIndex(index)
		}
	}
	return nil, nvml.ERROR_NOT_FOUND
}

// state returns the GPU as it is now.
func (d *device) state() (state, nvml.Return) {
	if ret := d.library.ready(); ret != nvml.SUCCESS {
		return state{}, ret
	}
	s, err := d.gpu.load()
	return s, storageResult(err)
}

// migState is state for the calls that need MIG mode.
func (d *device) migState() (state, nvml.Return) {
	s, ret := d.state()
	if ret == nvml.SUCCESS && s.MIGOff {
		ret = nvml.ERROR_NOT_SUPPORTED
	}
	return s, ret
}

// change runs a call that alters the GPU, after any fault has had its way.
func (d *device) change(call Call, profile geometry.Profile, apply func(*state) nvml.Return) nvml.Return {
	before, ret := d.migState()
	if ret != nvml.SUCCESS {
		return ret
	}
	if len(before.Faults) > 0 {
		var fault Fault
		if err := d.gpu.update(func(s *state) { fault = s.takeFault(call, profile) }); err != nil {
			return storageResult(err)
		}
		time.Sleep(fault.Delay)
		if fault.Return != nvml.SUCCESS {
			return fault.Return
		}
	}
	if err := d.gpu.update(func(s *state) { ret = apply(s) }); err != nil {
		return storageResult(err)
	}
	return ret
}

// storageResult logs the cause, since an NVML return code cannot carry it.
func storageResult(err error) nvml.Return {
	if err != nil {
		klog.Background().Error(err, "The emulator cannot use its state")
		return nvml.ERROR_UNKNOWN
	}
	return nvml.SUCCESS
}
