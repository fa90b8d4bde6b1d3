//go:build !installed

package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

func mergePatch(patch string) client.Patch {
	return client.RawPatch(types.MergePatchType, []byte(patch))
}

func (c cluster) runsOn(pod, node string) {
	c.t.Helper()
	c.await(states{pod: "Running"})
	check.Equal(c.t, "node of "+pod, node, c.pod(pod).Spec.NodeName)
}

func (c cluster) waitsFor(pod, reason, message string) {
	c.t.Helper()
	c.await(states{pod: reason})
	check.Contains(c.t, api.Condition(c.pod(pod), api.AllocatedCondition).Message, message)
}

// otherDriver publishes one device on a node, with the class and the claim "nic".
func (c cluster) otherDriver(node string) {
	c.t.Helper()
	c.create(
		&resourceapi.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: "nic"}, Spec: resourceapi.ResourceSliceSpec{
			Driver: "nic.example.com", NodeName: &node, Pool: resourceapi.ResourcePool{Name: node, ResourceSliceCount: 1}, Devices: []resourceapi.Device{{Name: "nic"}},
		}},
		deviceClass("nic", `device.driver == "nic.example.com"`),
		pods.Claim("nic", "requests: [{name: nic, exactly: {deviceClassName: nic}}]"),
	)
}

func TestNodeChoice(t *testing.T) {
	c := start(t, devcluster.Options{Nodes: []string{"A100-40GB", "A100-40GB"}})
	oneSlot := pods.Slices("1g.5gb", 1)

	c.run("selectors and node names", func(c cluster) {
		c.create(
			pods.New("selected", oneSlot, pods.On("node-1")),
			pods.New("named", oneSlot, func(pod *corev1.Pod) { pod.Spec.NodeName = "node-1" }),
			pods.New("labelled", oneSlot, func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{"pool": "spot"} }),
		)
		c.runsOn("selected", "node-1")
		c.runsOn("named", "node-1")
		c.waitsFor("labelled", api.ReasonNodeConstraints, "node selector or affinity")
		c.kubectl("label", "node", "node-1", "pool=spot")
		c.runsOn("labelled", "node-1")
		c.clear()
	})

	c.run("taints and cordons", func(c cluster) {
		c.kubectl("taint", "node", "node-0", "team=a:NoSchedule")
		c.kubectl("cordon", "node-1")
		c.create(pods.New("kept-out", oneSlot, pods.Gate("test/hold")))
		// The allocator has seen the taint and the cordon once a probe says so.
		c.create(pods.New("probe", pods.Slices("7g.40gb", 2)))
		eventually(c, "the allocator's view", "the nodes that offer 2 x 7g.40gb are ruled out by: cordon on 1 node(s), taint team on 1 node(s)", func() string {
			return api.Condition(c.pod("probe"), api.AllocatedCondition).Message
		})
		check.NoError(c.t, c.Client.Patch(c.ctx, c.pod("kept-out"), mergePatch(`{"spec":{"schedulingGates":[{"name":"`+api.Gate+`"}]}}`)))
		c.create(pods.New("tolerant", oneSlot, func(pod *corev1.Pod) {
			pod.Spec.Tolerations = []corev1.Toleration{{Key: "team", Operator: corev1.TolerationOpExists}}
		}))
		c.runsOn("tolerant", "node-0")
		c.waitsFor("kept-out", api.ReasonNodeConstraints, "cordon on 1 node(s), taint team on 1 node(s)")
		c.kubectl("uncordon", "node-1")
		c.runsOn("kept-out", "node-1")
		c.kubectl("taint", "node", "node-0", "team-")
		c.clear()
	})

	c.run("CPU that other pods use", func(c cluster) {
		cpu := pods.Limit("cpu", "40")
		c.create(pods.New("hog", cpu, pods.On("node-0")))
		c.await(states{"hog": "Running"})
		c.create(pods.New("first", cpu, oneSlot), pods.New("second", cpu, oneSlot))
		c.runsOn("first", "node-1")
		c.waitsFor("second", api.ReasonNoCapacity, "too little: cpu")
		c.deletePods("hog")
		c.runsOn("second", "node-0")
		c.clear()
	})

	c.run("a pod that the scheduler vetoes runs elsewhere", func(c cluster) {
		// We leave another driver's claims to the scheduler, and this one is on node-1.
		c.otherDriver("node-1")
		c.kubectl("apply", "-f", "test/e2e/testdata/with-nic.yaml")
		c.runsOn("vetoed", "node-1")
		c.kubectl("apply", "-f", "test/e2e/testdata/with-nic.yaml")
		check.Equal(c.t, "layout", layout{"node-1/0 1g.5gb@6": "vetoed"}, c.layout())
		c.kubectl("delete", "resourceclaim", "nic", "--wait=false")
		c.clear()
	})

	c.run("a pod that every node vetoes holds no slice", func(c cluster) {
		c.create(pods.Claim("nic", "requests: [{name: nic, exactly: {deviceClassName: nic, count: 2}}]"), pods.New("hopeless", pods.Slices("7g.40gb", 1), pods.Using("nic")))
		c.await(states{"hopeless": api.ReasonSchedulerVeto})
		c.create(pods.New("other", pods.Slices("7g.40gb", 1), pods.On("node-0")), pods.New("another", pods.Slices("7g.40gb", 1), pods.On("node-1")))
		c.await(states{"other": "Running", "another": "Running", "hopeless": api.ReasonNoCapacity})
		c.kubectl("delete", "resourceclaim", "nic", "--wait=false")
		c.clear()
	})

	c.run("a refused claim holds no slot", func(c cluster) {
		c.kubectl("create", "quota", "none", "--hard=1g.5gb.migslice.dev.deviceclass.resource.k8s.io/devices=0")
		eventually(c, "the quota", true, func() bool {
			claim := &resourceapi.ResourceClaim{Spec: api.Request{Profile: "1g.5gb", Count: 1}.ClaimSpec()}
			claim.Namespace, claim.Name = "default", "probe"
			return c.Client.Create(c.ctx, claim, client.DryRunAll) != nil
		})
		c.create(pods.New("over-quota", oneSlot, pods.On("node-0")))
		c.waitsFor("over-quota", api.ReasonClaimRefused, "quota: none")
		c.create(pods.New("whole", pods.Slices("7g.40gb", 1), pods.On("node-0")))
		c.await(states{"whole": "Running"})
		c.kubectl("delete", "quota", "none")
		c.deletePods("whole")
		c.await(states{"over-quota": "Running"})
	})
}
