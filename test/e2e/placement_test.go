//go:build !installed

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

// ownNode is a part of a cluster that one case has to itself.
type ownNode struct {
	cluster
	name string
}

func TestPlacement(t *testing.T) {
	c := start(t, devcluster.Options{Nodes: []string{"A100-40GB:4", "A100-40GB", "A100-40GB", "A100-40GB", "A30-24GB"}, Values: []string{"drainAfter=2s"}})
	c.create(
		&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 1000},
		&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "polite"}, Value: 2000, PreemptionPolicy: new(corev1.PreemptNever)},
	)
	c.run("packing", func(c cluster) { testPacking(ownNode{c, "node-0"}) })
	c.run("preemption", func(c cluster) { testPreemption(ownNode{c, "node-1"}) })
	c.run("defragmentation", func(c cluster) { testDefragmentation(ownNode{c, "node-2"}) })
	c.run("no starvation", func(c cluster) { testNoStarvation(ownNode{c, "node-3"}) })
	c.run("reasons", func(c cluster) { testReasons(ownNode{c, "node-4"}) })
}

func (n ownNode) newPod(name string, profile geometry.Profile, options ...pods.Option) *corev1.Pod {
	return pods.New(name, append([]pods.Option{pods.Slices(profile, 1), pods.On(n.name)}, options...)...)
}

// start runs pods one after the other, named prefix-0 and so on.
func (n ownNode) start(prefix string, profiles []geometry.Profile, options ...pods.Option) {
	n.t.Helper()
	running := states{}
	for i, profile := range profiles {
		name := fmt.Sprint(prefix, "-", i)
		n.create(n.newPod(name, profile, options...))
		eventually(n.cluster, "the allocation of "+name, corev1.ConditionTrue, func() corev1.ConditionStatus { return api.Condition(n.pod(name), api.AllocatedCondition).Status })
		running[name] = "Running"
	}
	n.await(running)
}

// slices maps places, without the node, to the names of their pods up to the first dash.
func (n ownNode) slices() layout {
	n.t.Helper()
	own := layout{}
	for place, pod := range n.layout() {
		if place, ok := strings.CutPrefix(place, n.name+"/"); ok {
			own[place], _, _ = strings.Cut(pod, "-")
		}
	}
	return own
}

// guard keeps all of the pods with a label from eviction.
func (n ownNode) guard(app string, count int32) *policyv1.PodDisruptionBudget {
	n.t.Helper()
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: app},
		Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(count)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
	}
	n.create(budget)
	eventually(n.cluster, "the budget's healthy pods", count, func() int32 {
		check.NoError(n.t, n.Client.Get(n.ctx, client.ObjectKeyFromObject(budget), budget))
		return budget.Status.CurrentHealthy
	})
	return budget
}

var sevenSmall = slices.Repeat([]geometry.Profile{"1g.5gb"}, 7)

func testPacking(n ownNode) {
	n.start("halves", []geometry.Profile{"3g.20gb", "4g.20gb"})
	n.start("mixed", []geometry.Profile{"1g.5gb", "2g.10gb", "4g.20gb"})
	n.start("small", sevenSmall)
	n.start("whole", []geometry.Profile{"7g.40gb"})
	want := layout{"0 3g.20gb@4": "halves", "0 4g.20gb@0": "halves", "1 1g.5gb@6": "mixed", "1 2g.10gb@4": "mixed", "1 4g.20gb@0": "mixed", "3 7g.40gb@0": "whole"}
	for start := range sevenSmall {
		want[fmt.Sprint("2 1g.5gb@", start)] = "small"
	}
	check.Equal(n.t, "layout", want, n.slices())
}

func testPreemption(n ownNode) {
	n.start("low", sevenSmall, pods.Label("app", "low"))
	budget := n.guard("low", 7)
	n.create(
		n.newPod("equal", "1g.5gb"),
		n.newPod("polite", "7g.40gb", pods.Spec("priorityClassName: polite")),
		n.newPod("hopeless", "1g.5gb", pods.Spec("priorityClassName: high"), pods.Limit("cpu", "65")),
		n.newPod("urgent", "2g.10gb", pods.Spec("priorityClassName: high")),
	)
	waiting := states{"equal": api.ReasonNoCapacity, "polite": api.ReasonNoCapacity, "hopeless": api.ReasonNoCapacity, "urgent": api.ReasonNoCapacity}
	n.await(waiting)
	check.Equal(n.t, "pods that the budget keeps", 7, len(n.podsOf("low")))

	check.NoError(n.t, n.Client.Delete(n.ctx, budget))
	waiting["urgent"] = "Running"
	n.await(waiting)
	eventually(n.cluster, "the pods that are left", 5, func() int { return len(n.podsOf("low")) })
	check.Equal(n.t, "pods with slices", []string{"low", "low", "low", "low", "low", "urgent"}, slices.Sorted(maps.Values(n.slices())))
	eventually(n.cluster, "the victims' events", 2, func() int {
		return strings.Count(n.kubectl("get", "events", "--field-selector", "reason="+api.EventPreempted), "to make room for pod urgent")
	})
	n.deletePods("equal", "polite", "hopeless")
}

func testDefragmentation(n ownNode) {
	n.start("brief", []geometry.Profile{"3g.20gb"})
	model := n.newPod("server", "3g.20gb", pods.Label("app", "server"), pods.Spec("restartPolicy: Always"))
	n.create(&appsv1.Deployment{ObjectMeta: model.ObjectMeta, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: model.Labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: model.Labels}, Spec: model.Spec},
	}})
	budget := n.guard("server", 1)
	mover := n.podsOf("server")[0]
	n.deletePods("brief-0")
	n.await(states{"brief-0": ""})
	n.create(n.newPod("waiter", "4g.20gb"))
	n.awaitEvent("waiter", api.ReasonFragmented, "in the way on node-2: "+mover)

	check.Contains(n.t, n.kubectl("migslice", "defrag"), "No move would let a waiting pod run")
	plan := "default/waiter would run on node-2 GPU 0 4g.20gb@0 after 1 move:\n  default/" + mover +
		"\n    from node-2 GPU 0 3g.20gb@0\n    to   node-2 GPU 0 3g.20gb@4\n  A PodDisruptionBudget does not allow this now.\n"
	check.Equal(n.t, "assumed plan", plan, n.kubectl("migslice", "defrag", "--assume-movable"))
	n.kubectl("annotate", "pod", mover, api.MovableAnnotation+"=true")
	check.Equal(n.t, "plan", plan, n.kubectl("migslice", "defrag"))
	check.Equal(n.t, "layout", layout{"0 3g.20gb@0": "server"}, n.slices())

	check.NoError(n.t, n.Client.Delete(n.ctx, budget))
	n.await(states{"waiter": "Running", mover: ""})
	n.await(states{n.podsOf("server")[0]: "Running"})
	check.Equal(n.t, "layout", layout{"0 4g.20gb@0": "waiter", "0 3g.20gb@4": "server"}, n.slices())
	n.awaitEvent(mover, api.EventMoved, "to make room for pod waiter")
}

// Each pod of the stream ends only when the next has its slice or is refused one, so the
// GPU is never empty by chance.
func testNoStarvation(n ownNode) {
	n.start("stream", sevenSmall[:1])
	n.create(n.newPod("large", "7g.40gb"))
	for i := 1; n.states()["large"] != "Running"; i++ {
		if i > 100 {
			n.t.Fatal("The stream starves the large pod")
		}
		name := fmt.Sprint("stream-", i)
		n.create(n.newPod(name, "1g.5gb"))
		eventually(n.cluster, "a decision on "+name, true, func() bool { return api.Condition(n.pod(name), api.AllocatedCondition).Status != "" })
		previous := fmt.Sprint("stream-", i-1)
		n.deletePods(previous)
		n.await(states{previous: ""})
	}
}

func testReasons(n ownNode) {
	n.awaitGPUs(n.name, "Ready")
	n.kubectl("annotate", "node", n.name, api.CordonPrefix+n.report(n.name).GPUs[0].UUID+"=repair")
	n.awaitGPUs(n.name, "Cordoned")
	n.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "limited"}})
	n.kubectl("create", "quota", "none", "-n", "limited", "--hard=requests.nvidia.com/mig-1g.5gb=0")
	eventually(n.cluster, "the namespace's service account", true, func() bool {
		return n.Client.Create(n.ctx, pods.New("quota", pods.Slices("1g.5gb", 1), in("limited"))) == nil
	})
	n.create(
		n.newPod("gated", "1g.5gb", pods.Gate("example.com/hold")),
		n.newPod("unhealthy", "1g.6gb"),
		n.newPod("unknown", "9g.90gb"),
		n.newPod("full", "7g.40gb", pods.On("node-0")),
		pods.New("static", pods.Slices("1g.5gb", 1), pods.Spec("nodeSelector: {nvidia.com/mig.config: all-1g.5gb}")),
	)
	for pod, want := range map[string][2]string{
		"gated":     {api.ReasonGated, "example.com/hold"},
		"unhealthy": {api.ReasonGPUUnhealthy, "node-4 GPU 0 (Cordoned)"},
		"unknown":   {api.ReasonProfileNotOffered, "nvidia.com/mig-9g.90gb"},
		"full":      {api.ReasonNoCapacity, "1 x 7g.40gb"},
		"static":    {api.ReasonNodeConstraints, "on 4 node(s); the pod selects by nvidia.com/mig.config; static MIG sets"},
	} {
		n.awaitEvent(pod, want[0], want[1])
		check.Equal(n.t, "reason of "+pod, want[0], api.Condition(n.pod(pod), api.AllocatedCondition).Reason)
	}
	n.awaitEvent("quota", api.ReasonOverQuota, "ResourceQuota none")
	check.Contains(n.t, n.kubectl("describe", "pod", "gated"), "held by scheduling gate example.com/hold")
	check.Equal(n.t, "events of a pod that was placed at once", "", n.kubectl("get", "events", "-o", "name",
		"--field-selector", "involvedObject.name=whole-0,reportingComponent="+api.AllocatorName))
}
