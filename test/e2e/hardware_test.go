//go:build !installed

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	corev1 "k8s.io/api/core/v1"

	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/mig/emulator"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

func TestFailingPrepareHoldsUpNoOther(t *testing.T) {
	c := start(t, devcluster.Options{Nodes: []string{"A30-24GB"}})
	check.NoError(c.t, c.Machines["node-0"].GPUs()[0].SetFaults(
		emulator.Fault{Call: emulator.CreateComputeInstance, Profile: "2g.12gb", Return: nvml.ERROR_UNKNOWN},
		// This one is retried within the call, for as long as that lasts.
		emulator.Fault{Call: emulator.CreateGPUInstance, Profile: "1g.6gb+me", Return: nvml.ERROR_IN_USE},
	))
	c.create(pods.New("broken", pods.Slices("2g.12gb", 1)), pods.New("stuck", pods.Slices("1g.6gb+me", 1)))
	eventually(c, "the failure", true, func() bool {
		return strings.Contains(c.pod("broken").Status.Message, "create the compute instance: ERROR_UNKNOWN")
	})
	c.create(pods.New("fine", pods.Slices("1g.6gb", 1)))
	c.await(states{"broken": "Pending", "stuck": "Pending", "fine": "Running"})
	check.Equal(c.t, "layout", layout{"node-0/0 1g.6gb@3": "fine"}, c.layout())

	check.NoError(c.t, c.Machines["node-0"].GPUs()[0].SetFaults())
	c.await(states{"stuck": "Running"})
	c.clear()
}

// TestEveryPosition has one node per model, and takes what to expect from the
// emulator's tables, which the programs see only through NVML.
func TestEveryPosition(t *testing.T) {
	var gpus []string
	for _, model := range emulator.Models() {
		gpus = append(gpus, model.ID)
	}
	c := start(t, devcluster.Options{Nodes: gpus})
	for i, model := range emulator.Models() {
		c.run(model.ID, func(c cluster) {
			for _, profile := range model.Profiles {
				tryPositions(c, fmt.Sprint("node-", i), model, profile)
			}
		})
	}
}

// tryPositions fills a GPU from the low end. A profile that cannot be there as
// often as it has starts, such as +me, is moved along by a filler of its size.
func tryPositions(c cluster, node string, model emulator.Model, profile emulator.Profile) {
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
		slices.DeleteFunc(slices.Clone(model.Profiles), func(other emulator.Profile) bool { return !slices.Equal(other.Starts, profile.Starts) }),
		func(a, b emulator.Profile) int { return engineCount(a) - engineCount(b) })
	for i, start := range profile.Starts {
		if i > 0 {
			run(filler.Name, i)
		}
		run(profile.Name, 1)
		has(start)
	}
}

func engineCount(profile emulator.Profile) int {
	return profile.Engines.Decoders + profile.Engines.Encoders + profile.Engines.JPEG + profile.Engines.OFA
}
