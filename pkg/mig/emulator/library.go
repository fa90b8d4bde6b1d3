package emulator

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/gofrs/flock"
	"k8s.io/klog/v2"

	"github.com/migslice/migslice/pkg/geometry"
)

// The driver that every emulated machine reports.
const (
	DriverVersion     = "580.65.06"
	cudaDriverVersion = 13000
)

// hangInterval is how often a hung call looks whether it may go on.
const hangInterval = 50 * time.Millisecond

// NVML returns the machine as one process's NVML library, not yet initialised.
func (m *Machine) NVML() nvml.Interface {
	return &library{machine: m}
}

type library struct {
	nvml.Interface
	machine *Machine

	mutex    sync.Mutex
	sessions int
	module   *flock.Flock
	// shutdowns counts the ends of the last session, each of which kills all handles.
	shutdowns int
}

func (l *library) Init() nvml.Return {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.sessions == 0 {
		l.module = flock.New(l.machine.modulePath)
		lockErr := l.module.RLock()
		host, err := l.machine.host.load()
		if err = errors.Join(lockErr, err); err != nil || host.NoDriver {
			return cmp.Or(storageResult(errors.Join(err, l.module.Close())), nvml.ERROR_DRIVER_NOT_LOADED)
		}
	}
	l.sessions++
	return nvml.SUCCESS
}

func (l *library) Shutdown() nvml.Return {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.sessions == 0 {
		return nvml.ERROR_UNINITIALIZED
	}
	if l.sessions--; l.sessions > 0 {
		return nvml.SUCCESS
	}
	l.shutdowns++
	return storageResult(l.module.Close())
}

func (l *library) ready() nvml.Return {
	_, ret := l.generation()
	return ret
}

func (l *library) generation() (int, nvml.Return) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.sessions == 0 {
		return 0, nvml.ERROR_UNINITIALIZED
	}
	return l.shutdowns, nvml.SUCCESS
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
	generation, _ := l.generation()
	handle := &device{library: l, generation: generation, gpu: l.machine.gpus[index]}
	_, ret := handle.state()
	return handle, ret
}

func (l *library) DeviceGetHandleByUUID(uuid string) (nvml.Device, nvml.Return) {
	for index, gpu := range l.machine.gpus {
		if gpu.uuid == uuid {
			return l.DeviceGetHandleByIndex(index)
		}
	}
	return nil, nvml.ERROR_NOT_FOUND
}

// state returns the GPU as it is now, once it answers.
func (d *device) state() (state, nvml.Return) {
	if generation, ret := d.library.generation(); ret != nvml.SUCCESS || generation != d.generation {
		return state{}, cmp.Or(ret, nvml.ERROR_INVALID_ARGUMENT)
	}
	s, err := d.gpu.load()
	for ; s.Hung; s, err = d.gpu.load() {
		time.Sleep(hangInterval)
	}
	if s.Lost {
		return state{}, nvml.ERROR_GPU_IS_LOST
	}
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
func (d *device) change(call Call, slice geometry.Slice, apply func(*state) nvml.Return) nvml.Return {
	before, ret := d.migState()
	if ret != nvml.SUCCESS {
		return ret
	}
	var fault Fault
	if len(before.Faults) > 0 {
		if err := d.gpu.update(func(s *state) { fault = s.takeFault(call, slice) }); err != nil {
			return storageResult(err)
		}
		time.Sleep(fault.Delay)
		fault.killAt(Before)
		if fault.Return != nvml.SUCCESS {
			return fault.Return
		}
	}
	if err := d.gpu.update(func(s *state) { ret = apply(s) }); err != nil {
		return storageResult(err)
	}
	fault.killAt(After)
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
