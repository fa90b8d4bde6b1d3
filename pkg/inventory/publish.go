// Package inventory writes a node's GPUs as the devices of ResourceSlices, and
// reads them back. Each GPU has one ResourceSlice in a pool named after the
// node, with one device for each profile and start.
package inventory

import (
	"fmt"
	"slices"

	"github.com/blang/semver/v4"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/dynamic-resource-allocation/resourceslice"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
)

// NVIDIADomain holds the attributes that NVIDIA's DRA driver also publishes, so
// that selectors written for it work here.
const NVIDIADomain = "gpu.nvidia.com"

// The attributes and capacities that are read back as well as written.
const (
	attributeParentUUID   = NVIDIADomain + "/parentUUID"
	attributePCIBusID     = "resource.kubernetes.io/pciBusID"
	attributeMaxInstances = "maxInstances"
	attributeGPUDecoders  = "gpuDecoders"
	attributeGPUEncoders  = "gpuEncoders"
	attributeGPUJPEG      = "gpuJpegEngines"
	attributeGPUOFA       = "gpuOfaEngines"

	capacityDecoders = NVIDIADomain + "/decoders"
	capacityEncoders = NVIDIADomain + "/encoders"
	capacityJPEG     = NVIDIADomain + "/jpegEngines"
	capacityOFA      = NVIDIADomain + "/ofaEngines"
)

// GPU is all that is published about one GPU.
type GPU struct {
	geometry.GPU
	Sizes map[geometry.Profile]Size

	UUID, PCIBusID                                      string
	ProductName, Brand, Architecture                    string
	ComputeCapability, DriverVersion, CUDADriverVersion string
}

// Size is what a slice has besides its slots and media engines.
type Size struct {
	MemoryMiB                    int64
	Multiprocessors, CopyEngines int
}

// Report returns that of the GPU while all is well with it.
func (g GPU) Report() api.GPUReport {
	report := api.GPUReport{Index: g.Index, UUID: g.UUID, Product: g.ProductName, State: api.GPUReady}
	for _, shape := range g.Shapes {
		report.Profiles, report.Slots = append(report.Profiles, shape.Profile), max(report.Slots, slices.Max(shape.Starts)+shape.Size)
	}
	return report
}

// Slices returns the contents of a node's ResourceSlices. Counters need
// Kubernetes 1.36, and come in slices of their own after those of the GPUs.
func Slices(gpus []GPU, withCounters bool) ([]resourceslice.Slice, error) {
	var all []resourceslice.Slice
	var counterSets []resourceapi.CounterSet
	for _, gpu := range gpus {
		devices, err := gpu.Devices()
		if err != nil {
			return nil, err
		}
		if withCounters {
			counterSets = append(counterSets, gpu.addCounters(devices))
		}
		all = append(all, resourceslice.Slice{Devices: devices})
	}
	for chunk := range slices.Chunk(counterSets, resourceapi.ResourceSliceMaxCounterSets) {
		all = append(all, resourceslice.Slice{SharedCounters: chunk})
	}
	return all, nil
}

// Devices returns a device for each slice that the GPU can be cut into.
func (g GPU) Devices() ([]resourceapi.Device, error) {
	capability, err := version(g.ComputeCapability)
	if err != nil {
		return nil, err
	}
	driver, err := version(g.DriverVersion)
	if err != nil {
		return nil, err
	}
	cuda, err := version(g.CUDADriverVersion)
	if err != nil {
		return nil, err
	}
	var devices []resourceapi.Device
	for _, shape := range g.Shapes {
		size := g.Sizes[shape.Profile]
		for _, start := range shape.Starts {
			devices = append(devices, resourceapi.Device{
				Name: api.DeviceName(g.Slice(&shape, start)),
				Attributes: map[resourceapi.QualifiedName]resourceapi.DeviceAttribute{
					NVIDIADomain + "/type":                  text("mig"),
					NVIDIADomain + "/profile":               text(string(shape.Profile)),
					attributeParentUUID:                     text(g.UUID),
					NVIDIADomain + "/productName":           text(g.ProductName),
					NVIDIADomain + "/brand":                 text(g.Brand),
					NVIDIADomain + "/architecture":          text(g.Architecture),
					NVIDIADomain + "/cudaComputeCapability": capability,
					NVIDIADomain + "/driverVersion":         driver,
					NVIDIADomain + "/cudaDriverVersion":     cuda,
					attributePCIBusID:                       text(g.PCIBusID),

					"gpu":                 number(g.Index),
					"start":               number(start),
					"size":                number(shape.Size),
					attributeMaxInstances: number(shape.MaxInstances),
					attributeGPUDecoders:  number(g.Engines.Decoders),
					attributeGPUEncoders:  number(g.Engines.Encoders),
					attributeGPUJPEG:      number(g.Engines.JPEG),
					attributeGPUOFA:       number(g.Engines.OFA),
				},
				Capacity: map[resourceapi.QualifiedName]resourceapi.DeviceCapacity{
					NVIDIADomain + "/memory":          {Value: *resource.NewQuantity(size.MemoryMiB<<20, resource.BinarySI)},
					NVIDIADomain + "/multiprocessors": amount(size.Multiprocessors),
					NVIDIADomain + "/copyEngines":     amount(size.CopyEngines),
					capacityDecoders:                  amount(shape.Engines.Decoders),
					capacityEncoders:                  amount(shape.Engines.Encoders),
					capacityJPEG:                      amount(shape.Engines.JPEG),
					capacityOFA:                       amount(shape.Engines.OFA),
				},
			})
		}
	}
	return devices, nil
}

func text(value string) resourceapi.DeviceAttribute {
	return resourceapi.DeviceAttribute{StringValue: &value}
}

func number(value int) resourceapi.DeviceAttribute {
	return resourceapi.DeviceAttribute{IntValue: new(int64(value))}
}

// version turns NVIDIA's "580.65.06" or "8.0" into the semver that the API wants.
func version(value string) (resourceapi.DeviceAttribute, error) {
	parsed, err := semver.ParseTolerant(value)
	if err != nil {
		return resourceapi.DeviceAttribute{}, fmt.Errorf("read version %q: %w", value, err)
	}
	return resourceapi.DeviceAttribute{VersionValue: new(parsed.String())}, nil
}

func amount(value int) resourceapi.DeviceCapacity {
	return resourceapi.DeviceCapacity{Value: *resource.NewQuantity(int64(value), resource.DecimalSI)}
}
