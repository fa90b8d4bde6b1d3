package emulator

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

func (l *library) EventSetCreate() (nvml.EventSet, nvml.Return) {
	return &eventSet{}, l.ready()
}

// eventSet hears the XIDs of one GPU that are raised after its registration.
type eventSet struct {
	nvml.EventSet
	device *device
	heard  int
}

func (d *device) RegisterEvents(types uint64, set nvml.EventSet) nvml.Return {
	s, ret := d.state()
	if ret == nvml.SUCCESS && types&nvml.EventTypeXidCriticalError != 0 {
		*set.(*eventSet) = eventSet{device: d, heard: len(s.XIDs)}
	}
	return ret
}

// Wait looks only when it is called, so an event can be late by the timeout.
func (e *eventSet) Wait(timeoutMilliseconds uint32) (nvml.EventData, nvml.Return) {
	if e.device != nil {
		s, ret := e.device.state()
		if ret != nvml.SUCCESS {
			return nvml.EventData{}, ret
		}
		if e.heard < len(s.XIDs) {
			e.heard++
			return nvml.EventData{
				Device: e.device, EventType: nvml.EventTypeXidCriticalError, EventData: s.XIDs[e.heard-1],
				GpuInstanceId: math.MaxUint32, ComputeInstanceId: math.MaxUint32,
			}, nvml.SUCCESS
		}
	}
	// The listeners of all GPUs wake together, which costs far less than one by one.
	timeout := time.Duration(timeoutMilliseconds) * time.Millisecond
	time.Sleep(time.Until(time.Now().Add(timeout).Truncate(timeout)))
	return nvml.EventData{}, nvml.ERROR_TIMEOUT
}

func (e *eventSet) Free() nvml.Return {
	return nvml.SUCCESS
}

func (d *device) GetFieldValues(values []nvml.FieldValue) nvml.Return {
	s, ret := d.state()
	for i := range values {
		switch value := &values[i]; {
		case value.FieldId != nvml.FI_DEV_GET_GPU_RECOVERY_ACTION:
			value.NvmlReturn = uint32(nvml.ERROR_NOT_SUPPORTED)
		case s.NeedsReset:
			binary.NativeEndian.PutUint32(value.Value[:], uint32(nvml.GPU_RECOVERY_ACTION_GPU_RESET))
		}
	}
	return ret
}

func (d *device) GetRemappedRows() (corrected, uncorrected int, pending, failed bool, ret nvml.Return) {
	s, ret := d.state()
	if len(s.Instances) > 0 {
		ret = nvml.ERROR_NOT_SUPPORTED
	}
	return 0, 0, false, false, ret
}
