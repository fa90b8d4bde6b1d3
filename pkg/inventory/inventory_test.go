package inventory_test

import (
	"testing"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/gpumodel"
	"github.com/migslice/migslice/pkg/inventory"
	"github.com/migslice/migslice/pkg/mig"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/gpus"
)

func publish(t *testing.T, gpu *mig.GPU, generation int64) *resourceapi.ResourceSlice {
	t.Helper()
	devices, err := gpu.Devices()
	check.NoError(t, err)
	return &resourceapi.ResourceSlice{Spec: resourceapi.ResourceSliceSpec{Devices: devices, Pool: resourceapi.ResourcePool{Generation: generation}}}
}

func TestGeometrySurvivesPublication(t *testing.T) {
	for _, model := range gpumodel.BuiltIn() {
		gpu := gpus.Discover(t, gpus.Machine(t, model.ID+":2"))[1]
		check.Equal(t, model.ID, []geometry.GPU{gpu.GPU.GPU}, inventory.Pool{"a": publish(t, gpu, 1)}.GPUs())
	}
}

func TestOnlyTheLatestGenerationCounts(t *testing.T) {
	found := gpus.Discover(t, gpus.Machine(t, "A100-40GB:2"))
	pool := inventory.Pool{"old": publish(t, found[0], 1), "new": publish(t, found[1], 2)}
	check.Equal(t, "GPUs", []geometry.GPU{found[1].GPU.GPU}, pool.GPUs())
}

func TestNVIDIAsAttributes(t *testing.T) {
	device := publish(t, gpus.Discover(t, gpus.Machine(t, "A100-40GB"))[0], 1).Spec.Devices[0]
	memory := device.Capacity["gpu.nvidia.com/memory"].Value
	check.Equal(t, "values", []string{"1g.5gb", "Ampere", "580.65.6", "13.0.0", "8.0.0", "4864Mi"}, []string{
		*device.Attributes["gpu.nvidia.com/profile"].StringValue,
		*device.Attributes["gpu.nvidia.com/architecture"].StringValue,
		*device.Attributes["gpu.nvidia.com/driverVersion"].VersionValue,
		*device.Attributes["gpu.nvidia.com/cudaDriverVersion"].VersionValue,
		*device.Attributes["gpu.nvidia.com/cudaComputeCapability"].VersionValue,
		memory.String(),
	})
}

func TestCompactSlicesShareDevicesAndLoseNothing(t *testing.T) {
	var compact []*resourceapi.ResourceSlice
	for _, uuid := range []string{"GPU-a", "GPU-b"} {
		gpu := gpus.Discover(t, gpus.Machine(t, "H100-80GB-SXM"))[0]
		gpu.UUID, gpu.PCIBusID = uuid, "bus of "+uuid
		whole, slice := publish(t, gpu, 1), publish(t, gpu, 1)
		for range 2 {
			_, err := inventory.Compact(slice)
			check.NoError(t, err)
		}
		check.Equal(t, "GPUs", inventory.Pool{"a": whole}.GPUs(), inventory.Pool{"a": slice}.GPUs())
		for i, device := range whole.Spec.Devices {
			check.Equal(t, "attributes", device.Attributes, inventory.Attributes(slice, &slice.Spec.Devices[i]))
		}
		compact = append(compact, slice)
	}
	check.Equal(t, "whether the devices are shared", true, &compact[0].Spec.Devices[0] == &compact[1].Spec.Devices[0])
}
