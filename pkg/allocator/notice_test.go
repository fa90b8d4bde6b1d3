package allocator

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/pods"
)

// deliver attends to the notices that are due, and writes those that are granted to their pods.
func (r *rig) deliver() (written outcomes) {
	written = outcomes{}
	for again := true; again; {
		again = false
		r.schedule()
		for _, t := range slices.Sorted(maps.Keys(r.notices)) {
			if !r.notices[t].After(r.clock.Now()) {
				delete(r.notices, t)
				r.attend(t)
				again = true
			}
		}
	}
	for _, p := range r.realPods() {
		if news := p.takeNews(); news != (obstacle{}) {
			written[p.Name] = news.reason
			object := p.DeepCopy()
			object.Status.NominatedNodeName = p.earmark.nomination()
			object.Status.Conditions = []corev1.PodCondition{{Type: api.AllocatedCondition, Status: corev1.ConditionFalse, Reason: news.reason, Message: news.message}}
			r.setPod(object)
		}
	}
	return written
}

func (r *rig) writesAfter(wait time.Duration, want outcomes) {
	r.t.Helper()
	r.schedule()
	r.clock.Step(wait)
	check.Equal(r.t, "writes", want, r.deliver())
}

func inNamespace(name string) pods.Option {
	return func(pod *corev1.Pod) { pod.Namespace = name }
}

func onlyOurGate(pod *corev1.Pod) {
	pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: api.Gate}}
}

var kueuesGate = pods.Gate("kueue.x-k8s.io/admission")

func TestReasons(t *testing.T) {
	report := func(state api.GPUState, index int) func(*corev1.Node) {
		return func(node *corev1.Node) {
			text, err := json.Marshal(api.NodeReport{GPUs: []api.GPUReport{{Index: index, State: state, Profiles: []geometry.Profile{g4, "4g.40gb"}}}})
			check.NoError(t, err)
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, api.GPUsAnnotation, string(text))
		}
	}
	fillNodes := func(r *rig) { r.run("a", claim(whole, 1)); r.run("b", claim(whole, 1)) }
	const noRoom = "NoCapacity: no eligible node has room for 1 x 4g.20gb"
	const fragmented = "Fragmented: enough slots are free for 1 x 4g.20gb, but not in the right places; in the way on "
	const ruledOut = "NodeConstraints: the nodes that offer 1 x 4g.20gb are ruled out by: "
	for name, tc := range map[string]struct {
		setUp func(*rig)
		pod   pods.Option
		want  string
	}{
		"Kueue's gate":                         {pod: kueuesGate, want: "Queued: Kueue has not admitted the pod"},
		"another gate":                         {pod: pods.Gate("example.com/hold"), want: "Gated: held by scheduling gate example.com/hold"},
		"full":                                 {setUp: fillNodes, want: noRoom},
		"free slots that no move makes usable": {setUp: func(r *rig) { r.run("a", claim(g4, 1)); r.run("b", claim(g4, 1)) }, want: noRoom},
		"fragmented": {
			setUp: func(r *rig) { r.run("two", claim(small, 2)); r.run("one", claim(small, 1), pods.On("node-1")) },
			want:  fragmented + "node-1: one",
		},
		"fragmented by another namespace": {
			setUp: func(r *rig) {
				r.run("own", claim(small, 1))
				r.run("secret", claim(small, 1), inNamespace("other"))
			},
			pod: pods.On("node-0"), want: fragmented + "node-0: own and 1 pod(s) of other namespaces",
		},
		"room only on a node that is ruled out": {setUp: func(r *rig) { r.run("a", claim(whole, 1)) }, pod: pods.On("node-0"), want: noRoom},
		"profile on no node": {
			pod:  claim("9g.90gb", 1),
			want: "ProfileNotOffered: no node offers nvidia.com/mig-9g.90gb; on offer: 1g.5gb, 1g.5gb.me, 1g.10gb, 2g.10gb, 3g.20gb, 4g.20gb, 7g.40gb",
		},
		"constraints are counted": {
			setUp: func(r *rig) {
				r.run("a", claim(whole, 1))
				r.addNode("node-2", a100)
				r.editNode("node-2", func(node *corev1.Node) { node.Spec.Unschedulable = true })
				for _, name := range []string{"node-0", "node-1"} {
					r.editNode(name, func(node *corev1.Node) {
						node.Spec.Taints = []corev1.Taint{{Key: "team", Effect: corev1.TaintEffectNoSchedule}}
					})
				}
			},
			want: ruledOut + "cordon on 1 node(s), taint team on 2 node(s)",
		},
		"selector of static MIG": {
			pod:  pods.Spec("nodeSelector: {nvidia.com/mig.config: all-1g.5gb, pool: a}"),
			want: ruledOut + "node selector or affinity on 2 node(s); the pod selects by nvidia.com/mig.config, pool; static MIG sets nvidia.com/mig.config, so select by the pod's limit alone",
		},
		"affinity for a product": {
			pod:  pods.Spec("affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: nvidia.com/gpu.product, operator: Exists}]}]}}}"),
			want: ruledOut + "node selector or affinity on 2 node(s); the pod selects by nvidia.com/gpu.product; static MIG sets nvidia.com/gpu.product, so select by the pod's limit alone",
		},
		"the only GPU with the profile is unhealthy": {
			setUp: func(r *rig) { r.editNode("node-1", report(api.GPUUnhealthy, 1)) }, pod: claim("4g.40gb", 1),
			want: "GPUUnhealthy: no GPU in service can take 1 x 4g.20gb and 1 x 4g.40gb; out of service: node-1 GPU 1 (Unhealthy)",
		},
		"the only empty GPU is cordoned": {
			setUp: func(r *rig) { fillNodes(r); r.editNode("node-1", report(api.GPUCordoned, 1)) },
			want:  "GPUUnhealthy: no GPU in service can take 1 x 4g.20gb; out of service: node-1 GPU 1 (Cordoned)",
		},
		"a cordoned GPU that is in use": {setUp: func(r *rig) { fillNodes(r); r.editNode("node-1", report(api.GPUCordoned, 0)) }, want: noRoom},
		"an unhealthy GPU on a node that is ruled out": {
			setUp: func(r *rig) { fillNodes(r); r.editNode("node-1", report(api.GPUUnhealthy, 1)) }, pod: pods.On("node-0"), want: noRoom,
		},
		"missing template": {pod: pods.UsingTemplate("typo"), want: "ClaimMissing: ResourceClaimTemplate typo does not exist"},
	} {
		t.Run(name, func(t *testing.T) {
			r := startedRig(t, a100, a100)
			options := []pods.Option{claim(g4, 1)}
			if tc.setUp != nil {
				tc.setUp(r)
			}
			if tc.pod != nil {
				options = append(options, tc.pod)
			}
			r.add("p", options...)
			r.expect(outcomes{"p": tc.want})
		})
	}
}

func TestPodThatIsSoonOnItsWayCostsNoWrite(t *testing.T) {
	r := startedRig(t, a100)
	r.run("holder", claim(whole, 1))
	r.add("foreign", pods.Gate("example.com/hold"))
	r.add("p", claim(whole, 1), kueuesGate)
	r.writesAfter(noticeDelay*9/10, nil)
	r.edit("p", onlyOurGate)
	r.writesAfter(noticeDelay*9/10, nil)
	r.end("holder")
	r.writesAfter(time.Hour, nil)
}

func TestNoticesFollowThePod(t *testing.T) {
	r := startedRig(t, a100)
	r.run("low", claim(g3, 1))
	r.run("high", claim(g3, 1))
	r.add("p", claim(g4, 1), kueuesGate)
	r.writesAfter(noticeDelay, outcomes{"p": api.ReasonQueued})
	r.edit("p", onlyOurGate)
	r.writesAfter(noticeDelay, outcomes{"p": api.ReasonNoCapacity})
	r.writesAfter(time.Hour, nil)
	r.end("high")
	r.writesAfter(noticeDelay, outcomes{"p": api.ReasonFragmented})
	r.edit("low", movable)
	r.writesAfter(0, outcomes{"p": api.ReasonDefragmenting})
	r.evictionRefused(r.pods["low"], r.pods["p"].earmark)
	r.writesAfter(0, outcomes{"p": api.ReasonFragmented})
	check.Equal(t, "nomination", "", r.pods["p"].Status.NominatedNodeName)
}

func TestLongLineIsSeldomToldAgain(t *testing.T) {
	const waiters = 1000
	r := startedRig(t, a100)
	r.run("low", claim(g3, 1))
	r.run("high", claim(g3, 1))
	for i := range waiters {
		r.add(fmt.Sprint("p", i), claim(g4, 1))
	}
	r.add("lone", claim(g4, 1), inNamespace("other"))
	check.Equal(t, "whether the lone pod goes before the crowd", true, r.priorities["lone"] > r.priorities["p1"])
	r.schedule()
	r.clock.Step(noticeDelay)
	check.Equal(t, "first writes", waiters+1, len(r.deliver()))

	r.end("high")
	r.writesAfter(noticeDelay, outcomes{"lone": api.ReasonFragmented})
	r.add("new", claim(g4, 1))
	r.writesAfter(noticeDelay, outcomes{"new": api.ReasonFragmented})
	r.clock.Step(waiters * retellDelay)
	check.Equal(t, "later writes", waiters, len(r.deliver()))
	check.Equal(t, "reason", api.ReasonFragmented, api.Condition(r.pods[types.UID("p0")].Pod, api.AllocatedCondition).Reason)
}
