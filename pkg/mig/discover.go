// Package mig discovers MIG GPUs and creates and destroys slices through NVML.
// Its errors wrap the [nvml.Return] that caused them.
package mig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/NVIDIA/go-nvlib/pkg/nvlib/device"
	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"k8s.io/klog/v2"

	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/inventory"
)

// GPU is a GPU in MIG mode. Its methods look at the hardware each time, so a
// caller that may race with another must hold a lock for the GPU.
type GPU struct {
	inventory.GPU
	// Minor is the number in the GPU's device file, which is not its index.
	Minor int

	handle   device.Device
	profiles map[geometry.Profile]nvml.GpuInstanceProfileInfo
}

// Discover returns, changing nothing, the GPUs in MIG mode among those with a wanted
// index, and what is wrong with the rest. The library must stay initialised for as
// long as the GPUs are used.
func Discover(ctx context.Context, library nvml.Interface, wanted func(index int) bool) (gpus []*GPU, problems []error) {
	driverVersion, driverRet := library.SystemGetDriverVersion()
	cudaVersion, cudaRet := library.SystemGetCudaDriverVersion()
	count, countRet := library.DeviceGetCount()
	if err := errors.Join(asError(driverRet), asError(cudaRet), asError(countRet)); err != nil {
		return nil, []error{fmt.Errorf("ask the driver for its version and GPUs: %w", err)}
	}
	for index := range count {
		if !wanted(index) {
			continue
		}
		gpu, err := discoverGPU(klog.FromContext(ctx).WithValues("gpu", index), library, index)
		if err != nil {
			problems = append(problems, fmt.Errorf("GPU %d: %w", index, err))
			continue
		}
		gpu.DriverVersion = driverVersion
		gpu.CUDADriverVersion = fmt.Sprintf("%d.%d", cudaVersion/1000, cudaVersion%1000/10)
		gpus = append(gpus, gpu)
	}
	return gpus, problems
}

func discoverGPU(logger klog.Logger, library nvml.Interface, index int) (*GPU, error) {
	handle, ret := library.DeviceGetHandleByIndex(index)
	if ret != nvml.SUCCESS {
		return nil, fmt.Errorf("open it: %w", ret)
	}
	nvlib := device.New(library)
	gpu := &GPU{profiles: map[geometry.Profile]nvml.GpuInstanceProfileInfo{}}
	gpu.Index = index
	var err error
	if gpu.handle, err = nvlib.NewDevice(handle); err != nil {
		return nil, err
	}
	enabled, err := gpu.handle.IsMigEnabled()
	if err != nil {
		return nil, err
	}
	if !enabled {
		return nil, errors.New("MIG mode is off or not supported")
	}
	if err := gpu.readIdentity(); err != nil {
		return nil, fmt.Errorf("read its identity: %w", err)
	}
	return gpu, gpu.readProfiles(logger, nvlib)
}

func (g *GPU) readIdentity() error {
	var uuidRet, nameRet, minorRet nvml.Return
	var brandErr, architectureErr, capabilityErr, busErr error
	g.UUID, uuidRet = g.handle.GetUUID()
	g.ProductName, nameRet = g.handle.GetName()
	g.Minor, minorRet = g.handle.GetMinorNumber()
	g.Brand, brandErr = g.handle.GetBrandAsString()
	g.Architecture, architectureErr = g.handle.GetArchitectureAsString()
	g.ComputeCapability, capabilityErr = g.handle.GetCudaComputeCapabilityAsString()
	g.PCIBusID, busErr = g.handle.GetPCIBusID()
	return errors.Join(asError(uuidRet), asError(nameRet), asError(minorRet), brandErr, architectureErr, capabilityErr, busErr)
}

func (g *GPU) readProfiles(logger klog.Logger, nvlib device.Interface) error {
	memory, ret := g.handle.GetMemoryInfo()
	if ret != nvml.SUCCESS {
		return fmt.Errorf("read its memory size: %w", ret)
	}
	g.Sizes = map[geometry.Profile]inventory.Size{}
	for index := range nvml.GPU_INSTANCE_PROFILE_COUNT {
		info, ret := g.handle.GetGpuInstanceProfileInfo(index)
		if absent(ret) {
			continue
		}
		if ret != nvml.SUCCESS {
			return fmt.Errorf("read profile index %d: %w", index, ret)
		}
		placements, ret := g.handle.GetGpuInstancePossiblePlacements(&info)
		if ret != nvml.SUCCESS {
			return fmt.Errorf("read the placements of profile index %d: %w", index, ret)
		}
		profile, err := profileName(nvlib, index, info, memory.Total)
		if err == nil {
			err = g.addProfile(profile, info, placements)
		}
		if err != nil {
			logger.Info("Not offering a profile", "profileIndex", index, "reason", err)
		}
	}
	return nil
}

// profileName names the GPU instance alone. go-nvlib wants a compute profile as
// well, but as our compute instance always fills the slice, it is not named.
func profileName(nvlib device.Interface, index int, info nvml.GpuInstanceProfileInfo, gpuMemory uint64) (geometry.Profile, error) {
	named, err := nvlib.NewMigProfile(index, nvml.COMPUTE_INSTANCE_PROFILE_1_SLICE,
		nvml.COMPUTE_INSTANCE_ENGINE_PROFILE_SHARED, info.MemorySizeMB, gpuMemory)
	if err != nil {
		return "", err
	}
	whole := named.GetInfo()
	whole.C = whole.G
	return geometry.ParseProfile(geometry.Profile(whole.String()).Dotted())
}

func (g *GPU) addProfile(profile geometry.Profile, info nvml.GpuInstanceProfileInfo, placements []nvml.GpuInstancePlacement) error {
	if len(placements) == 0 {
		return errors.New("it has no placement")
	}
	if g.Shape(profile) != nil {
		return fmt.Errorf("an earlier profile has the name %s", profile)
	}
	shape := geometry.Shape{
		Profile:      profile,
		Size:         int(placements[0].Size),
		MaxInstances: cmp.Or(int(info.InstanceCount), len(placements)),
		Engines: geometry.Engines{
			Decoders: int(info.DecoderCount), Encoders: int(info.EncoderCount), JPEG: int(info.JpegCount), OFA: int(info.OfaCount),
		},
	}
	for _, placement := range placements {
		if placement.Start+placement.Size > geometry.MaxSlots {
			return fmt.Errorf("its grid has more than %d slots", geometry.MaxSlots)
		}
		shape.Starts = append(shape.Starts, int(placement.Start))
	}
	slices.Sort(shape.Starts)
	g.Shapes = append(g.Shapes, shape)
	// NVML does not give a GPU's engine totals, but its largest profile has them all.
	g.Engines = g.Engines.Max(shape.Engines)
	g.Sizes[profile] = inventory.Size{
		MemoryMiB: int64(info.MemorySizeMB), Multiprocessors: int(info.MultiprocessorCount), CopyEngines: int(info.CopyEngineCount),
	}
	// go-nvml sizes the buffer for listing instances from this count, which some
	// A30 drivers get wrong.
	info.InstanceCount = max(info.InstanceCount, uint32(len(placements)))
	g.profiles[profile] = info
	return nil
}

// absent reports that a GPU or its driver does not have a profile index.
func absent(ret nvml.Return) bool {
	return ret == nvml.ERROR_NOT_SUPPORTED || ret == nvml.ERROR_INVALID_ARGUMENT
}

func asError(ret nvml.Return) error {
	if ret == nvml.SUCCESS {
		return nil
	}
	return ret
}
