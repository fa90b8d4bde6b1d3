package dra

import (
	"cmp"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/mig/emulator"
	"github.com/migslice/migslice/test/check"
)

const hopper = "H100-80GB-SXM"

func nodeWith(name corev1.ResourceName, count, devicePluginLabel string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"nvidia.com/gpu.deploy.device-plugin": devicePluginLabel}},
		Status:     corev1.NodeStatus{Capacity: corev1.ResourceList{name: resource.MustParse(count)}},
	}
}

func (r *rig) reboot() {
	stop(r.host)
	time.Sleep(time.Second)
	check.NoError(r.t, r.machine.Reboot())
	r.restart()
}

func TestEnablingMIG(t *testing.T) {
	for name, tc := range map[string]struct {
		model     string
		told      bool
		condition emulator.Condition
		node      *corev1.Node
		state     api.GPUState
		message   string
	}{
		"not by default":     {model: hopper, state: api.GPUMIGOff, message: "set the chart's enableMIG"},
		"when told":          {model: hopper, told: true, state: api.GPUReady},
		"not while busy":     {model: "A100-40GB", told: true, condition: emulator.Condition{Busy: true}, state: api.GPUMIGOff, message: "a process is using the GPU"},
		"pending on Ampere":  {model: "A100-40GB", told: true, condition: emulator.Condition{Monitored: true}, state: api.GPUResetPending, message: "--gpu-reset -i 0"},
		"not for whole GPUs": {model: hopper, told: true, node: nodeWith("nvidia.com/gpu", "0", ""), state: api.GPUMIGOff, message: "a device plugin"},
		"after their plugin": {model: hopper, told: true, node: nodeWith("nvidia.com/gpu", "0", "false"), state: api.GPUReady},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, tc.model)
			check.NoError(t, errors.Join(r.hardware.SetMIG(false), r.hardware.SetCondition(tc.condition)))
			r.EnableMIG = tc.told
			r.node.Store(cmp.Or(tc.node, &corev1.Node{}))
			report := r.scan()
			check.Equal(t, "state", tc.state, report.State)
			check.Contains(t, report.Message, tc.message)
			if tc.state == api.GPUResetPending {
				check.NoError(t, r.hardware.Reset())
				check.Equal(t, "state after a reset", api.GPUReady, r.scan().State)
			}
		})
	}
}

func TestRestoringMIG(t *testing.T) {
	for name, tc := range map[string]struct {
		before func(*rig)
		state  api.GPUState
	}{
		"on a GPU that we served":      {func(r *rig) { r.scan() }, api.GPUReady},
		"not on one that we never saw": {func(*rig) {}, api.GPUMIGOff},
		"not if someone turned it off": {func(r *rig) {
			r.scan()
			check.NoError(r.t, r.hardware.SetMIG(false))
			check.Equal(r.t, "state", api.GPUMIGOff, r.scan().State)
		}, api.GPUMIGOff},
		"not on a static node": {func(r *rig) {
			r.node.Store(nodeWith("nvidia.com/mig-1g.10gb", "7", ""))
			r.scan()
		}, api.GPUMIGOff},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, hopper, func(t *testing.T, r *rig) {
				tc.before(r)
				r.reboot()
				check.Equal(t, "state after a reboot", tc.state, r.scan().State)
			})
		})
	}
}

func TestRecordsOfAnEarlierBootAreVoid(t *testing.T) {
	inBubble(t, "A100-40GB", func(_ *testing.T, r *rig) {
		r.give(first, small)
		r.reboot()
		// A slice in the same place can only be someone else's.
		r.makeForeign(small)
		r.take(first)
		r.has(small)
		r.keepsOnly()
	})
}

func TestDriverGoesAndComesBack(t *testing.T) {
	inBubble(t, hopper, func(t *testing.T, r *rig) {
		slice := geometry.Slice{Profile: "1g.10gb", Size: 1}
		r.give(first, slice)
		check.Error(t, r.machine.UnloadDriver(), "in use")
		// The pod outlives its slice, so that its Unprepare comes without a driver.
		check.NoError(t, r.hardware.Reset())
		r.scan()
		time.Sleep(time.Second)
		check.NoError(t, r.machine.UnloadDriver())
		r.scan()
		current, _ := r.currentOffer()
		check.Contains(t, current.report.Problem, "no usable NVIDIA driver", "DRIVER_NOT_LOADED")
		r.take(first)

		time.AfterFunc(10*time.Second, func() { check.NoError(t, r.machine.LoadDriver()) })
		r.give(second, slice)
		r.scan()
		r.keepsOnly(second)
	})
}

func TestNothingIsOfferedBesideStaticMIG(t *testing.T) {
	r := newRig(t, "A100-40GB:2")
	offers := func(count int, node *corev1.Node) {
		t.Helper()
		r.node.Store(node)
		r.scan()
		current, _ := r.currentOffer()
		check.Equal(t, "number of GPUs", count, len(current.gpus))
		check.Equal(t, "whether the report blames a device plugin", count == 0, current.report.Problem == "a device plugin advertises MIG slices on this node")
	}
	offers(0, nodeWith("nvidia.com/mig-1g.5gb", "7", ""))
	offers(2, nodeWith("nvidia.com/mig-1g.5gb", "0", ""))
	offers(0, nodeWith("nvidia.com/mig-1g.5gb", "0", "true"))
	offers(2, nodeWith("nvidia.com/gpu", "1", "true"))
	r.makeForeign(small)
	offers(0, nodeWith("nvidia.com/gpu", "1", "true"))
	offers(1, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{api.CordonPrefix + r.hardware.UUID(): ""}}})
}
