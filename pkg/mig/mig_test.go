package mig_test

import (
	"slices"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/klog/v2/ktesting"

	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/gpumodel"
	"github.com/migslice/migslice/pkg/mig"
	"github.com/migslice/migslice/pkg/mig/emulator"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/gpus"
)

var (
	small = geometry.Slice{Profile: "1g.5gb", Start: 2, Size: 1}
	half  = geometry.Slice{Profile: "3g.20gb", Start: 4, Size: 4}
)

func TestEveryModel(t *testing.T) {
	for _, model := range gpumodel.BuiltIn() {
		t.Run(model.ID, func(t *testing.T) {
			machine := gpus.Machine(t, model.ID)
			gpu := gpus.Discover(t, machine)[0]
			check.Equal(t, "geometry", model.Geometry(0), gpu.GPU.GPU,
				cmpopts.SortSlices(func(a, b geometry.Shape) bool { return a.Profile < b.Profile }))

			for _, profile := range model.Profiles {
				slice := geometry.Slice{Profile: profile.Name, Start: profile.Starts[len(profile.Starts)-1], Size: profile.Size}
				made, err := gpu.Ensure(slice)
				check.NoError(t, err)
				instances, err := machine.GPUs()[0].Instances()
				check.NoError(t, err)
				compute := instances[0].Compute[0]
				check.Equal(t, "instance", mig.Instance{Slice: instances[0].Slice, GPUInstanceID: instances[0].ID, UUID: compute.UUID}, made)
				check.Equal(t, "multiprocessors of "+string(profile.Name), profile.Multiprocessors, compute.Multiprocessors)
				check.NoError(t, gpu.Destroy(slice))
			}
			check.Equal(t, "slices left", nil, gpus.Slices(t, machine))
		})
	}
}

func TestDescribe(t *testing.T) {
	own, err := gpumodel.Read("../../examples/models/six-slot.yaml")
	check.NoError(t, err)
	models := slices.Concat(gpumodel.BuiltIn(), own)
	machine, err := emulator.Open(t.TempDir(), "node", slices.Concat(models, own, own))
	check.NoError(t, err)
	off, lost := len(models), len(models)+1
	_, err = gpus.Discover(t, machine)[3].Ensure(geometry.Slice{GPU: 3, Profile: "1g.20gb", Start: 6, Size: 2})
	check.NoError(t, err)
	check.NoError(t, machine.GPUs()[off].SetMIG(false))
	check.NoError(t, machine.GPUs()[lost].SetCondition(emulator.Condition{Lost: true}))

	found, err := mig.Describe(machine.NVML())
	check.NoError(t, err)
	for i, model := range models {
		check.Equal(t, "model "+model.ID, model, found[i].Model, cmpopts.IgnoreFields(model, "ID"),
			cmpopts.SortSlices(func(a, b gpumodel.Profile) bool { return a.Index < b.Index }))
	}
	check.Equal(t, "instances of the H100", []mig.InstanceDescription{{
		Slice: geometry.Slice{GPU: 3, Profile: "1g.20gb", Start: 6, Size: 2}, ID: 1, ComputeInstances: []uint32{7},
		ComputeProfiles: []mig.ComputeProfile{{ID: 0, ComputeSlices: 1, Multiprocessors: 16}, {ID: 7, ComputeSlices: 1, Multiprocessors: 26}},
	}}, found[3].Instances)
	check.Equal(t, "mode", mig.ModeOff, found[off].MIGMode)
	check.Equal(t, "lost GPU", mig.Description{Index: lost, Error: "open the GPU: ERROR_GPU_IS_LOST"}, found[lost])
}

func TestUnknownProfilesAreSkippedButSeen(t *testing.T) {
	models, err := gpumodel.ParseGPUs("A100-40GB")
	check.NoError(t, err)
	known := models[0].Geometry(0)
	// go-nvml has index 17 and go-nvlib cannot name it. Neither has index 40.
	for id, index := range map[uint32]int{90: 17, 91: 40} {
		future := *models[0].ProfileByIndex(nvml.GPU_INSTANCE_PROFILE_3_SLICE)
		future.ID, future.Index = id, index
		models[0].Profiles = append(slices.Clip(models[0].Profiles), future)
	}
	machine, err := emulator.Open(t.TempDir(), "node", models)
	check.NoError(t, err)
	gpu, logger := mig.NewGPU(0), ktesting.NewLogger(t, ktesting.NewConfig(ktesting.BufferLogs(true)))
	library := machine.NVML()
	check.NoError(t, gpu.Open(library))
	check.NoError(t, gpu.ReadProfiles(logger))
	check.Equal(t, "geometry", known, gpu.GPU.GPU, cmpopts.SortSlices(func(a, b geometry.Shape) bool { return a.Profile < b.Profile }))
	check.Contains(t, logger.GetSink().(ktesting.Underlier).GetBuffer().String(), "Not offering a profile profileIndex=17", "profileIndex=40")

	device, _ := library.DeviceGetHandleByIndex(0)
	_, ret := device.CreateGpuInstanceWithPlacement(&nvml.GpuInstanceProfileInfo{Id: 91}, &nvml.GpuInstancePlacement{Start: 4, Size: 4})
	check.Equal(t, "result of the creation", nvml.SUCCESS, ret)
	listed, err := gpu.Slices()
	check.NoError(t, err)
	check.Equal(t, "slices", []geometry.Slice{{Profile: "profile-91", Start: 4, Size: 4}}, listed)
}

func TestCallsCanBeRepeated(t *testing.T) {
	machine := gpus.Machine(t, "A100-40GB")
	gpu := gpus.Discover(t, machine)[0]
	first, err := gpu.Ensure(small)
	check.NoError(t, err)
	_, err = gpu.Ensure(half)
	check.NoError(t, err)
	again, err := gpus.Discover(t, machine)[0].Ensure(small)
	check.NoError(t, err)
	check.Equal(t, "instance", first, again)

	check.NoError(t, gpu.Destroy(small))
	check.NoError(t, gpu.Destroy(small))
	check.Equal(t, "slices", []geometry.Slice{half}, gpus.Slices(t, machine))
	check.NoError(t, machine.GPUs()[0].SetMIG(false))
	check.NoError(t, gpu.Destroy(half))
}

func TestFailedComputeInstance(t *testing.T) {
	noCompute := emulator.Fault{Call: emulator.CreateComputeInstance, Return: nvml.ERROR_UNKNOWN, Times: 1}
	noRollback := emulator.Fault{Call: emulator.DestroyGPUInstance, Return: nvml.ERROR_TIMEOUT, Times: 1}
	for name, tc := range map[string]struct {
		faults []emulator.Fault
		left   []geometry.Slice
	}{
		"is rolled back":        {[]emulator.Fault{noCompute}, nil},
		"and a failed rollback": {[]emulator.Fault{noCompute, noRollback}, []geometry.Slice{small}},
	} {
		t.Run(name, func(t *testing.T) {
			machine := gpus.Machine(t, "A100-40GB")
			gpu := gpus.Discover(t, machine)[0]
			check.NoError(t, machine.GPUs()[0].SetFaults(tc.faults...))
			_, err := gpu.Ensure(small)
			check.Error(t, err, "create the compute instance: ERROR_UNKNOWN")
			listed, err := gpu.Slices()
			check.NoError(t, err)
			check.Equal(t, "slices after the failure", tc.left, listed)

			_, err = gpu.Ensure(small)
			check.NoError(t, err)
			check.Equal(t, "slices after a retry", []geometry.Slice{small}, gpus.Slices(t, machine))
		})
	}
}
