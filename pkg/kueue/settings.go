package kueue

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"
	configapi "sigs.k8s.io/kueue/apis/config/v1beta2"
	"sigs.k8s.io/yaml"
)

// firstWithDRAOn renamed the feature gate, and turned it on by default.
var firstWithDRAOn = version.MajorMinor(0, 18)

// Settings is the part of a Kueue's configuration that bears on charging for slices.
type Settings struct {
	FeatureGates map[string]bool         `json:"featureGates"`
	Integrations *configapi.Integrations `json:"integrations"`
	Resources    *configapi.Resources    `json:"resources"`
}

// ReadSettings takes Kueue's configuration file and its command line.
func ReadSettings(file string, args []string) (Settings, error) {
	var settings Settings
	if err := yaml.Unmarshal([]byte(file), &settings); err != nil {
		return Settings{}, fmt.Errorf("read Kueue's configuration: %w", err)
	}
	if settings.FeatureGates == nil {
		settings.FeatureGates = map[string]bool{}
	}
	for i, arg := range args {
		flag, list, joined := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if flag != "feature-gates" {
			continue
		}
		if !joined && i+1 < len(args) {
			list = args[i+1]
		}
		for gate := range strings.SplitSeq(list, ",") {
			name, value, _ := strings.Cut(gate, "=")
			// Kueue does not start with a value that cannot be read.
			settings.FeatureGates[strings.TrimSpace(name)], _ = strconv.ParseBool(strings.TrimSpace(value))
		}
	}
	return settings, nil
}

// ManagesPods reports whether Kueue charges any workload from its pods.
func (s Settings) ManagesPods() bool {
	frameworks := ptr.Deref(s.Integrations, configapi.Integrations{}).Frameworks
	return slices.Contains(frameworks, "pod") || slices.Contains(frameworks, "deployment")
}

// ChargesClaims names the feature gate for that in a version of Kueue, and reports
// whether it is on. An unknown version, nil, is taken for a recent one unless it has
// the old gate set.
func (s Settings) ChargesClaims(running *version.Version) (gate string, on bool) {
	const oldGate, newGate = "DynamicResourceAllocation", "KueueDRAIntegration"
	if on, set := s.FeatureGates[oldGate]; running == nil && set || running != nil && !running.AtLeast(firstWithDRAOn) {
		return oldGate, on
	}
	on, set := s.FeatureGates[newGate]
	return newGate, on || !set
}

// MappedClasses returns the DeviceClasses that Kueue charges for.
func (s Settings) MappedClasses() sets.Set[string] {
	classes := sets.New[string]()
	for _, mapping := range ptr.Deref(s.Resources, configapi.Resources{}).DeviceClassMappings {
		for _, class := range mapping.DeviceClassNames {
			classes.Insert(string(class))
		}
	}
	return classes
}
