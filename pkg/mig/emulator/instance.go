package emulator

import (
	"fmt"
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/gpumodel"
)

// gpuInstance is a handle to a GPU instance. It dies with the instance.
type gpuInstance struct {
	nvml.GpuInstance
	device  *device
	profile *gpumodel.Profile
	slice   geometry.Slice
	serial  int
}

func (g *gpuInstance) read() (Instance, nvml.Return) {
	s, ret := g.device.migState()
	if ret != nvml.SUCCESS {
		return Instance{}, ret
	}
	if instance := s.instance(g.serial); instance != nil {
		return *instance, nvml.SUCCESS
	}
	return Instance{}, nvml.ERROR_INVALID_ARGUMENT
}

func (g *gpuInstance) change(call Call, apply func(*state, *Instance) nvml.Return) nvml.Return {
	if g.serial == 0 {
		return nvml.ERROR_INVALID_ARGUMENT
	}
	return g.device.change(call, g.slice, func(s *state) nvml.Return {
		if instance := s.instance(g.serial); instance != nil {
			return apply(s, instance)
		}
		return nvml.ERROR_INVALID_ARGUMENT
	})
}

func (g *gpuInstance) GetInfo() (nvml.GpuInstanceInfo, nvml.Return) {
	instance, ret := g.read()
	return nvml.GpuInstanceInfo{
		Device:    g.device,
		Id:        uint32(instance.ID),
		ProfileId: instance.ProfileID,
		Placement: nvml.GpuInstancePlacement{Start: uint32(instance.Start), Size: uint32(instance.Size)},
	}, ret
}

func (g *gpuInstance) Destroy() nvml.Return {
	return g.change(DestroyGPUInstance, func(s *state, instance *Instance) nvml.Return {
		return s.destroyInstance(*instance)
	})
}

func (g *gpuInstance) GetComputeInstanceProfileInfo(index, engineIndex int) (nvml.ComputeInstanceProfileInfo, nvml.Return) {
	if _, ret := g.read(); ret != nvml.SUCCESS {
		return nvml.ComputeInstanceProfileInfo{}, ret
	}
	if engineIndex != nvml.COMPUTE_INSTANCE_ENGINE_PROFILE_SHARED {
		return nvml.ComputeInstanceProfileInfo{}, nvml.ERROR_INVALID_ARGUMENT
	}
	return computeProfile(g.device.gpu.model, g.profile, index)
}

func (g *gpuInstance) CreateComputeInstance(info *nvml.ComputeInstanceProfileInfo) (nvml.ComputeInstance, nvml.Return) {
	handle := &computeInstance{parent: g}
	return handle, g.change(CreateComputeInstance, func(s *state, instance *Instance) nvml.Return {
		profile, ret := computeProfile(g.device.gpu.model, g.profile, int(info.Id))
		if ret != nvml.SUCCESS {
			return ret
		}
		used, id := profile.SliceCount, 0
		for _, other := range instance.Compute {
			used += other.ComputeSlices
			id = max(id, other.ID+1)
		}
		if used > g.profile.ComputeSlices {
			return nvml.ERROR_INSUFFICIENT_RESOURCES
		}
		s.LastSerial++
		handle.serial = s.LastSerial
		instance.Compute = append(instance.Compute, ComputeInstance{
			Serial:          handle.serial,
			ID:              id,
			ProfileID:       profile.Id,
			ComputeSlices:   profile.SliceCount,
			Multiprocessors: profile.MultiprocessorCount,
			UUID:            "MIG-" + deriveUUID(fmt.Sprintf("%s/%d/%d", g.device.gpu.uuid, instance.ID, id)),
		})
		return nvml.SUCCESS
	})
}

func (g *gpuInstance) GetComputeInstances(info *nvml.ComputeInstanceProfileInfo) ([]nvml.ComputeInstance, nvml.Return) {
	instance, ret := g.read()
	var handles []nvml.ComputeInstance
	for _, compute := range instance.Compute {
		if compute.ProfileID == info.Id {
			handles = append(handles, &computeInstance{parent: g, serial: compute.Serial})
		}
	}
	return handles, ret
}

// computeInstance is a handle to a compute instance. It dies with the instance.
type computeInstance struct {
	parent *gpuInstance
	serial int
}

func (c *computeInstance) position(instance *Instance) int {
	return slices.IndexFunc(instance.Compute, func(compute ComputeInstance) bool { return compute.Serial == c.serial })
}

func (c *computeInstance) GetInfo() (nvml.ComputeInstanceInfo, nvml.Return) {
	instance, ret := c.parent.read()
	if ret != nvml.SUCCESS {
		return nvml.ComputeInstanceInfo{}, ret
	}
	i := c.position(&instance)
	if i < 0 {
		return nvml.ComputeInstanceInfo{}, nvml.ERROR_INVALID_ARGUMENT
	}
	// Device is the parent GPU, as nvml.h defines it, and not the MIG device.
	return nvml.ComputeInstanceInfo{
		Device:      c.parent.device,
		GpuInstance: c.parent,
		Id:          uint32(instance.Compute[i].ID),
		ProfileId:   instance.Compute[i].ProfileID,
	}, nvml.SUCCESS
}

func (c *computeInstance) Destroy() nvml.Return {
	return c.parent.change(DestroyComputeInstance, func(_ *state, instance *Instance) nvml.Return {
		i := c.position(instance)
		if i < 0 {
			return nvml.ERROR_INVALID_ARGUMENT
		}
		instance.Compute = slices.Delete(instance.Compute, i, i+1)
		return nvml.SUCCESS
	})
}
