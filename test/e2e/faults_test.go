//go:build !installed

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/mig/emulator"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/gpus"
	"github.com/migslice/migslice/test/pods"
)

// faultyNode is a node that one test has to itself.
type faultyNode struct {
	cluster
	name string
	gpus []*emulator.GPU
}

func TestFaults(t *testing.T) {
	cases := []struct {
		gpus, name string
		test       func(faultyNode)
	}{
		{"H100-80GB-SXM:2", "reboot", testReboot},
		{"A100-40GB", "a slice that will not go", testStuckSlice},
		{"A100-40GB", "a force-deleted pod that still runs", testForceDeletion},
		{"A30-24GB", "a place that keeps failing", testFailingPlace},
		{"A100-40GB:2", "XIDs", testXIDs},
		{"A100-40GB:2", "a lost GPU", testLostGPU},
		{"A100-40GB:2", "a hung GPU", testHungGPU},
		{"A100-40GB", "a foreign slice", testForeignSlice},
		{"H100-80GB-SXM,A100-40GB", "MIG off", testMIGOff},
		{"H100-80GB-SXM", "a driver upgrade", testDriverUpgrade},
		{"Six-Slot,RTX-PRO-6000-Blackwell-96GB", "a model of one's own", testOwnModel},
	}
	options := devcluster.Options{
		Models: "../../examples/models/six-slot.yaml", PluginArgs: []string{"--scan-interval=500ms", "--nvml-timeout=10s"},
	}
	for _, tc := range cases {
		options.Nodes = append(options.Nodes, tc.gpus)
	}
	c := start(t, options)
	var group sync.WaitGroup
	for i, tc := range cases {
		name := fmt.Sprint("node-", i)
		group.Go(func() { c.run(tc.name, func(c cluster) { tc.test(faultyNode{c, name, c.Machines[name].GPUs()}) }) })
	}
	group.Wait()
	c.run("a plugin writes only its own report", testNodePolicy)
	c.clear()
}

func (n faultyNode) add(name string, profile geometry.Profile, count int, options ...pods.Option) {
	n.t.Helper()
	n.create(pods.New(name, append(options, pods.On(n.name), pods.Slices(profile, count))...))
}

func (n faultyNode) start(name string, profile geometry.Profile, count int, options ...pods.Option) {
	n.t.Helper()
	n.add(name, profile, count, options...)
	n.await(states{name: "Running"})
}

func (n faultyNode) end(name string) {
	n.t.Helper()
	n.deletePods(name)
	n.await(states{name: ""})
}

// slices maps the node's places to their MIG UUIDs.
func (n faultyNode) slices() map[string]string {
	all := n.hardware()
	maps.DeleteFunc(all, func(place, _ string) bool { return !strings.HasPrefix(place, n.name+"/") })
	return all
}

// gpuOf returns the GPU with a pod's first slice.
func (n faultyNode) gpuOf(pod string) int {
	n.t.Helper()
	_, device, _ := strings.Cut(api.Condition(n.pod(pod), api.AllocatedCondition).Message, ": ")
	slice, err := api.ParseDeviceName(strings.Split(device, ",")[0])
	check.NoError(n.t, err)
	return slice.GPU
}

// awaitOne waits until one of two GPUs is in a state, and the other Ready.
func (n faultyNode) awaitOne(index int, state api.GPUState) {
	n.t.Helper()
	want := []string{"Ready", "Ready"}
	want[index] = string(state)
	n.awaitGPUs(n.name, want...)
}

func testReboot(n faultyNode) {
	n.start("survivor-a", "1g.10gb", 2, pods.Spec("restartPolicy: Always"))
	n.start("survivor-b", "7g.80gb", 1, pods.Spec("restartPolicy: Always"))
	want := slices.Sorted(maps.Keys(n.slices()))
	n.start("casualty", "2g.20gb", 1)
	check.NoError(n.t, n.Reboot(n.name))
	n.await(states{"casualty": "Failed"})
	eventually(n.cluster, "the slices", want, func() []string { return slices.Sorted(maps.Keys(n.slices())) })
	eventually(n.cluster, "the number of CDI specs", 2, func() int {
		specs, _ := filepath.Glob(filepath.Join(n.CDIDir(n.name), "*.json"))
		return len(specs)
	})
	n.awaitGPUs(n.name, "Ready", "Ready")
	n.await(states{"survivor-a": "Running", "survivor-b": "Running"})
}

func testStuckSlice(n faultyNode) {
	n.start("clinger", "1g.5gb", 1)
	check.NoError(n.t, n.gpus[0].SetFaults(emulator.Fault{Call: emulator.DestroyComputeInstance, Profile: "1g.5gb", Return: nvml.ERROR_IN_USE}))
	n.add("needs-all", "7g.40gb", 1)
	n.end("clinger")
	n.awaitGPUs(n.name, "Ready Stuck")
	n.start("beside-stuck", "2g.10gb", 2)
	n.end("beside-stuck")
	check.Equal(n.t, "node of the pod that needs the stuck slot", "", n.pod("needs-all").Spec.NodeName)

	check.NoError(n.t, n.gpus[0].SetFaults())
	n.await(states{"needs-all": "Running"})
	n.awaitGPUs(n.name, "Ready")
}

func testForceDeletion(n faultyNode) {
	const grace = 8 * time.Second
	n.start("lingerer", "7g.40gb", 1, pods.Script("trap '' TERM; sleep 3600"), pods.Spec(fmt.Sprint("terminationGracePeriodSeconds: ", grace.Seconds())))
	n.add("successor", "7g.40gb", 1)
	deleted := time.Now()
	check.NoError(n.t, n.Client.Delete(n.ctx, n.pod("lingerer"), client.GracePeriodSeconds(0)))
	eventually(n.cluster, "the successor's binding", n.name, func() string { return n.pod("successor").Spec.NodeName })
	bound := time.Now()
	n.await(states{"successor": "Running"})

	history, err := n.gpus[0].History()
	check.NoError(n.t, err)
	if len(history) != 3 || history[1].Created || history[1].Time.Sub(deleted) < grace {
		n.t.Fatalf("The old slice did not go between the two, after its container: %+v", history)
	}
	check.Equal(n.t, "whether the successor had to wait", true, bound.Before(history[1].Time))
	if gap := history[2].Time.Sub(history[1].Time); gap > time.Second {
		n.t.Errorf("The new slice came %v after the old one went", gap)
	}
}

func testFailingPlace(n faultyNode) {
	check.NoError(n.t, n.gpus[0].SetFaults(
		emulator.Fault{Call: emulator.CreateComputeInstance, Profile: "2g.12gb", Return: nvml.ERROR_UNKNOWN},
		// This one is retried within the call, for as long as that lasts.
		emulator.Fault{Call: emulator.CreateGPUInstance, Profile: "1g.6gb+me", Return: nvml.ERROR_IN_USE},
	))
	n.add("held-up", "1g.6gb+me", 1)
	n.start("unhindered", "1g.6gb", 1)
	n.add("unlucky", "2g.12gb", 1)
	n.awaitSliceFailure("unlucky", "create the compute instance: ERROR_UNKNOWN")
	n.awaitGPUs(n.name, "Ready Failing")
	n.add("spared", "2g.12gb", 1)
	n.await(states{"held-up": "Pending"})
	eventually(n.cluster, "the next pod's condition", corev1.ConditionFalse, func() corev1.ConditionStatus {
		return api.Condition(n.pod("spared"), api.AllocatedCondition).Status
	})

	check.NoError(n.t, n.gpus[0].SetFaults())
	n.await(states{"held-up": "Running", "spared": "Running"})
}

func testXIDs(n faultyNode) {
	n.start("afflicted-a", "4g.20gb", 1)
	n.start("neighbour", "7g.40gb", 1)
	n.start("afflicted-b", "1g.5gb", 1)
	bad := n.gpuOf("afflicted-a")
	good := n.gpuOf("neighbour")
	check.NoError(n.t, errors.Join(n.gpus[good].RaiseXID(31), n.gpus[bad].RaiseXID(13), n.gpus[bad].RaiseXID(79)))
	n.awaitEvent("afflicted-a", "GPUUnhealthy", "XID 79")
	n.awaitEvent("afflicted-b", "GPUUnhealthy", "XID 79")
	n.awaitEvent(n.name, "GPUUnhealthy", "XID 79")
	n.awaitOne(bad, api.GPUUnhealthy)
	check.Equal(n.t, "number of slices", 3, len(n.slices()))

	check.NoError(n.t, n.gpus[bad].Reset())
	n.awaitSliceFailure("afflicted-a", "no longer exists")
	n.awaitSliceFailure("afflicted-b", "no longer exists")
	n.start("after-repair", "7g.40gb", 1)
	n.await(states{"neighbour": "Running"})
	check.Equal(n.t, "events of the pod on the other GPU", "", n.events("neighbour", "GPUUnhealthy"))
}

func testLostGPU(n faultyNode) {
	n.start("stranded", "1g.5gb", 1)
	bad := n.gpuOf("stranded")
	check.NoError(n.t, n.gpus[bad].SetCondition(emulator.Condition{Lost: true}))
	n.awaitEvent("stranded", "GPUUnhealthy", "GPU_IS_LOST")
	n.awaitOne(bad, api.GPUUnhealthy)
	n.start("elsewhere", "1g.5gb", 1)
	n.end("stranded")
	check.NoError(n.t, n.gpus[bad].Reset())
	n.start("after-return", "7g.40gb", 1)
}

func testHungGPU(n faultyNode) {
	n.start("frozen", "7g.40gb", 1)
	bad := n.gpuOf("frozen")
	check.NoError(n.t, n.gpus[bad].SetCondition(emulator.Condition{Hung: true}))
	n.start("mobile", "7g.40gb", 1)
	n.end("mobile")
	n.awaitOne(bad, api.GPUUnhealthy)
	n.awaitEvent("frozen", "GPUUnhealthy", "NVML does not answer")
	n.end("frozen")
	check.NoError(n.t, n.gpus[bad].SetCondition(emulator.Condition{}))
	n.start("thawed", "7g.40gb", 2)
}

func testForeignSlice(n faultyNode) {
	theirs, gpu := geometry.Slice{Profile: "3g.20gb", Start: 0, Size: 4}, gpus.Discover(n.t, n.Machines[n.name])[0]
	made, err := gpu.Create(theirs)
	check.NoError(n.t, err)
	n.awaitGPUs(n.name, "Ready Foreign")
	n.start("around", "1g.5gb", 3)
	n.add("after-foreign", "7g.40gb", 1)
	n.end("around")
	check.Equal(n.t, "slices", map[string]string{n.place(n.name, theirs): made.UUID}, n.slices())
	check.NoError(n.t, gpu.Destroy(theirs))
	n.await(states{"after-foreign": "Running"})
}

func testMIGOff(n faultyNode) {
	n.awaitGPUs(n.name, "Ready", "Ready")
	n.start("before-off", "1g.10gb", 8)
	n.end("before-off")
	check.NoError(n.t, errors.Join(n.gpus[0].SetMIG(false), n.gpus[1].SetMIG(false), n.gpus[1].SetCondition(emulator.Condition{Monitored: true})))
	n.awaitGPUs(n.name, "MIGOff", "MIGOff")
	n.awaitEvent(n.name, "GPUMIGOff", "enableMIG")

	check.NoError(n.t, n.Kill(n.name)("--enable-mig"))
	n.awaitGPUs(n.name, "Ready", "ResetPending")
	check.NoError(n.t, n.gpus[1].Reset())
	n.start("after-reset", "7g.40gb", 1)
}

func testDriverUpgrade(n faultyNode) {
	machine := n.Machines[n.name]
	n.start("before-upgrade", "1g.10gb", 1)
	check.Error(n.t, machine.UnloadDriver(), "in use")
	n.end("before-upgrade")
	eventually(n.cluster, "the unloading of the driver", true, func() bool { return machine.UnloadDriver() == nil })
	eventually(n.cluster, "the node's problem", true, func() bool { return strings.Contains(n.report(n.name).Problem, "no usable NVIDIA driver") })
	n.awaitGPUs(n.name, "Unhealthy")
	n.add("after-upgrade", "7g.80gb", 1)
	check.NoError(n.t, machine.LoadDriver())
	n.await(states{"after-upgrade": "Running"})
}

func testOwnModel(n faultyNode) {
	n.start("mixed", "3g.24gb", 2, pods.Slices("1g.24gb", 4))
	check.Equal(n.t, "number of slices", 6, len(n.slices()))

	discover := exec.CommandContext(n.ctx, filepath.Join(checkout(n.t), "bin", "kubelet-plugin"), "discover", "--node-name", n.name,
		"--emulated-gpus=Six-Slot", "--emulated-models=../../examples/models/six-slot.yaml", "--emulator-dir", n.EmulatorDir(n.name))
	discover.Stderr = os.Stderr
	before := n.slices()
	output, err := discover.Output()
	check.NoError(n.t, err)
	check.Contains(n.t, string(output), "uuid: "+n.gpus[0].UUID(), "name: 6g.48gb", "profile: 3g.24gb", `migMode: "on"`)
	check.Equal(n.t, "slices", before, n.slices())
}

func testNodePolicy(c cluster) {
	config := rest.AnonymousClientConfig(c.Config)
	config.BearerToken = strings.TrimSpace(c.kubectl("create", "token", api.PluginName, "-n", devcluster.Namespace,
		"--bound-object-kind=Node", "--bound-object-name=node-0"))
	plugin, err := client.New(config, client.Options{DryRun: new(true)})
	check.NoError(c.t, err)
	patch := func(node, patch string) error {
		return plugin.Patch(c.ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}, mergePatch(patch))
	}
	const report, refusal = `{"metadata":{"annotations":{"migslice.dev/gpus":"{}"}}}`, "only the annotation migslice.dev/gpus of its own node"
	check.NoError(c.t, patch("node-0", report))
	check.Error(c.t, patch("node-1", report), refusal)
	c.kubectl("annotate", "node", "node-0", "other=kept")
	for _, other := range []string{
		`{"metadata":{"annotations":{"new":""}}}`, `{"metadata":{"annotations":{"other":null}}}`, `{"metadata":{"labels":{"new":""}}}`, `{"spec":{"unschedulable":true}}`,
	} {
		check.Error(c.t, patch("node-0", other), refusal)
	}
}
