package emulator_test

import (
	"testing"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/migslice/migslice/pkg/gpumodel"
	"github.com/migslice/migslice/pkg/mig/emulator"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/gpus"
)

// rig is one emulated A100-40GB.
type rig struct {
	t      *testing.T
	gpu    *emulator.GPU
	device nvml.Device
}

func newRig(t *testing.T) rig {
	machine := gpus.Machine(t, "A100-40GB")
	library := machine.NVML()
	_, ret := library.DeviceGetCount()
	check.Equal(t, "result before Init", nvml.ERROR_UNINITIALIZED, ret)
	check.Equal(t, "result of Init", nvml.SUCCESS, library.Init())
	device, _ := library.DeviceGetHandleByIndex(0)
	return rig{t, machine.GPUs()[0], device}
}

func (r rig) create(profileID, start, size uint32, want nvml.Return) nvml.GpuInstance {
	r.t.Helper()
	instance, ret := r.device.CreateGpuInstanceWithPlacement(&nvml.GpuInstanceProfileInfo{Id: profileID}, &nvml.GpuInstancePlacement{Start: start, Size: size})
	check.Equal(r.t, "result of the creation", want, ret)
	return instance
}

const id1g, id1gMedia, id3g = 19, 20, 9

func TestPlacementRules(t *testing.T) {
	r := newRig(t)
	r.create(nvml.GPU_INSTANCE_PROFILE_2_SLICE, 0, 2, nvml.ERROR_INVALID_ARGUMENT)
	r.create(id1g, 7, 1, nvml.ERROR_INVALID_ARGUMENT)
	r.create(id3g, 0, 3, nvml.ERROR_INVALID_ARGUMENT)
	r.create(id3g, 0, 4, nvml.SUCCESS)
	r.create(id1g, 3, 1, nvml.ERROR_INSUFFICIENT_RESOURCES)
	r.create(id1gMedia, 4, 1, nvml.SUCCESS)
	r.create(id1gMedia, 5, 1, nvml.ERROR_INSUFFICIENT_RESOURCES)
	check.NoError(t, r.gpu.SetMIG(false))
	r.create(id1g, 6, 1, nvml.ERROR_NOT_SUPPORTED)
}

func TestLifecycleRules(t *testing.T) {
	r := newRig(t)
	instance := r.create(id3g, 0, 4, nvml.SUCCESS)
	before, _ := instance.GetInfo()
	profile, _ := instance.GetComputeInstanceProfileInfo(nvml.COMPUTE_INSTANCE_PROFILE_3_SLICE, nvml.COMPUTE_INSTANCE_ENGINE_PROFILE_SHARED)
	compute, ret := instance.CreateComputeInstance(&profile)
	check.Equal(t, "first compute instance", nvml.SUCCESS, ret)
	_, ret = instance.CreateComputeInstance(&profile)
	check.Equal(t, "second compute instance", nvml.ERROR_INSUFFICIENT_RESOURCES, ret)
	check.Equal(t, "destruction out of order", nvml.ERROR_IN_USE, instance.Destroy())
	check.Equal(t, "destruction of the compute instance", nvml.SUCCESS, compute.Destroy())
	check.Equal(t, "its second destruction", nvml.ERROR_INVALID_ARGUMENT, compute.Destroy())
	check.Equal(t, "destruction of the GPU instance", nvml.SUCCESS, instance.Destroy())

	after, _ := r.create(id1g, 6, 1, nvml.SUCCESS).GetInfo()
	check.Equal(t, "reused ID", before.Id, after.Id)
	check.Equal(t, "destruction through the dead handle", nvml.ERROR_INVALID_ARGUMENT, instance.Destroy())
}

func TestFaults(t *testing.T) {
	r := newRig(t)
	const delay = 20 * time.Millisecond
	check.NoError(t, r.gpu.SetFaults(emulator.Fault{Call: emulator.CreateGPUInstance, Profile: "1g.5gb", Delay: delay, Return: nvml.ERROR_IN_USE, Times: 2}))
	r.create(id3g, 0, 4, nvml.SUCCESS)
	start := time.Now()
	r.create(id1g, 4, 1, nvml.ERROR_IN_USE)
	r.create(id1g, 4, 1, nvml.ERROR_IN_USE)
	check.Equal(t, "slowness", true, time.Since(start) >= 2*delay)
	r.create(id1g, 4, 1, nvml.SUCCESS)
}

func TestSessionsPinTheDriver(t *testing.T) {
	machine := gpus.Machine(t, "A100-40GB,H100-80GB-SXM")
	library := machine.NVML()
	check.Equal(t, "result of Init", nvml.SUCCESS, library.Init())
	device, _ := library.DeviceGetHandleByIndex(0)
	check.Error(t, machine.UnloadDriver(), "module is in use")
	check.Equal(t, "result of Shutdown", nvml.SUCCESS, library.Shutdown())
	check.NoError(t, machine.UnloadDriver())
	check.Equal(t, "result of Init without a driver", nvml.ERROR_DRIVER_NOT_LOADED, library.Init())
	check.NoError(t, machine.LoadDriver())
	check.Equal(t, "result of Init", nvml.SUCCESS, library.Init())
	_, _, ret := device.GetMigMode()
	check.Equal(t, "result for a handle of the earlier session", nvml.ERROR_INVALID_ARGUMENT, ret)
	for index, want := range []bool{true, false} {
		enabled, err := machine.GPUs()[index].MIG()
		check.NoError(t, err)
		check.Equal(t, "MIG mode", want, enabled)
	}
}

func TestMisnamedProfileIsRefused(t *testing.T) {
	models, err := gpumodel.ParseGPUs("A100-40GB")
	check.NoError(t, err)
	models[0].MemoryMiB *= 2
	_, err = emulator.Open(t.TempDir(), "node", models)
	check.Error(t, err, "profile 1g.5gb is named 1g.10gb")
}
