//go:build !installed

package e2e

import (
	"strings"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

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
