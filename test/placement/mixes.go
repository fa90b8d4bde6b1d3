package placement

import (
	_ "embed"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/simulate"
)

//go:embed traces.yaml
var histograms []byte

// Mix is requests to draw from.
type Mix struct {
	Name     string
	Requests []simulate.Request
}

// TraceMixes reads traces for the A100-40GB. Without any it returns those that are built in.
func TraceMixes(paths []string) (mixes []Mix, err error) {
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		requests, err := simulate.ReadTrace(file, fleetOf(a100, 1).Profiles(), "")
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", path, err)
		}
		mixes = append(mixes, Mix{strings.TrimSuffix(filepath.Base(path), ".csv"), requests})
	}
	if len(paths) > 0 {
		return mixes, nil
	}
	var traces map[string]map[geometry.Profile][][2]int
	err = yaml.UnmarshalStrict(histograms, &traces)
	for _, name := range slices.Sorted(maps.Keys(traces)) {
		mix := Mix{Name: name}
		for _, profile := range slices.Sorted(maps.Keys(traces[name])) {
			for _, bin := range traces[name][profile] {
				mix.Requests = append(mix.Requests, slices.Repeat([]simulate.Request{{Profile: profile, Duration: float64(bin[1])}}, bin[0])...)
			}
		}
		mixes = append(mixes, mix)
	}
	return mixes, err
}

// synthetic has lognormal durations, with a mean of an hour and a sigma of 1.
func synthetic(name string, profiles []geometry.Profile, weights ...int) Mix {
	const quantiles = 1000
	mix := Mix{Name: name}
	for i, profile := range profiles {
		for q := range quantiles {
			normal := math.Sqrt2 * math.Erfinv(2*(float64(q)+0.5)/quantiles-1)
			mix.Requests = append(mix.Requests, slices.Repeat([]simulate.Request{{Profile: profile, Duration: 3600 * math.Exp(normal-0.5)}}, weights[i])...)
		}
	}
	return mix
}

// plainProfiles leaves out the variants, such as +me.
func plainProfiles(model string) []geometry.Profile {
	return slices.DeleteFunc(fleetOf(model, 1).Profiles(), func(p geometry.Profile) bool { return !strings.HasSuffix(string(p), "gb") })
}

func syntheticMixes() []Mix {
	profiles := plainProfiles(a100)
	return []Mix{
		synthetic("equal", profiles, 1, 1, 1, 1, 1, 1),
		synthetic("mostly small", profiles, 6, 5, 4, 2, 2, 1),
		synthetic("mostly large", profiles, 1, 2, 2, 4, 5, 6),
		synthetic("1g + 7g", profiles, 3, 0, 0, 0, 0, 2),
	}
}

// modelMixes has all profiles of a model, and each pair of its plain ones.
func modelMixes(model string) []Mix {
	all, plain := fleetOf(model, 1).Profiles(), plainProfiles(model)
	mixes := []Mix{synthetic("all profiles", all, slices.Repeat([]int{1}, len(all))...)}
	for i, first := range plain {
		for _, second := range plain[i+1:] {
			mixes = append(mixes, synthetic(fmt.Sprint(first, " + ", second), []geometry.Profile{first, second}, 1, 1))
		}
	}
	return mixes
}
