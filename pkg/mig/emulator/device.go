package emulator

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/gpumodel"
)

var architectures = map[string]nvml.DeviceArchitecture{
	"Ampere":    nvml.DEVICE_ARCH_AMPERE,
	"Hopper":    nvml.DEVICE_ARCH_HOPPER,
	"Blackwell": nvml.DEVICE_ARCH_BLACKWELL,
}

// device is a handle to a whole GPU.
type device struct {
	nvml.Device
	library    *library
	generation int
	gpu        *GPU
}

func (d *device) GetIndex() (int, nvml.Return)           { return d.gpu.index, d.library.ready() }
func (d *device) GetUUID() (string, nvml.Return)         { return d.gpu.uuid, d.library.ready() }
func (d *device) GetName() (string, nvml.Return)         { return d.gpu.model.ProductName, d.library.ready() }
func (d *device) IsMigDeviceHandle() (bool, nvml.Return) { return false, d.library.ready() }

func (d *device) GetBrand() (nvml.BrandType, nvml.Return) {
	return nvml.BRAND_NVIDIA, d.library.ready()
}

// GetMinorNumber counts down, so that code which takes the index for the minor
// is caught.
func (d *device) GetMinorNumber() (int, nvml.Return) {
	return len(d.library.machine.gpus) - 1 - d.gpu.index, d.library.ready()
}

func (d *device) GetArchitecture() (nvml.DeviceArchitecture, nvml.Return) {
	return architectures[d.gpu.model.Architecture], d.library.ready()
}

func (d *device) GetCudaComputeCapability() (major, minor int, ret nvml.Return) {
	return d.gpu.model.ComputeCapability[0], d.gpu.model.ComputeCapability[1], d.library.ready()
}

func (d *device) GetMemoryInfo() (nvml.Memory, nvml.Return) {
	return nvml.Memory{Total: d.gpu.model.MemoryMiB << 20}, d.library.ready()
}

func (d *device) GetPciInfo() (nvml.PciInfo, nvml.Return) {
	info := nvml.PciInfo{Bus: uint32(0x80 + d.gpu.index)}
	for i, char := range fmt.Sprintf("00000000:%02X:00.0", info.Bus) {
		info.BusId[i] = int8(char)
	}
	return info, d.library.ready()
}

func (d *device) GetGpuInstanceProfileInfo(index int) (nvml.GpuInstanceProfileInfo, nvml.Return) {
	profile := d.gpu.model.ProfileByIndex(index)
	if profile == nil && (index < 0 || index >= nvml.GPU_INSTANCE_PROFILE_COUNT) {
		return nvml.GpuInstanceProfileInfo{}, nvml.ERROR_INVALID_ARGUMENT
	}
	if profile == nil {
		return nvml.GpuInstanceProfileInfo{}, nvml.ERROR_NOT_SUPPORTED
	}
	_, ret := d.migState()
	return nvml.GpuInstanceProfileInfo{
		Id:                  profile.ID,
		SliceCount:          profile.ComputeSlices,
		InstanceCount:       uint32(profile.MaxInstances),
		MultiprocessorCount: profile.Multiprocessors,
		CopyEngineCount:     profile.CopyEngines,
		DecoderCount:        uint32(profile.Engines.Decoders),
		EncoderCount:        uint32(profile.Engines.Encoders),
		JpegCount:           uint32(profile.Engines.JPEG),
		OfaCount:            uint32(profile.Engines.OFA),
		MemorySizeMB:        profile.MemoryMiB,
	}, ret
}

func (d *device) GetGpuInstancePossiblePlacements(info *nvml.GpuInstanceProfileInfo) ([]nvml.GpuInstancePlacement, nvml.Return) {
	profile := d.gpu.model.ProfileByID(info.Id)
	if profile == nil {
		return nil, nvml.ERROR_NOT_SUPPORTED
	}
	var placements []nvml.GpuInstancePlacement
	for _, start := range profile.Starts {
		placements = append(placements, nvml.GpuInstancePlacement{Start: uint32(start), Size: uint32(profile.Size)})
	}
	return placements, d.library.ready()
}

func (d *device) CreateGpuInstanceWithPlacement(info *nvml.GpuInstanceProfileInfo, placement *nvml.GpuInstancePlacement) (nvml.GpuInstance, nvml.Return) {
	// As in go-nvml, a failed call still returns a handle.
	handle := &gpuInstance{device: d, profile: d.gpu.model.ProfileByID(info.Id)}
	if handle.profile == nil {
		return handle, nvml.ERROR_INVALID_ARGUMENT
	}
	handle.slice = geometry.Slice{GPU: d.gpu.index, Profile: handle.profile.Name, Start: int(placement.Start), Size: int(placement.Size)}
	return handle, d.change(CreateGPUInstance, handle.slice, func(s *state) (ret nvml.Return) {
		handle.serial, ret = s.createInstance(d.gpu.model, handle.profile, handle.slice)
		return ret
	})
}

func (d *device) GetGpuInstances(info *nvml.GpuInstanceProfileInfo) ([]nvml.GpuInstance, nvml.Return) {
	s, ret := d.migState()
	var handles []nvml.GpuInstance
	for _, instance := range s.Instances {
		if instance.ProfileID == info.Id {
			handles = append(handles, &gpuInstance{device: d, profile: d.gpu.model.ProfileByID(info.Id), slice: instance.Slice, serial: instance.Serial})
		}
	}
	// go-nvml sizes its buffer from InstanceCount.
	if info.InstanceCount == 0 || len(handles) > int(info.InstanceCount) {
		return nil, nvml.ERROR_INVALID_ARGUMENT
	}
	return handles, ret
}

func (d *device) GetMaxMigDeviceCount() (int, nvml.Return) {
	most := slices.MaxFunc(d.gpu.model.Profiles, func(a, b gpumodel.Profile) int { return cmp.Compare(a.MaxInstances, b.MaxInstances) })
	return most.MaxInstances, d.library.ready()
}

// GetMigDeviceHandleByIndex lists the newest GPU instance first, so that an
// index shifts when a sibling is added, as it can on hardware.
func (d *device) GetMigDeviceHandleByIndex(index int) (nvml.Device, nvml.Return) {
	s, ret := d.migState()
	if ret != nvml.SUCCESS {
		return nil, ret
	}
	for _, instance := range slices.Backward(s.Instances) {
		for _, compute := range instance.Compute {
			if index == 0 {
				return &migDevice{instanceID: instance.ID, compute: compute}, nvml.SUCCESS
			}
			index--
		}
	}
	return nil, nvml.ERROR_NOT_FOUND
}

// migDevice is a compute instance seen as a device.
type migDevice struct {
	nvml.Device
	instanceID int
	compute    ComputeInstance
}

func (m *migDevice) IsMigDeviceHandle() (bool, nvml.Return)   { return true, nvml.SUCCESS }
func (m *migDevice) GetGpuInstanceId() (int, nvml.Return)     { return m.instanceID, nvml.SUCCESS }
func (m *migDevice) GetComputeInstanceId() (int, nvml.Return) { return m.compute.ID, nvml.SUCCESS }
func (m *migDevice) GetUUID() (string, nvml.Return)           { return m.compute.UUID, nvml.SUCCESS }
