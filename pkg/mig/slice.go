package mig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/migslice/migslice/pkg/geometry"
)

// ErrNoRoom means that nothing was made, as something else has the slots or engines.
var ErrNoRoom = errors.New("no room for the GPU instance")

// Instance is a slice that exists: a GPU instance with one compute instance.
// Its IDs and UUID are reused, so they identify it only while it lives.
type Instance struct {
	geometry.Slice
	GPUInstanceID     int
	ComputeInstanceID int
	UUID              string
}

// Slices returns the GPU instances on the GPU in the order of their starts, whoever
// made them and whether or not they have a compute instance.
func (g *GPU) Slices() ([]geometry.Slice, error) {
	var all []geometry.Slice
	for _, p := range g.profiles {
		instances, err := g.gpuInstances(p)
		if err != nil {
			return nil, err
		}
		all = slices.AppendSeq(all, maps.Keys(instances))
	}
	slices.SortFunc(all, byStart)
	return all, nil
}

func byStart(a, b geometry.Slice) int {
	return cmp.Compare(a.Start, b.Start)
}

// Ensure is Create for a slice that may be there already, wholly or in part. The caller
// must know what is there to be its own.
func (g *GPU) Ensure(slice geometry.Slice) (Instance, error) {
	p, existing, err := g.find(slice)
	if err != nil {
		return Instance{}, err
	}
	if existing != nil {
		return g.complete(p, slice, existing)
	}
	return g.Create(slice)
}

// Create makes a slice. After a failure it tries to destroy what it has made.
func (g *GPU) Create(slice geometry.Slice) (Instance, error) {
	p, err := g.profile(slice.Profile)
	if err != nil {
		return Instance{}, err
	}
	created, ret := g.handle.CreateGpuInstanceWithPlacement(&p.info, &nvml.GpuInstancePlacement{Start: uint32(slice.Start), Size: uint32(slice.Size)})
	if ret == nvml.ERROR_INSUFFICIENT_RESOURCES {
		return Instance{}, fmt.Errorf("%w: %w", ErrNoRoom, ret)
	}
	if ret != nvml.SUCCESS {
		return Instance{}, fmt.Errorf("create the GPU instance: %w", ret)
	}
	instance, err := g.complete(p, slice, created)
	if err != nil {
		return Instance{}, errors.Join(err, destroy(created))
	}
	return instance, nil
}

// Destroy removes the slice. One that is gone, wholly or in part, is no error.
func (g *GPU) Destroy(slice geometry.Slice) error {
	_, existing, err := g.find(slice)
	// NOT_SUPPORTED means that MIG mode is off, which no instance survives.
	if errors.Is(err, nvml.ERROR_NOT_SUPPORTED) || err == nil && existing == nil {
		return nil
	}
	if err != nil {
		return err
	}
	return destroy(existing)
}

// find goes by profile and place, since instance IDs are reused. The instance is nil
// if there is none.
func (g *GPU) find(slice geometry.Slice) (profile, nvml.GpuInstance, error) {
	p, err := g.profile(slice.Profile)
	if err != nil {
		return p, nil, err
	}
	instances, err := g.gpuInstances(p)
	return p, instances[slice], err
}

func (g *GPU) gpuInstances(p profile) (map[geometry.Slice]nvml.GpuInstance, error) {
	handles, ret := g.handle.GetGpuInstances(&p.info)
	if ret != nvml.SUCCESS && (p.skipped == nil || !absent(ret)) {
		return nil, fmt.Errorf("list the %s instances: %w", p.Name, ret)
	}
	instances := map[geometry.Slice]nvml.GpuInstance{}
	for _, handle := range handles {
		info, ret := handle.GetInfo()
		if ret != nvml.SUCCESS {
			return nil, fmt.Errorf("read a %s instance: %w", p.Name, ret)
		}
		instances[geometry.Slice{GPU: g.Index, Profile: p.Name, Start: int(info.Placement.Start), Size: int(info.Placement.Size)}] = handle
	}
	return instances, nil
}

// complete gives a GPU instance its compute instance, and identifies the two.
func (g *GPU) complete(p profile, slice geometry.Slice, gpuInstance nvml.GpuInstance) (Instance, error) {
	compute, err := ensureComputeInstance(gpuInstance, p.ComputeSlices)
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
