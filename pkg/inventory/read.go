package inventory

import (
	"maps"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
)

// Selector selects our driver's ResourceSlices.
var Selector = fields.OneTermEqualSelector(resourceapi.ResourceSliceSelectorDriver, api.DriverName)

// Pool is the ResourceSlices of one node, by name.
type Pool map[string]*resourceapi.ResourceSlice

// Latest returns the slices of the pool's latest generation. As the API requires,
// only those count.
func (p Pool) Latest() []*resourceapi.ResourceSlice {
	var generation int64
	for _, slice := range p {
		generation = max(generation, slice.Spec.Pool.Generation)
	}
	return slices.DeleteFunc(slices.Collect(maps.Values(p)), func(slice *resourceapi.ResourceSlice) bool { return slice.Spec.Pool.Generation != generation })
}

// GPUs returns what the pool offers. A device that this version cannot read is not offered.
func (p Pool) GPUs() []geometry.GPU {
	var gpus []geometry.GPU
	for _, slice := range p.Latest() {
		gpu := readGPU(slice.Spec.Devices)
		if len(gpu.Shapes) > 0 && !slices.ContainsFunc(gpus, func(other geometry.GPU) bool { return other.Index == gpu.Index }) {
			gpus = append(gpus, gpu)
		}
	}
	return gpus
}

func readGPU(devices []resourceapi.Device) geometry.GPU {
	var gpu geometry.GPU
	for _, device := range devices {
		slice, err := api.ParseDeviceName(device.Name)
		if err != nil {
			continue
		}
		if shape := gpu.Shape(slice.Profile); shape != nil {
			shape.Starts = append(shape.Starts, slice.Start)
			continue
		}
		attribute := func(name resourceapi.QualifiedName) int { return int(ptr.Deref(device.Attributes[name].IntValue, 0)) }
		capacity := func(name resourceapi.QualifiedName) int {
			quantity := device.Capacity[name].Value
			return int(quantity.Value())
		}
		gpu.Index = slice.GPU
		gpu.Engines = geometry.Engines{
			Decoders: attribute(attributeGPUDecoders), Encoders: attribute(attributeGPUEncoders),
			JPEG: attribute(attributeGPUJPEG), OFA: attribute(attributeGPUOFA),
		}
		gpu.Shapes = append(gpu.Shapes, geometry.Shape{
			Profile:      slice.Profile,
			Size:         slice.Size,
			Starts:       []int{slice.Start},
			MaxInstances: attribute(attributeMaxInstances),
			Engines: geometry.Engines{
				Decoders: capacity(capacityDecoders), Encoders: capacity(capacityEncoders),
				JPEG: capacity(capacityJPEG), OFA: capacity(capacityOFA),
			},
		})
	}
	return gpu
}

// Profiles returns the profiles that a ResourceSlice offers. It needs only the
// devices' names.
func Profiles(resourceSlice *resourceapi.ResourceSlice) []geometry.Profile {
	profiles := sets.New[geometry.Profile]()
	for _, device := range resourceSlice.Spec.Devices {
		if slice, err := api.ParseDeviceName(device.Name); err == nil {
			profiles.Insert(slice.Profile)
		}
	}
	return sets.List(profiles)
}
