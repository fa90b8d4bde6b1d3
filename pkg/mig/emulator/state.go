package emulator

import (
	"slices"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/gpumodel"
)

const historyLength = 128

// state is all that one GPU remembers. Its methods are the hardware's rules;
// they share no code with placement, so that they can catch its mistakes.
type state struct {
	Condition
	MIGOff bool `json:"migOff,omitempty"`
	// MIGPending means that the next reset turns MIG mode on.
	MIGPending bool       `json:"migPending,omitempty"`
	Instances  []Instance `json:"instances,omitempty"`
	// LastSerial numbers instances for good, so that a handle to a destroyed
	// one stays dead when its ID is reused.
	LastSerial int      `json:"lastSerial"`
	Faults     []Fault  `json:"faults,omitempty"`
	History    []Event  `json:"history,omitempty"`
	XIDs       []uint64 `json:"xids,omitempty"`
}

// Instance is a GPU instance.
type Instance struct {
	geometry.Slice
	Serial    int               `json:"serial"`
	ID        int               `json:"id"`
	ProfileID uint32            `json:"profileID"`
	Compute   []ComputeInstance `json:"compute,omitempty"`
}

// ComputeInstance is a compute instance, which NVML also shows as a MIG device.
type ComputeInstance struct {
	Serial          int    `json:"serial"`
	ID              int    `json:"id"`
	ProfileID       uint32 `json:"profileID"`
	ComputeSlices   uint32 `json:"computeSlices"`
	Multiprocessors uint32 `json:"multiprocessors"`
	UUID            string `json:"uuid"`
}

// Event is the creation or destruction of a GPU instance.
type Event struct {
	geometry.Slice
	Time    time.Time `json:"time"`
	Created bool      `json:"created"`
	// Instances is how many the GPU had just after the event.
	Instances int `json:"instances"`
}

func (s *state) reset() {
	s.MIGOff = s.MIGOff && !s.MIGPending
	s.MIGPending, s.Instances, s.Condition = false, nil, Condition{}
}

func (s *state) instance(serial int) *Instance {
	if i := slices.IndexFunc(s.Instances, func(i Instance) bool { return i.Serial == serial }); i >= 0 {
		return &s.Instances[i]
	}
	return nil
}

func (s *state) createInstance(model gpumodel.Model, profile *gpumodel.Profile, slice geometry.Slice) (serial int, ret nvml.Return) {
	if slice.Size != profile.Size || !slices.Contains(profile.Starts, slice.Start) {
		return 0, nvml.ERROR_INVALID_ARGUMENT
	}
	engines, siblings := profile.Engines, 0
	for _, other := range s.Instances {
		if slice.Start < other.Start+other.Size && other.Start < slice.Start+slice.Size {
			return 0, nvml.ERROR_INSUFFICIENT_RESOURCES
		}
		if other.ProfileID == profile.ID {
			siblings++
		}
		engines = engines.Plus(model.ProfileByID(other.ProfileID).Engines)
	}
	if siblings >= profile.MaxInstances || engines.Max(model.Engines) != model.Engines {
		return 0, nvml.ERROR_INSUFFICIENT_RESOURCES
	}
	// As on hardware, IDs say nothing about the start, and are reused.
	id := 1
	for slices.ContainsFunc(s.Instances, func(i Instance) bool { return i.ID == id }) {
		id++
	}
	s.LastSerial++
	s.Instances = append(s.Instances, Instance{Slice: slice, Serial: s.LastSerial, ID: id, ProfileID: profile.ID})
	s.record(slice, true)
	return s.LastSerial, nvml.SUCCESS
}

func (s *state) destroyInstance(instance Instance) nvml.Return {
	if len(instance.Compute) > 0 {
		return nvml.ERROR_IN_USE
	}
	s.Instances = slices.DeleteFunc(s.Instances, func(i Instance) bool { return i.Serial == instance.Serial })
	s.record(instance.Slice, false)
	return nvml.SUCCESS
}

func (s *state) record(slice geometry.Slice, created bool) {
	s.History = append(s.History, Event{Slice: slice, Time: time.Now(), Created: created, Instances: len(s.Instances)})
	s.History = s.History[max(0, len(s.History)-historyLength):]
}

// computeProfile describes a compute instance profile inside a GPU instance.
func computeProfile(m gpumodel.Model, profile *gpumodel.Profile, index int) (nvml.ComputeInstanceProfileInfo, nvml.Return) {
	if index < 0 || index >= nvml.COMPUTE_INSTANCE_PROFILE_COUNT {
		return nvml.ComputeInstanceProfileInfo{}, nvml.ERROR_INVALID_ARGUMENT
	}
	smallest := m.ProfileByIndex(nvml.GPU_INSTANCE_PROFILE_1_SLICE).Multiprocessors
	// A 1g with double memory can have more multiprocessors than the plain
	// one-slice compute profile uses. Only the revised profile has them all.
	revised := profile.ComputeSlices == 1 && profile.Multiprocessors > smallest

	computeSlices := map[int]uint32{
		nvml.COMPUTE_INSTANCE_PROFILE_1_SLICE:      1,
		nvml.COMPUTE_INSTANCE_PROFILE_2_SLICE:      2,
		nvml.COMPUTE_INSTANCE_PROFILE_3_SLICE:      3,
		nvml.COMPUTE_INSTANCE_PROFILE_4_SLICE:      4,
		nvml.COMPUTE_INSTANCE_PROFILE_6_SLICE:      6,
		nvml.COMPUTE_INSTANCE_PROFILE_7_SLICE:      7,
		nvml.COMPUTE_INSTANCE_PROFILE_8_SLICE:      8,
		nvml.COMPUTE_INSTANCE_PROFILE_1_SLICE_REV1: 1,
	}[index]
	isRevision := index == nvml.COMPUTE_INSTANCE_PROFILE_1_SLICE_REV1
	if computeSlices == 0 || computeSlices > profile.ComputeSlices || isRevision && !revised {
		return nvml.ComputeInstanceProfileInfo{}, nvml.ERROR_NOT_SUPPORTED
	}
	multiprocessors := computeSlices * smallest
	if computeSlices == profile.ComputeSlices && isRevision == revised {
		multiprocessors = profile.Multiprocessors
	}
	return nvml.ComputeInstanceProfileInfo{
		Id:                  uint32(index),
		SliceCount:          computeSlices,
		InstanceCount:       profile.ComputeSlices / computeSlices,
		MultiprocessorCount: multiprocessors,
	}, nvml.SUCCESS
}
