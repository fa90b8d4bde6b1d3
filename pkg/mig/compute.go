package mig

import (
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// ensureComputeInstance returns the compute instance of a GPU instance. If there
// is none it creates the one with the most multiprocessors: a 1g with double
// memory has two profiles of one compute slice, and only one uses all of them.
func ensureComputeInstance(gpuInstance nvml.GpuInstance, computeSlices uint32) (nvml.ComputeInstance, error) {
	profiles, existing, err := computeState(gpuInstance)
	if err != nil {
		return nil, err
	}
	if len(existing) > 0 {
		return existing[0], nil
	}
	var best nvml.ComputeInstanceProfileInfo
	for _, profile := range profiles {
		if profile.SliceCount == computeSlices && profile.MultiprocessorCount > best.MultiprocessorCount {
			best = profile
		}
	}
	if best.SliceCount == 0 {
		return nil, fmt.Errorf("no compute instance profile has %d compute slices", computeSlices)
	}
	created, ret := gpuInstance.CreateComputeInstance(&best)
	if ret != nvml.SUCCESS {
		return nil, fmt.Errorf("create the compute instance: %w", ret)
	}
	return created, nil
}

// computeState returns the compute profiles that a GPU instance supports and the
// compute instances that it has.
func computeState(gpuInstance nvml.GpuInstance) (profiles []nvml.ComputeInstanceProfileInfo, instances []nvml.ComputeInstance, err error) {
	for index := range nvml.COMPUTE_INSTANCE_PROFILE_COUNT {
		profile, ret := gpuInstance.GetComputeInstanceProfileInfo(index, nvml.COMPUTE_INSTANCE_ENGINE_PROFILE_SHARED)
		if absent(ret) {
			continue
		}
		if ret != nvml.SUCCESS {
			return nil, nil, fmt.Errorf("read compute profile index %d: %w", index, ret)
		}
		handles, ret := gpuInstance.GetComputeInstances(&profile)
		if ret != nvml.SUCCESS {
			return nil, nil, fmt.Errorf("list the compute instances: %w", ret)
		}
		profiles = append(profiles, profile)
		instances = append(instances, handles...)
	}
	return profiles, instances, nil
}
