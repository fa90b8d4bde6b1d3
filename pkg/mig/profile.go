package mig

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/NVIDIA/go-nvlib/pkg/nvlib/device"
	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"k8s.io/klog/v2"

	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/gpumodel"
	"github.com/migslice/migslice/pkg/inventory"
)

// profile is one of a GPU's instance profiles.
type profile struct {
	gpumodel.Profile
	info nvml.GpuInstanceProfileInfo
	// skipped is why the profile is not offered. Its instances still take up room.
	skipped error
}

// ReadProfiles fills in the GPU's geometry, unless that is known. It needs MIG mode.
func (g *GPU) ReadProfiles(logger klog.Logger) error {
	if g.profiles != nil {
		return nil
	}
	memory, err := g.memoryMiB()
	if err != nil {
		return err
	}
	var found []profile
	var offered gpumodel.Model
	sizes := map[geometry.Profile]inventory.Size{}
	// The driver may know more indexes than go-nvml does.
	for index := range gpumodel.MaxProfileIndex + 1 {
		info, ret := g.handle.GetGpuInstanceProfileInfo(index)
		if absent(ret) {
			continue
		}
		if ret != nvml.SUCCESS {
			return fmt.Errorf("read profile index %d: %w", index, ret)
		}
		placements, ret := g.handle.GetGpuInstancePossiblePlacements(&info)
		if ret != nvml.SUCCESS && !absent(ret) {
			return fmt.Errorf("read the placements of profile index %d: %w", index, ret)
		}
		p := newProfile(index, info, placements, memory)
		if _, taken := sizes[p.Name]; taken {
			p.skipped = fmt.Errorf("an earlier profile has the name %s", p.Name)
		}
		// NVML does not give a GPU's engine totals, but its largest profile has them all.
		offered.Engines = offered.Engines.Max(p.Engines)
		if p.skipped == nil {
			offered.Profiles = append(offered.Profiles, p.Profile)
			sizes[p.Name] = inventory.Size{MemoryMiB: int64(p.MemoryMiB), Multiprocessors: int(p.Multiprocessors), CopyEngines: int(p.CopyEngines)}
		} else {
			p.Name = geometry.Profile(fmt.Sprint("profile-", p.ID))
			logger.Info("Not offering a profile", "profileIndex", index, "profileID", p.ID, "reason", p.skipped)
		}
		found = append(found, p)
	}
	g.GPU.GPU, g.Sizes, g.profiles = offered.Geometry(g.Index), sizes, found
	return nil
}

func (g *GPU) memoryMiB() (uint64, error) {
	memory, ret := g.handle.GetMemoryInfo()
	if ret != nvml.SUCCESS {
		return 0, fmt.Errorf("read the GPU's memory size: %w", ret)
	}
	return memory.Total >> 20, nil
}

func newProfile(index int, info nvml.GpuInstanceProfileInfo, placements []nvml.GpuInstancePlacement, gpuMemoryMiB uint64) profile {
	p := profile{info: info, Profile: gpumodel.Profile{
		Index: index, ID: info.Id, ComputeSlices: info.SliceCount, MemoryMiB: info.MemorySizeMB,
		Multiprocessors: info.MultiprocessorCount, CopyEngines: info.CopyEngineCount,
		MaxInstances: cmp.Or(int(info.InstanceCount), len(placements)),
		Engines: geometry.Engines{
			Decoders: int(info.DecoderCount), Encoders: int(info.EncoderCount), JPEG: int(info.JpegCount), OFA: int(info.OfaCount),
		},
	}}
	// go-nvml sizes the buffer for listing instances from this count, which some
	// A30 drivers get wrong.
	p.info.InstanceCount = max(info.InstanceCount, uint32(len(placements)), 1)
	for _, placement := range placements {
		p.Starts, p.Size = append(p.Starts, int(placement.Start)), int(placement.Size)
	}
	slices.Sort(p.Starts)
	switch p.Name, p.skipped = ProfileName(index, p.MemoryMiB, gpuMemoryMiB); {
	case len(p.Starts) == 0:
		p.skipped = errors.New("it has no placement")
	case slices.Max(p.Starts)+p.Size > geometry.MaxSlots:
		p.skipped = fmt.Errorf("its grid has more than %d slots", geometry.MaxSlots)
	}
	return p
}

// ProfileName names the profile at an enum index as NVIDIA's device plugin does.
// go-nvlib wants a compute profile as well, but as our compute instance always fills
// the slice, that is not named.
func ProfileName(index int, memoryMiB, gpuMemoryMiB uint64) (geometry.Profile, error) {
	named, err := device.New(nil).NewMigProfile(index, nvml.COMPUTE_INSTANCE_PROFILE_1_SLICE,
		nvml.COMPUTE_INSTANCE_ENGINE_PROFILE_SHARED, memoryMiB, gpuMemoryMiB<<20)
	if err != nil {
		return "", fmt.Errorf("go-nvlib has no name for it: %w", err)
	}
	whole := named.GetInfo()
	whole.C = whole.G
	return geometry.ParseProfile(geometry.Profile(whole.String()).Dotted())
}

func (g *GPU) profile(name geometry.Profile) (profile, error) {
	if i := slices.IndexFunc(g.profiles, func(p profile) bool { return p.Name == name }); i >= 0 {
		return g.profiles[i], nil
	}
	return profile{}, fmt.Errorf("GPU %d has no profile %s", g.Index, name)
}
