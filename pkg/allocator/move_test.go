package allocator

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/clearing"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/kueue"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/pods"
)

const noRoomForSmall = "NoCapacity: no eligible node has room for 1 x 1g.5gb"

func movable(pod *corev1.Pod) {
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, api.MovableAnnotation, "true")
	ownedBy("ReplicaSet", "set")(pod)
}

// fragmentedRig has a 3g in the only place of the 4g that waits.
func fragmentedRig(t *testing.T, options ...pods.Option) *rig {
	r := startedRig(t, a100)
	r.run("mover", append([]pods.Option{claim(g3, 1)}, options...)...)
	r.add("waiter", claim(g4, 1))
	return r
}

func TestMoveKeepsBothPlaces(t *testing.T) {
	r := fragmentedRig(t, movable)
	r.evicts("mover")
	r.add("thief", claim(small, 1))
	r.expect(outcomes{"waiter": "Defragmenting: waiting for movable pods to leave node-0: gpu-0-4g20gb-0-3", "thief": noRoomForSmall})
	r.end("mover")
	r.expect(outcomes{"waiter": "node-0 0@0", "thief": noRoomForSmall})
	r.add("replacement", claim(g3, 1), movable)
	r.expect(outcomes{"replacement": "node-0 0@4", "thief": noRoomForSmall})
	check.Equal(t, "earmarks left", 0, len(r.earmarks)+len(r.landings))
}

func TestWhoIsNotMoved(t *testing.T) {
	for name, option := range map[string]pods.Option{
		"no annotation":     func(pod *corev1.Pod) { pod.Annotations = nil },
		"annotation false":  func(pod *corev1.Pod) { pod.Annotations[api.MovableAnnotation] = "false" },
		"no controller":     func(pod *corev1.Pod) { pod.OwnerReferences[0].Controller = nil },
		"pod group":         pods.Label("kueue.x-k8s.io/pod-group-name", "gang"),
		"JobSet":            pods.Label("jobset.sigs.k8s.io/jobset-name", "gang"),
		"admitted by Kueue": pods.Label(kueue.PodSetLabel, "main"),
		"nowhere to go":     claim(small, 1),
	} {
		t.Run(name, func(t *testing.T) { fragmentedRig(t, movable, option).evicts() })
	}
}

func TestMoverKeepsToItsOwnNodes(t *testing.T) {
	r := startedRig(t, a100, a100)
	r.run("pinned", claim(small, 1), movable, pods.On("node-0"))
	r.run("fixed", claim(small, 1), pods.On("node-1"))
	r.add("waiter", claim(whole, 1))
	r.evicts()
	r.edit("fixed", movable, func(pod *corev1.Pod) { pod.Spec.NodeSelector = nil })
	r.evicts("fixed")
}

func TestMoveWaitsForItsBudget(t *testing.T) {
	r := fragmentedRig(t, movable, guarded)
	r.guard("b", 0)
	r.evicts()
	r.guard("b", 1)
	r.evicts("mover")
}

func TestMoveOnceALandingComesFree(t *testing.T) {
	r := startedRig(t, a100, a100)
	r.run("mover", claim(g4, 1), movable)
	r.run("brief", claim(g4, 1))
	r.run("fixed", claim(g3, 1), pods.On("node-1"))
	r.add("waiter", claim(whole, 1))
	r.evicts()
	r.end("brief")
	r.evicts("mover")
}

func TestLimitOnMoves(t *testing.T) {
	r := startedRig(t, a100, a100)
	r.options.MaxMoves = 1
	for _, node := range []string{"node-0", "node-1"} {
		r.run("on-"+node, claim(g3, 1), movable, pods.On(node))
	}
	r.add("first", claim(g4, 1), pods.On("node-0"))
	r.add("second", claim(g4, 1), pods.On("node-1"))
	r.evicts("on-node-0")
	check.Equal(t, "alarm", time.Minute, r.timers[alarm])
	r.clock.Step(time.Minute)
	r.ring(alarm)
	r.evicts("on-node-1")

	off := fragmentedRig(t, movable)
	off.options.MaxMoves = 0
	off.evicts()
}

func TestUnclaimedLandingExpires(t *testing.T) {
	r := fragmentedRig(t, movable)
	r.evicts("mover")
	landing := r.pods["mover"].earmark.standIn.UID
	r.end("mover")
	r.add("other", claim(small, 1))
	r.expect(outcomes{"other": noRoomForSmall})
	r.clock.Step(r.timers[landing])
	r.ring(landing)
	r.expect(outcomes{"other": "node-0 0@4"})
}

func TestPlanShowsWhatABudgetBlocks(t *testing.T) {
	r := newRig(t, a100)
	r.allocated(r.add("mover", claim(g3, 1), boundTo("node-0"), movable, guarded), "gpu-0-3g20gb-0-3")
	r.add("waiter", claim(g4, 1))
	r.guard("b", 0)
	at := func(profile geometry.Profile, start int) Place {
		return Place{"node-0", []geometry.Slice{{Profile: profile, Start: start, Size: 4}}}
	}
	check.Equal(t, "plans", []Defragmentation{
		{Namespace: "default", Pod: "waiter", Room: at(g4, 0), Moves: []Move{{"default", "mover", at(g3, 0), at(g3, 4)}}, BlockedByBudget: true},
	}, r.planMoves())
}

func TestVainSearchOfManyNodesIsNotRepeatedAtOnce(t *testing.T) {
	r := startedRig(t, slices.Repeat([]string{a100}, clearing.MaxSites+1)...)
	for name := range r.nodes {
		r.run("mover-"+name, claim(small, 1), movable, pods.On(name))
	}
	r.add("waiter", claim(whole, 1))
	r.evicts()
	r.edit("mover-node-7", func(pod *corev1.Pod) { pod.Spec.NodeSelector, pod.Labels = nil, map[string]string{"now": "free"} })
	r.evicts()
	r.clock.Step(r.timers[alarm])
	r.ring(alarm)
	r.evicts("mover-node-7")
}
