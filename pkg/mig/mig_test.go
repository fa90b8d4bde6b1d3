package mig_test

import (
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/google/go-cmp/cmp/cmpopts"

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

func TestGPUWithMIGOffIsLeftOut(t *testing.T) {
	machine := gpus.Machine(t, "A100-40GB:2")
	check.NoError(t, machine.GPUs()[0].SetMIG(false))
	found := gpus.Discover(t, machine)
	check.Equal(t, "number of GPUs", 1, len(found))
	check.Equal(t, "index", 1, found[0].Index)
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
