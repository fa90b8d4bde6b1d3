// Package gpumodel describes kinds of GPU, for the emulator and the simulator.
package gpumodel

import (
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/migslice/migslice/pkg/geometry"
)

// MaxGPUs bounds the GPUs of one emulated machine.
const MaxGPUs = 64

// Model is a kind of GPU.
type Model struct {
	ID                string           `json:"id"`
	ProductName       string           `json:"productName"`
	Architecture      string           `json:"architecture"`
	ComputeCapability [2]int           `json:"computeCapability"`
	MemoryMiB         uint64           `json:"memoryMiB"`
	Engines           geometry.Engines `json:"engines"`
	Profiles          []Profile        `json:"profiles"`
}

// Profile is one of a model's GPU instance profiles.
type Profile struct {
	// Name is for people and tests. As on hardware, NVML's callers derive it.
	Name            geometry.Profile `json:"name"`
	Index           int              `json:"index"`
	ID              uint32           `json:"id"`
	ComputeSlices   uint32           `json:"computeSlices"`
	MemoryMiB       uint64           `json:"memoryMiB"`
	Multiprocessors uint32           `json:"multiprocessors"`
	CopyEngines     uint32           `json:"copyEngines"`
	Engines         geometry.Engines `json:"engines"`
	MaxInstances    int              `json:"maxInstances"`
	Size            int              `json:"size"`
	Starts          []int            `json:"starts"`
}

//go:embed models.yaml
var modelsYAML []byte

var builtIn = sync.OnceValue(func() []Model {
	models, err := Parse(modelsYAML)
	if err != nil {
		panic(fmt.Errorf("read the built-in GPU models: %w", err))
	}
	return models
})

// BuiltIn returns the models that come with migslice. Callers must not modify them.
func BuiltIn() []Model {
	return builtIn()
}

// ParseGPUs reads a list such as "A100-40GB:2,A30-24GB" into one model per GPU.
// Case and spaces do not matter, and a count of 1 may be left out. A user's own
// models come before the built-in ones.
func ParseGPUs(list string, own ...Model) ([]Model, error) {
	var gpus []Model
	for item := range strings.SplitSeq(list, ",") {
		id, countText, counted := strings.Cut(item, ":")
		model, err := modelByID(slices.Concat(own, BuiltIn()), strings.TrimSpace(id))
		if err != nil {
			return nil, err
		}
		count := 1
		if counted {
			if count, err = strconv.Atoi(strings.TrimSpace(countText)); err != nil || count < 1 {
				return nil, fmt.Errorf("in %q the count must be a whole number above 0, as in %s:2", item, model.ID)
			}
		}
		if count > MaxGPUs-len(gpus) {
			return nil, fmt.Errorf("%q is more than the limit of %d GPUs on a node", list, MaxGPUs)
		}
		gpus = append(gpus, slices.Repeat([]Model{model}, count)...)
	}
	return gpus, nil
}

func modelByID(models []Model, id string) (Model, error) {
	var known []string
	for _, model := range models {
		if strings.EqualFold(model.ID, id) {
			return model, nil
		}
		known = append(known, model.ID)
	}
	return Model{}, fmt.Errorf("unknown GPU model %q; the models are %s", id, strings.Join(known, ", "))
}

// ProfileByID returns the profile with an ID, or nil.
func (m Model) ProfileByID(id uint32) *Profile {
	return m.profile(func(p Profile) bool { return p.ID == id })
}

// ProfileByIndex returns the profile with an enum index, or nil.
func (m Model) ProfileByIndex(index int) *Profile {
	return m.profile(func(p Profile) bool { return p.Index == index })
}

func (m Model) profile(matches func(Profile) bool) *Profile {
	if i := slices.IndexFunc(m.Profiles, matches); i >= 0 {
		return &m.Profiles[i]
	}
	return nil
}

// Geometry returns what NVML should reveal about a GPU of the model.
func (m Model) Geometry(index int) geometry.GPU {
	gpu := geometry.GPU{Index: index, Engines: m.Engines}
	for _, p := range m.Profiles {
		gpu.Shapes = append(gpu.Shapes, geometry.Shape{Profile: p.Name, Size: p.Size, Starts: p.Starts, MaxInstances: p.MaxInstances, Engines: p.Engines})
	}
	return gpu
}
