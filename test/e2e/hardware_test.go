//go:build !installed

package e2e

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/gpumodel"
	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

// TestEveryPosition has one node per model, and takes what to expect from the
// emulator's tables, which the programs see only through NVML.
func TestEveryPosition(t *testing.T) {
	var gpus []string
	for _, model := range gpumodel.BuiltIn() {
		gpus = append(gpus, model.ID)
	}
	c := start(t, devcluster.Options{Nodes: gpus, Values: []string{"placement=lowest"}})
	for i, model := range gpumodel.BuiltIn() {
		c.run(model.ID, func(c cluster) {
			for _, profile := range model.Profiles {
				tryPositions(c, fmt.Sprint("node-", i), model, profile)
			}
		})
	}
}

// tryPositions fills a GPU from the low end. A profile that cannot be there as
// often as it has starts, such as +me, is moved along by a filler of its size.
func tryPositions(c cluster, node string, model gpumodel.Model, profile gpumodel.Profile) {
	c.t.Helper()
	run := func(name geometry.Profile, count int) {
		pod := pods.New("", pods.On(node), pods.Slices(name, count), func(pod *corev1.Pod) { pod.GenerateName = "position-" })
		c.create(pod)
		c.await(states{pod.Name: "Running"})
	}
	has := func(starts ...int) {
		found := c.layout()
		for _, start := range starts {
			if at := c.place(node, geometry.Slice{Profile: profile.Name, Start: start}); found[at] == "" {
				c.t.Errorf("No slice at %s, but %v", at, found)
			}
		}
		for name := range c.states() {
			c.deletePods(name)
		}
		eventually(c, "the pods' deletion", nil, c.states)
	}
	if profile.MaxInstances == len(profile.Starts) {
		run(profile.Name, len(profile.Starts))
		has(profile.Starts...)
		return
	}
	filler := slices.MinFunc(
		slices.DeleteFunc(slices.Clone(model.Profiles), func(other gpumodel.Profile) bool { return !slices.Equal(other.Starts, profile.Starts) }),
		func(a, b gpumodel.Profile) int { return engineCount(a) - engineCount(b) })
	for i, start := range profile.Starts {
		if i > 0 {
			run(filler.Name, i)
		}
		run(profile.Name, 1)
		has(start)
	}
}

func engineCount(profile gpumodel.Profile) int {
	return profile.Engines.Decoders + profile.Engines.Encoders + profile.Engines.JPEG + profile.Engines.OFA
}
