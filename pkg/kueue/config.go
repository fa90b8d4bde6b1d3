// Package kueue reads Kueue's Workloads, and writes the configuration that makes
// Kueue charge for slices.
package kueue

import (
	"fmt"
	"slices"
	"strings"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
)

// MaxMappings is the most DeviceClass mappings that Kueue accepts.
const MaxMappings = 16

// Config returns the part of Kueue's configuration that charges plain pods for the
// profiles, under the names of their limits, so that pods and Jobs share a quota.
func Config(profiles []geometry.Profile) string {
	var config strings.Builder
	config.WriteString("featureGates:\n  DynamicResourceAllocation: true\nresources:\n  deviceClassMappings:\n")
	for _, profile := range slices.SortedFunc(slices.Values(profiles), geometry.Profile.Compare) {
		fmt.Fprintf(&config, "  - {name: %s, deviceClassNames: [%s]}\n", api.ResourceName(profile), api.ClassName(profile))
	}
	return config.String()
}
