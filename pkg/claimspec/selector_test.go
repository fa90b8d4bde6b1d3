package claimspec

import (
	"testing"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/migslice/migslice/pkg/inventory"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/gpus"
)

func TestSelectorsTellLikeGPUsApart(t *testing.T) {
	var nodes []*Devices
	for _, uuid := range []string{"GPU-a", "GPU-b"} {
		gpu := gpus.Discover(t, gpus.Machine(t, "A100-40GB"))[0]
		gpu.UUID, gpu.PCIBusID = uuid, uuid
		devices, err := gpu.Devices()
		check.NoError(t, err)
		slice := &resourceapi.ResourceSlice{Spec: resourceapi.ResourceSliceSpec{Devices: devices}}
		_, err = inventory.Compact(slice)
		check.NoError(t, err)
		nodes = append(nodes, NewDevices([]*resourceapi.ResourceSlice{slice}))
	}
	for expression, generic := range map[string]bool{
		`device.attributes["gpu.nvidia.com"].profile == "7g.40gb"`:                                         true,
		`device.driver != "" && device.capacity['gpu.nvidia.com'].memory.compareTo(quantity("8Gi")) >= 0`:  true,
		`device.attributes["gpu.nvidia.com"].profile in ["7g.40gb"]`:                                       true,
		`device.attributes["gpu.nvidia.com"].parentUUID == "GPU-a"`:                                        false,
		`device.attributes["resource.kubernetes.io"].pciBusID.endsWith("a")`:                               false,
		`device.attributes["gpu.nvidia.com"]["parent" + "UUID"] == "GPU-a"`:                                false,
		`cel.bind(a, device.attributes["gpu.nvidia.com"], a.parentUUID == "GPU-a")`:                        false,
		`cel.bind(d, device, device.driver != "" && d.attributes["gpu.nvidia.com"].parentUUID == "GPU-a")`: false,
		`device.attributes["resource.kubernetes.io"].transformList (k, v, v) == ["GPU-a"]`:                 false,
		"device.attributes['resource.kubernetes.io'].exists // all of them\n (k, v, v == 'GPU-a')":         false,
	} {
		check.Equal(t, "whether it is generic: "+expression, generic, selectorsOf([]string{expression})[0].generic)
		var matched []bool
		for _, node := range nodes {
			selected, err := node.selection(t.Context(), Option{Profile: "7g.40gb", Selectors: []string{expression}})
			check.NoError(t, err)
			matched = append(matched, len(selected) > 0)
		}
		check.Equal(t, "matches of "+expression, []bool{true, generic}, matched)
	}
}
