package mig

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/migslice/migslice/pkg/geometry"
)

// Instance is a slice that exists: a GPU instance with one compute instance.
// Its IDs and UUID are reused, so they identify it only while it lives.
type Instance struct {
	geometry.Slice
	GPUInstanceID     int
	ComputeInstanceID int
	UUID              string
}

// Slices returns the GPU instances on the GPU, whoever made them and whether or
// not they have a compute instance.
func (g *GPU) Slices() ([]geometry.Slice, error) {
	var all []geometry.Slice
	for _, shape := range g.Shapes {
		instances, err := g.gpuInstances(shape.Profile)
		if err != nil {
			return nil, err
		}
		all = slices.AppendSeq(all, maps.Keys(instances))
	}
	return all, nil
}

// Ensure makes the slice exist. It takes over whatever part of it is there
// already, so the caller must know that part to be its own. After a failure it
// tries to destroy a GPU instance that it created.
func (g *GPU) Ensure(slice geometry.Slice) (Instance, error) {
	instances, err := g.gpuInstances(slice.Profile)
	if err != nil {
		return Instance{}, err
	}
	if existing := instances[slice]; existing != nil {
		return g.complete(slice, existing)
	}
	info := g.profiles[slice.Profile]
	created, ret := g.handle.CreateGpuInstanceWithPlacement(&info, &nvml.GpuInstancePlacement{Start: uint32(slice.Start), Size: uint32(slice.Size)})
	if ret != nvml.SUCCESS {
		return Instance{}, fmt.Errorf("create the GPU instance: %w", ret)
	}
	instance, err := g.complete(slice, created)
	if err != nil {
		return Instance{}, errors.Join(err, destroy(created))
	}
	return instance, nil
}

// Destroy removes the slice. One that is gone, wholly or in part, is no error.
func (g *GPU) Destroy(slice geometry.Slice) error {
	instances, err := g.gpuInstances(slice.Profile)
	// NOT_SUPPORTED means that MIG mode is off, which no instance survives.
	if errors.Is(err, nvml.ERROR_NOT_SUPPORTED) || err == nil && instances[slice] == nil {
		return nil
	}
	if err != nil {
		return err
	}
	return destroy(instances[slice])
}

func (g *GPU) gpuInstances(profile geometry.Profile) (map[geometry.Slice]nvml.GpuInstance, error) {
	profileInfo, ok := g.profiles[profile]
	if !ok {
		return nil, fmt.Errorf("GPU %d has no profile %s", g.Index, profile)
	}
	handles, ret := g.handle.GetGpuInstances(&profileInfo)
	if ret != nvml.SUCCESS {
		return nil, fmt.Errorf("list the %s instances: %w", profile, ret)
	}
	instances := map[geometry.Slice]nvml.GpuInstance{}
	for _, handle := range handles {
		info, ret := handle.GetInfo()
		if ret != nvml.SUCCESS {
			return nil, fmt.Errorf("read a %s instance: %w", profile, ret)
		}
		instances[geometry.Slice{GPU: g.Index, Profile: profile, Start: int(info.Placement.Start), Size: int(info.Placement.Size)}] = handle
	}
	return instances, nil
}

// complete gives a GPU instance its compute instance, and identifies the two.
func (g *GPU) complete(slice geometry.Slice, gpuInstance nvml.GpuInstance) (Instance, error) {
	compute, err := ensureComputeInstance(gpuInstance, g.profiles[slice.Profile].SliceCount)
	if err != nil {
		return Instance{}, err
	}
	gpuInfo, gpuRet := gpuInstance.GetInfo()
	computeInfo, computeRet := compute.GetInfo()
	if err := errors.Join(asError(gpuRet), asError(computeRet)); err != nil {
		return Instance{}, fmt.Errorf("read the instance IDs: %w", err)
	}
	instance := Instance{Slice: slice, GPUInstanceID: int(gpuInfo.Id), ComputeInstanceID: int(computeInfo.Id)}
	if instance.UUID, err = g.migUUID(instance); err != nil {
		return Instance{}, fmt.Errorf("read the MIG UUID: %w", err)
	}
	return instance, nil
}

// migUUID walks the MIG devices, because the device in a compute instance's
// info is the parent GPU.
func (g *GPU) migUUID(instance Instance) (string, error) {
	devices, err := g.handle.GetMigDevices()
	if err != nil {
		return "", err
	}
	for _, device := range devices {
		gpuInstanceID, gpuRet := device.GetGpuInstanceId()
		computeInstanceID, computeRet := device.GetComputeInstanceId()
		if err := errors.Join(asError(gpuRet), asError(computeRet)); err != nil {
			return "", err
		}
		if gpuInstanceID == instance.GPUInstanceID && computeInstanceID == instance.ComputeInstanceID {
			uuid, ret := device.GetUUID()
			return uuid, asError(ret)
		}
	}
	return "", nvml.ERROR_NOT_FOUND
}

func destroy(gpuInstance nvml.GpuInstance) error {
	_, computeInstances, err := computeState(gpuInstance)
	if err != nil {
		return err
	}
	for _, compute := range computeInstances {
		if ret := compute.Destroy(); ret != nvml.SUCCESS {
			return fmt.Errorf("destroy the compute instance: %w", ret)
		}
	}
	if ret := gpuInstance.Destroy(); ret != nvml.SUCCESS {
		return fmt.Errorf("destroy the GPU instance: %w", ret)
	}
	return nil
}
