// Package gpus gives unit tests emulated GPUs.
package gpus

import (
	"testing"

	"k8s.io/klog/v2"

	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/gpumodel"
	"github.com/migslice/migslice/pkg/mig"
	"github.com/migslice/migslice/pkg/mig/emulator"
	"github.com/migslice/migslice/test/check"
)

func parse(t testing.TB, list string) []gpumodel.Model {
	t.Helper()
	models, err := gpumodel.ParseGPUs(list)
	if err != nil {
		t.Fatal(err)
	}
	return models
}

// Geometry returns the geometry of a list such as "A100-40GB:2".
func Geometry(t testing.TB, list string) []geometry.GPU {
	t.Helper()
	var all []geometry.GPU
	for index, model := range parse(t, list) {
		all = append(all, model.Geometry(index))
	}
	return all
}

// Machine returns an empty machine with the listed GPUs.
func Machine(t testing.TB, list string) *emulator.Machine {
	t.Helper()
	machine, err := emulator.Open(t.TempDir(), "node", parse(t, list))
	if err != nil {
		t.Fatal(err)
	}
	return machine
}

// Discover opens a machine's GPUs as a process of its own would, until the test ends.
func Discover(t testing.TB, machine *emulator.Machine) []*mig.GPU {
	t.Helper()
	library := machine.NVML()
	var found []*mig.GPU
	for index := range machine.GPUs() {
		gpu := mig.NewGPU(index)
		check.NoError(t, gpu.Open(library))
		t.Cleanup(gpu.Close)
		check.NoError(t, gpu.ReadProfiles(klog.Background()))
		found = append(found, gpu)
	}
	return found
}

// Slices returns what exists on a machine, in the order of creation per GPU.
func Slices(t testing.TB, machine *emulator.Machine) []geometry.Slice {
	t.Helper()
	var all []geometry.Slice
	for _, gpu := range machine.GPUs() {
		instances, err := gpu.Instances()
		if err != nil {
			t.Fatal(err)
		}
		for _, instance := range instances {
			all = append(all, instance.Slice)
		}
	}
	return all
}
