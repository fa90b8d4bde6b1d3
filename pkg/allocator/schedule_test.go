package allocator

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/pods"
)

const (
	a100           = "A100-40GB"
	small, whole   = "1g.5gb", "7g.40gb"
	noRoomForWhole = "NoCapacity: no eligible node has room for 1 x 7g.40gb"
)

func TestTurnsGoByPriorityAndThenAge(t *testing.T) {
	r := startedRig(t, a100)
	created := func(second int64) pods.Option {
		return func(pod *corev1.Pod) { pod.CreationTimestamp = metav1.Unix(second, 0) }
	}
	r.add("young", claim(whole, 1), created(3))
	r.add("old-z", claim(whole, 1), created(1))
	r.add("old-a", claim(whole, 1), created(1))
	r.add("important", claim(whole, 1), created(9), func(pod *corev1.Pod) { pod.Spec.Priority = new(int32(1)) })
	// The clock stands still, so each handover rests on the event alone.
	for _, name := range []string{"important", "old-z", "old-a", "young"} {
		r.expect(outcomes{name: "node-0 0@0"})
		r.edit(name, succeeded)
	}
	check.Equal(t, "what is kept of ended pods", 0, len(r.pods)+len(r.lines)+int(r.nodes["node-0"].requested[corev1.ResourcePods]))
}

func TestWaiterThatDoesNotFitBlocksNobody(t *testing.T) {
	r := startedRig(t, a100)
	r.add("first", claim(small, 1))
	r.add("large", claim(whole, 1))
	r.add("later", claim(small, 2), claim("3g.20gb", 1))
	r.expect(outcomes{"first": "node-0 0@0", "large": noRoomForWhole, "later": "node-0 0@1 0@2 0@4"})
}

func TestOursIsTheLastGate(t *testing.T) {
	r := startedRig(t, a100)
	r.add("queued", claim(small, 1), pods.Gate("kueue.x-k8s.io/admission"), func(pod *corev1.Pod) {
		pod.Spec.ResourceClaims[0] = corev1.PodResourceClaim{Name: "gpu", ResourceClaimTemplateName: new("migslice.1x.1g.5gb")}
	})
	r.expect(outcomes{"queued": "Queued: Kueue has not admitted the pod"})
	r.edit("queued", func(pod *corev1.Pod) { pod.Spec.SchedulingGates = pod.Spec.SchedulingGates[:1] })
	r.expect(outcomes{"queued": ""})
	r.edit("queued", func(pod *corev1.Pod) {
		pod.Status.ResourceClaimStatuses = []corev1.PodResourceClaimStatus{{Name: "gpu", ResourceClaimName: new("made")}}
	})
	r.expect(outcomes{"queued": "node-0 0@0"})
}

func TestNodeFit(t *testing.T) {
	const ruledOut, tooLittle = "NodeConstraints: the nodes that offer 1 x 1g.5gb are ruled out by: ", "NoCapacity: the nodes with room for 1 x 1g.5gb have too little: "
	taint := func(effect corev1.TaintEffect) func(*rig) {
		return func(r *rig) {
			r.editNode("node-0", func(node *corev1.Node) { node.Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: effect}} })
		}
	}
	cordoned := func(r *rig) { r.editNode("node-0", func(node *corev1.Node) { node.Spec.Unschedulable = true }) }
	tolerant := func(pod *corev1.Pod) {
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	for name, tc := range map[string]struct {
		setUp func(*rig)
		pod   pods.Option
		want  string
	}{
		"selector": {pod: pods.On("other"), want: ruledOut + "node selector or affinity on 1 node(s); the pod selects by kubernetes.io/hostname"},
		"required affinity": {
			pod: func(pod *corev1.Pod) {
				pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: allocation([]api.AllocatedDevice{{Node: "other"}}).NodeSelector}}
			},
			want: ruledOut + "node selector or affinity on 1 node(s)",
		},
		"taint":            {setUp: taint(corev1.TaintEffectNoExecute), want: ruledOut + "taint gpu on 1 node(s)"},
		"soft taint":       {setUp: taint(corev1.TaintEffectPreferNoSchedule), want: "node-0 0@0"},
		"tolerated taint":  {setUp: taint(corev1.TaintEffectNoSchedule), pod: tolerant, want: "node-0 0@0"},
		"cordon":           {setUp: cordoned, want: ruledOut + "cordon on 1 node(s)"},
		"tolerated cordon": {setUp: cordoned, pod: tolerant, want: "node-0 0@0"},
		"all of the CPU":   {pod: pods.Limit("cpu", "4"), want: "node-0 0@0"},
		"CPU of a pod that is placed but not bound": {
			setUp: func(r *rig) { r.add("other", claim(small, 1), pods.Limit("cpu", "3500m")) }, pod: pods.Limit("cpu", "501m"), want: tooLittle + "cpu",
		},
		"memory of a pod without slices": {
			setUp: func(r *rig) { r.add("other", boundTo("node-0"), pods.Limit("memory", "3Gi")) }, pod: pods.Limit("memory", "2Gi"), want: tooLittle + "memory",
		},
		"pod count": {
			setUp: func(r *rig) {
				for i := range 10 {
					r.add(fmt.Sprint("other-", i), boundTo("node-0"))
				}
			},
			want: tooLittle + "pods",
		},
		"deleted node": {
			setUp: func(r *rig) { r.removeNode(r.nodes["node-0"].object) },
			want:  "ProfileNotOffered: no node offers nvidia.com/mig-1g.5gb, nor any other MIG profile",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := startedRig(t, a100)
			options := []pods.Option{claim(small, 1)}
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

func TestReasonFollowsTheCluster(t *testing.T) {
	r := startedRig(t, "A30-24GB")
	r.add("holder", claim(whole, 1))
	r.add("p", claim(whole, 1), pods.Limit("cpu", "2"))
	r.add("split", claim(small, 1), claim("1g.6gb", 1))
	r.expect(outcomes{"p": "ProfileNotOffered: no node offers nvidia.com/mig-7g.40gb; on offer: 1g.6gb, 1g.6gb.me, 2g.12gb, 2g.12gb.me, 4g.24gb"})
	r.addNode("node-1", a100)
	r.add("hog", boundTo("node-1"), pods.Limit("cpu", "3"))
	r.expect(outcomes{"p": noRoomForWhole, "split": "ProfileNotOffered: no single node offers 1 x 1g.5gb and 1 x 1g.6gb"})
	r.edit("holder", succeeded)
	r.expect(outcomes{"p": "NoCapacity: the nodes with room for 1 x 7g.40gb have too little: cpu"})
	r.edit("hog", succeeded)
	r.expect(outcomes{"p": "node-1 0@0"})
}

func TestLateReleaseDoesNotFreeTheNewHoldersSlot(t *testing.T) {
	r := startedRig(t, a100)
	old := r.add("old", claim(whole, 1))
	r.add("new", claim(whole, 1))
	r.add("third", claim(whole, 1))
	r.expect(outcomes{"old": "node-0 0@0"})
	oldClaim := r.allocated(old, "gpu-0-7g40gb-0-7")

	r.edit("old", boundTo("node-0"), func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.Now()) })
	r.expect(outcomes{"new": noRoomForWhole})
	r.removePod(old)
	r.expect(outcomes{"new": "node-0 0@0"})
	r.setClaim(oldClaim)
	r.removeClaim(oldClaim)
	r.expect(outcomes{"third": noRoomForWhole})
}

func TestRestart(t *testing.T) {
	r := newRig(t, a100)
	r.add("waiter", claim(small, 5))
	r.allocated(r.add("running", claim(small, 1), boundTo("node-0")), "gpu-0-1g5gb-0-0")
	r.allocated(r.add("ended", claim(small, 1), succeeded), "gpu-0-1g5gb-1-1")
	r.allocated(r.add("still-gated", claim(small, 1)), "gpu-0-1g5gb-2-2")
	half := r.allocated(r.add("half-written", claim(small, 1), claim(whole, 1)), "gpu-0-1g5gb-3-3")
	r.expect(outcomes{"waiter": ""})

	r.start()
	r.expect(outcomes{
		"running": "node-0 0@0", "still-gated": "node-0 0@2", "half-written": "taking back",
		"waiter": "NoCapacity: no eligible node has room for 5 x 1g.5gb",
	})
	check.Equal(t, "whether the gated pod counts as committed", false, r.pods["still-gated"].placement.committed)
	r.removeClaim(half)
	r.finishTakeBack(r.pods["half-written"])
	r.expect(outcomes{"waiter": "node-0 0@1 0@3 0@4 0@5 0@6"})
}

func TestVeto(t *testing.T) {
	r := startedRig(t, a100, a100)
	r.add("p", claim(whole, 1))
	p := r.pods["p"]
	r.expect(outcomes{"p": "node-0 0@0"})
	r.edit("p", func(pod *corev1.Pod) {
		pod.Spec.SchedulingGates = nil
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: "no"}}
	})
	r.add("other", claim(whole, 1), pods.On("node-0"))
	r.expect(outcomes{"p": "taking back", "other": noRoomForWhole})
	r.finishTakeBack(p)
	r.expect(outcomes{"p": "node-1 0@0", "other": "node-0 0@0"})

	// The old refusal is still on the pod, and must not count at once.
	r.review(p)
	r.expect(outcomes{"p": "node-1 0@0"})
	check.Equal(t, "timer", schedulerPatience, r.timers["p"])
	r.clock.Step(schedulerPatience)
	r.review(p)
	r.finishTakeBack(p)
	r.expect(outcomes{"p": "SchedulerVeto: the scheduler refused node node-1: no"})

	r.clock.Step(2 * time.Second)
	r.review(p)
	r.expect(outcomes{"p": "node-1 0@0"})

	r.edit("other", succeeded)
	r.edit("p", boundTo("node-0"))
	r.finishTakeBack(p)
	r.clock.Step(4 * time.Second)
	r.expect(outcomes{"p": "node-0 0@0"})
}

func TestSlicesStayWhileTheSchedulerLags(t *testing.T) {
	r := startedRig(t, a100, a100)
	object := r.add("p", claim(whole, 1))
	r.expect(outcomes{"p": "node-0 0@0"})
	held := r.allocated(object, "gpu-0-7g40gb-0-7")
	r.edit("p", func(pod *corev1.Pod) {
		pod.Spec.SchedulingGates = nil
		pod.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonSchedulerError,
			Message: `running PreBind plugin "DynamicResources": claim default/` + held.Name + " got allocated elsewhere in the meantime",
		}}
	})
	r.clock.Step(10 * schedulerPatience)
	r.review(r.pods["p"])
	r.expect(outcomes{"p": "node-0 0@0"})

	// The scheduler clears an allocation whose node it refuses.
	cleared := held.DeepCopy()
	cleared.Status.Allocation, cleared.Status.ReservedFor = nil, nil
	r.setClaim(cleared)
	r.expect(outcomes{"p": "taking back"})
}

func TestEveryVetoedNodeIsTriedAgain(t *testing.T) {
	r := startedRig(t, a100, a100)
	r.add("p", claim(small, 1), func(pod *corev1.Pod) {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
	})
	for range 3 {
		for _, node := range []string{"node-0", "node-1"} {
			r.expect(outcomes{"p": node + " 0@0"})
			r.review(r.pods["p"])
			r.finishTakeBack(r.pods["p"])
		}
		r.clock.Step(maxSetbackPause)
	}
}
