package gpumodel

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/migslice/migslice/pkg/geometry"
)

const (
	// MaxProfileIndex bounds NVML's enum of profiles, with room for future ones.
	MaxProfileIndex = 63
	maxFileSize     = 1 << 20
)

// Architectures are those that have MIG.
var Architectures = []string{"Ampere", "Hopper", "Blackwell"}

var validID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// Read returns the models in a user's file. Without a path there are none.
func Read(path string) ([]Model, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the GPU models: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if len(text) > maxFileSize {
		err = errors.New("the file is over the limit of 1 MiB")
	}
	var models []Model
	if err == nil {
		models, err = Parse(text)
	}
	if err != nil {
		return nil, fmt.Errorf("read the GPU models in %s: %w", path, err)
	}
	return models, nil
}

// Parse reads YAML documents that each hold a list of models, and checks those.
func Parse(text []byte) ([]Model, error) {
	var models []Model
	documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		var more []Model
		if err == nil {
			err = yaml.UnmarshalStrict(document, &more)
		}
		if err != nil {
			return nil, fmt.Errorf("it must be a YAML list of models: %w", err)
		}
		models = append(models, more...)
	}
	if len(models) == 0 {
		return nil, errors.New("there is no model")
	}
	for i, model := range models {
		err := model.validate()
		if slices.ContainsFunc(models[:i], func(other Model) bool { return strings.EqualFold(other.ID, model.ID) }) {
			err = errors.New("an earlier model has that id")
		}
		if err != nil {
			return nil, fmt.Errorf("model %q: %w", model.ID, err)
		}
	}
	return models, nil
}

func (m Model) validate() error {
	switch {
	case !validID.MatchString(m.ID):
		return errors.New("id must be up to 63 letters, digits, dots, dashes and underscores")
	case m.ProductName == "" || len(m.ProductName) > 64:
		return errors.New("productName must have 1 to 64 bytes")
	case !slices.Contains(Architectures, m.Architecture):
		return fmt.Errorf("architecture must be one of %s", strings.Join(Architectures, ", "))
	case m.ComputeCapability[0] < 1 || m.ComputeCapability[1] < 0:
		return errors.New("computeCapability must be like [9, 0]")
	case m.ProfileByIndex(0) == nil:
		return errors.New("it needs a profile with index 0, the smallest slice")
	}
	var largest geometry.Engines
	for i, profile := range m.Profiles {
		err := profile.validate(m)
		if slices.ContainsFunc(m.Profiles[:i], func(other Profile) bool {
			return other.Name == profile.Name || other.Index == profile.Index || other.ID == profile.ID
		}) {
			err = errors.New("an earlier profile has its name, index or id")
		}
		if err != nil {
			return fmt.Errorf("profile %q: %w", profile.Name, err)
		}
		largest = largest.Max(profile.Engines)
	}
	if largest != m.Engines {
		return fmt.Errorf("engines must be the most of each kind that a profile has: %+v", largest)
	}
	return nil
}

func (p Profile) validate(model Model) error {
	if parsed, err := geometry.ParseProfile(p.Name.Dotted()); err != nil || parsed != p.Name {
		return errors.New("name must be spelled as nvidia-smi does, such as 1g.5gb or 1g.5gb+me")
	}
	switch {
	case p.Index < 0 || p.Index > MaxProfileIndex:
		return fmt.Errorf("index must be from 0 to %d", MaxProfileIndex)
	case p.ComputeSlices < 1 || p.Multiprocessors < 1 || p.MaxInstances < 1 || p.Size < 1:
		return errors.New("computeSlices, multiprocessors, maxInstances and size must be above 0")
	case p.MemoryMiB < 1 || p.MemoryMiB > model.MemoryMiB:
		return errors.New("memoryMiB must be above 0, and at most the model's")
	case p.Engines.Max(geometry.Engines{}) != p.Engines:
		return errors.New("engines must not be negative")
	case len(p.Starts) == 0 || !slices.IsSorted(p.Starts) || len(slices.Compact(slices.Clone(p.Starts))) < len(p.Starts):
		return errors.New("starts must list different slots in ascending order")
	case p.Starts[0] < 0 || slices.Max(p.Starts) > geometry.MaxSlots-p.Size:
		return fmt.Errorf("starts and size must stay within the slots 0 to %d", geometry.MaxSlots-1)
	}
	return nil
}
