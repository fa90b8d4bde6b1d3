package mig

import (
	"errors"
	"maps"
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"k8s.io/klog/v2"

	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/gpumodel"
)

// Description is what NVML reports about a GPU.
type Description struct {
	Index             int    `json:"index"`
	UUID              string `json:"uuid,omitempty"`
	Minor             int    `json:"minor"`
	PCIBusID          string `json:"pciBusID,omitempty"`
	DriverVersion     string `json:"driverVersion,omitempty"`
	CUDADriverVersion string `json:"cudaDriverVersion,omitempty"`
	MIGMode           Mode   `json:"migMode,omitempty"`
	Damage            string `json:"damage,omitempty"`
	// Model is in the form that the emulator reads.
	Model      gpumodel.Model        `json:"model,omitzero"`
	NotOffered []SkippedProfile      `json:"notOffered,omitempty"`
	Instances  []InstanceDescription `json:"instances,omitempty"`
	// Error is why the description is incomplete.
	Error string `json:"error,omitempty"`
}

// SkippedProfile is a profile that migslice does not offer.
type SkippedProfile struct {
	gpumodel.Profile
	Reason string `json:"reason"`
}

// InstanceDescription is a GPU instance, whoever made it.
type InstanceDescription struct {
	geometry.Slice
	ID uint32 `json:"id"`
	// ComputeProfiles are those that it supports.
	ComputeProfiles []ComputeProfile `json:"computeProfiles"`
	// ComputeInstances has the profile ID of each that exists.
	ComputeInstances []uint32 `json:"computeInstances"`
}

// ComputeProfile is a compute instance profile.
type ComputeProfile struct {
	ID              uint32 `json:"id"`
	ComputeSlices   uint32 `json:"computeSlices"`
	Multiprocessors uint32 `json:"multiprocessors"`
}

// Describe reads all GPUs and changes nothing.
func Describe(library nvml.Interface) ([]Description, error) {
	count, err := Count(library)
	all := make([]Description, count)
	for index := range all {
		all[index].Index = index
		if err := all[index].read(library); err != nil {
			all[index].Error = err.Error()
		}
	}
	return all, err
}

func (d *Description) read(library nvml.Interface) error {
	g := NewGPU(d.Index)
	if err := g.Open(library); err != nil {
		return err
	}
	defer g.Close()
	d.UUID, d.Minor, d.PCIBusID, d.DriverVersion, d.CUDADriverVersion = g.UUID, g.Minor, g.PCIBusID, g.DriverVersion, g.CUDADriverVersion
	major, minor, capabilityRet := g.handle.GetCudaComputeCapability()
	d.Model = gpumodel.Model{ID: "Discovered", ProductName: g.ProductName, Architecture: g.Architecture, ComputeCapability: [2]int{major, minor}}
	var memoryErr, modeErr, damageErr error
	d.Model.MemoryMiB, memoryErr = g.memoryMiB()
	d.MIGMode, modeErr = g.Mode()
	d.Damage, damageErr = g.Damage()
	// Some GPUs give their profiles with MIG mode off, too.
	errs := []error{asError(capabilityRet), memoryErr, modeErr, damageErr, g.ReadProfiles(klog.Logger{})}
	d.Model.Engines = g.Engines
	for _, p := range g.profiles {
		if p.skipped == nil {
			d.Model.Profiles = append(d.Model.Profiles, p.Profile)
		} else {
			d.NotOffered = append(d.NotOffered, SkippedProfile{p.Profile, p.skipped.Error()})
		}
		if d.MIGMode == ModeOn {
			errs = append(errs, d.readInstances(g, p))
		}
	}
	return errors.Join(errs...)
}

func (d *Description) readInstances(g *GPU, p profile) error {
	instances, err := g.gpuInstances(p)
	errs := []error{err}
	for _, slice := range slices.SortedFunc(maps.Keys(instances), byStart) {
		info, ret := instances[slice].GetInfo()
		profiles, computeInstances, err := computeState(instances[slice])
		errs = append(errs, asError(ret), err)
		instance := InstanceDescription{Slice: slice, ID: info.Id}
		for _, compute := range profiles {
			instance.ComputeProfiles = append(instance.ComputeProfiles, ComputeProfile{compute.Id, compute.SliceCount, compute.MultiprocessorCount})
		}
		for _, compute := range computeInstances {
			info, ret := compute.GetInfo()
			instance.ComputeInstances, errs = append(instance.ComputeInstances, info.ProfileId), append(errs, asError(ret))
		}
		d.Instances = append(d.Instances, instance)
	}
	return errors.Join(errs...)
}
