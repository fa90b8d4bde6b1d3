package allocator

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/migslice/migslice/pkg/kueue"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/pods"
)

const g2, g3, g4 = "2g.10gb", "3g.20gb", "4g.20gb"

func priority(value int32) pods.Option {
	return func(pod *corev1.Pod) { pod.Spec.Priority = &value }
}

func terminating(pod *corev1.Pod) {
	pod.DeletionTimestamp = new(metav1.Unix(1e9, 0))
}

func ownedBy(kind, name string) pods.Option {
	return func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: name, UID: types.UID(name), Controller: new(true)}}
	}
}

// run adds a pod that must fit, and binds it.
func (r *rig) run(name string, options ...pods.Option) {
	r.t.Helper()
	r.add(name, options...)
	r.schedule()
	if r.pods[types.UID(name)].placement == nil {
		r.t.Fatalf("Pod %s does not fit", name)
	}
	r.edit(name, boundTo(r.pods[types.UID(name)].placement.node))
}

// fill runs the 1g pods p0 to p6, each in the slot of its number.
func (r *rig) fill(options map[int][]pods.Option, common ...pods.Option) {
	r.t.Helper()
	for i := range 7 {
		r.run(fmt.Sprint("p", i), slices.Concat([]pods.Option{claim(small, 1)}, common, options[i])...)
	}
}

// evicts checks whom the allocator has decided to evict, and has the API accept that.
func (r *rig) evicts(want ...string) {
	r.t.Helper()
	r.schedule()
	check.Equal(r.t, "victims", want, r.acceptEvictions())
}

func (r *rig) acceptEvictions() (names []string) {
	for _, waiter := range r.waiters() {
		for _, victim := range r.toEvict(waiter.earmark) {
			names = append(names, victim.Name)
			r.evicted(victim, waiter.earmark)
			r.edit(victim.Name, terminating)
		}
	}
	slices.Sort(names)
	return names
}

func (r *rig) end(names ...string) {
	for _, name := range names {
		r.edit(name, succeeded)
	}
}

// guard sets a budget over the pods with the label guarded.
func (r *rig) guard(name string, allowed int32) {
	r.setBudget(&policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"guarded": "yes"}}},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
	})
}

var guarded = pods.Label("guarded", "yes")

func TestPreemptionKeepsTheRoom(t *testing.T) {
	r := startedRig(t, a100)
	r.fill(map[int][]pods.Option{2: {priority(-1)}, 3: {priority(-1)}})
	r.add("older", claim(small, 1))
	r.add("urgent", claim(g2, 1), priority(10))
	r.evicts("p2", "p3")
	r.end("p2")
	r.expect(outcomes{
		"urgent": "Preempting: waiting for pods of lower priority to leave node-0: gpu-0-2g10gb-2-3",
		"older":  "NoCapacity: no eligible node has room for 1 x 1g.5gb",
	})
	r.evicts()
	r.end("p3")
	r.expect(outcomes{"urgent": "node-0 0@2"})
	r.evicts()
}

func TestVictimChoice(t *testing.T) {
	type each = map[int][]pods.Option
	one := func(options ...pods.Option) []pods.Option { return options }
	old := func(pod *corev1.Pod) { pod.Status.StartTime = new(metav1.Unix(1, 0)) }
	young := func(pod *corev1.Pod) { pod.Status.StartTime = new(metav1.Unix(2, 0)) }
	repels := pods.Spec("affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {guarded: 'yes'}}}]}}")
	for name, tc := range map[string]struct {
		common, waiter []pods.Option
		each           each
		setUp          func(*rig)
		want           []string
	}{
		"equal priority":          {common: one(priority(10))},
		"policy Never":            {waiter: one(pods.Spec("preemptionPolicy: Never"))},
		"no legal place":          {each: each{1: {priority(10)}, 2: {priority(10)}, 5: {priority(11)}}},
		"too little CPU anyway":   {waiter: one(pods.Limit("cpu", "5"))},
		"node ruled out":          {waiter: one(pods.On("other"))},
		"admitted by Kueue":       {common: one(pods.Label(kueue.PodSetLabel, "main"))},
		"lowest highest priority": {common: one(priority(5)), each: each{0: {priority(1)}, 4: {priority(4)}, 5: {priority(4)}}, want: []string{"p4", "p5"}},
		"lowest sum":              {common: one(priority(5)), each: each{3: {priority(1)}}, want: []string{"p2", "p3"}},
		"youngest":                {common: one(old), each: each{2: {young}, 3: {young}}, want: []string{"p2", "p3"}},
		"one that is leaving":     {setUp: func(r *rig) { r.edit("p5", terminating) }, want: []string{"p4"}},
		"CPU of a third pod":      {each: each{6: {pods.Limit("cpu", "3")}}, waiter: one(pods.Limit("cpu", "2")), want: []string{"p0", "p1", "p6"}},
		"CPU under the slice":     {each: each{4: {pods.Limit("cpu", "3")}}, waiter: one(pods.Limit("cpu", "2")), want: []string{"p4", "p5"}},
		"memory of a pod without slices": {
			setUp:  func(r *rig) { r.add("hog", boundTo("node-0"), pods.Limit("memory", "3Gi")) },
			waiter: one(pods.Limit("memory", "2Gi")), want: []string{"hog", "p0", "p1"},
		},
		"DaemonSet": {
			setUp: func(r *rig) {
				r.add("hog", boundTo("node-0"), pods.Limit("memory", "3Gi"), ownedBy("DaemonSet", "agent"))
			},
			waiter: one(pods.Limit("memory", "2Gi")),
		},
		"anti-affinity":          {each: each{6: {guarded}}, waiter: one(repels), want: []string{"p0", "p1", "p6"}},
		"around a budget":        {each: each{0: {guarded}, 3: {guarded}}, setUp: func(r *rig) { r.guard("b", 0) }, want: []string{"p4", "p5"}},
		"budget for half of it":  {common: one(guarded), setUp: func(r *rig) { r.guard("b", 1) }},
		"budget for all of it":   {common: one(guarded), setUp: func(r *rig) { r.guard("b", 2) }, want: []string{"p0", "p1"}},
		"two budgets on one pod": {common: one(guarded), setUp: func(r *rig) { r.guard("a", 9); r.guard("b", 9) }},
	} {
		t.Run(name, func(t *testing.T) {
			r := startedRig(t, a100)
			r.fill(tc.each, tc.common...)
			if tc.setUp != nil {
				tc.setUp(r)
			}
			r.add("urgent", append(one(claim(g2, 1), priority(10)), tc.waiter...)...)
			r.evicts(tc.want...)
			r.end(tc.want...)
			r.evicts()
		})
	}
}

func TestCheapestNodeIsPreempted(t *testing.T) {
	r := startedRig(t, a100, a100, a100)
	r.fill(nil)
	r.run("alone", claim(whole, 1))
	r.run("dearer", claim(whole, 1), priority(1))
	r.add("urgent", claim(whole, 1), priority(10))
	r.evicts("alone")
}

func TestPreemptorsShareABudget(t *testing.T) {
	r := startedRig(t, a100)
	r.fill(nil, guarded)
	r.guard("b", 3)
	r.add("first", claim(g2, 1), priority(10))
	r.add("second", claim(g2, 1), priority(10))
	r.schedule()
	r.guard("b", 3)
	r.evicts("p0", "p1")
	r.guard("b", 1)
	r.evicts()
	r.guard("b", 2)
	r.evicts("p2", "p3")
}

func TestHigherPriorityTakesOverTheRoom(t *testing.T) {
	r := startedRig(t, a100)
	r.run("low", claim(whole, 1))
	r.add("high", claim(whole, 1), priority(1))
	r.evicts("low")
	r.add("highest", claim(whole, 1), priority(2))
	r.evicts()
	r.end("low")
	r.expect(outcomes{"highest": "node-0 0@0", "high": noRoomForWhole})
}

func TestVictimsAreSparedIfTheWaiterGoes(t *testing.T) {
	r := startedRig(t, a100)
	r.run("low", claim(g4, 1))
	waiter := r.add("high", claim(whole, 1), priority(1))
	r.add("later", claim(small, 1))
	r.expect(outcomes{"later": "NoCapacity: no eligible node has room for 1 x 1g.5gb"})
	r.removePod(waiter)
	r.expect(outcomes{"later": "node-0 0@4"})
	check.Equal(t, "condemned pods", 0, r.condemned.Len())
}

func TestRefusedEviction(t *testing.T) {
	r := startedRig(t, a100)
	r.run("low", claim(whole, 1))
	r.add("high", claim(whole, 1), priority(1))
	r.schedule()
	r.evictionRefused(r.pods["low"], r.pods["high"].earmark)
	r.expect(outcomes{"high": noRoomForWhole})
	check.Equal(t, "alarm", firstRefusalPause, r.timers[alarm])
	r.clock.Step(firstRefusalPause)
	r.ring(alarm)
	r.evicts("low")
}

func TestNewLeaderEvictsNobodyElse(t *testing.T) {
	r := newRig(t, a100)
	for i := range 7 {
		options := []pods.Option{claim(small, 1), boundTo("node-0")}
		if i == 4 {
			options = append(options, terminating)
		}
		if i != 5 {
			r.allocated(r.add(fmt.Sprint("p", i), options...), fmt.Sprintf("gpu-0-1g5gb-%d-%d", i, i))
		}
	}
	r.add("older", claim(small, 1))
	r.add("urgent", claim(g2, 1), priority(10))
	r.start()
	r.evicts()
	r.expect(outcomes{"older": noRoomForSmall})
	r.end("p4")
	r.expect(outcomes{"urgent": "node-0 0@4"})
}

func TestVictimWithAClaimOfItsOwnName(t *testing.T) {
	r := startedRig(t, a100, a100)
	own := pods.Claim("own", "requests: [{name: a, exactly: {deviceClassName: 7g.40gb.migslice.dev}}]")
	own.UID = "own"
	r.setClaim(own)
	r.run("low", pods.Using("own"), ownedBy("ReplicaSet", "set"))
	own.Status.Allocation, own.Status.ReservedFor = allocation(r.pods["low"].placement.shares[0]), []resourceapi.ResourceClaimConsumerReference{{UID: "low"}}
	r.setClaim(own)
	r.run("other", claim(whole, 1), priority(1))
	r.add("pinned", claim(whole, 1), priority(2), pods.On("node-0"))
	r.evicts()
	r.end("pinned")

	r.edit("low", func(pod *corev1.Pod) { pod.OwnerReferences = nil })
	r.add("high", claim(whole, 1), priority(2))
	r.evicts("low")
	r.end("low")
	r.evicts()
	r.removeClaim(own)
	r.expect(outcomes{"high": "node-0 0@0"})
}
