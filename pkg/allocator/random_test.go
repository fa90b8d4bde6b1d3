package allocator

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/pods"
)

// settle runs passes until none is due.
func (r *rig) settle() {
	r.t.Helper()
	for passes := 0; r.changes.any; passes++ {
		if r.schedule(); passes > 20 {
			r.t.Fatalf("The passes do not end: %+v", r.changes)
		}
	}
}

// realPods returns them in the order of their names.
func (r *rig) realPods() (all []*pod) {
	for _, uid := range slices.Sorted(maps.Keys(r.pods)) {
		if !r.pods[uid].isStandIn {
			all = append(all, r.pods[uid])
		}
	}
	return all
}

// checkInvariants is for a state that has settled.
func (r *rig) checkInvariants() {
	r.t.Helper()
	held, cpu := map[string][]geometry.Slice{}, map[string]int64{}
	for _, p := range r.realPods() {
		for _, slice := range p.slices() {
			if slices.ContainsFunc(held[p.chargedTo], slice.Overlaps) {
				r.t.Fatalf("Pod %s overlaps another at %v", p.Name, slice)
			}
			held[p.chargedTo] = append(held[p.chargedTo], slice)
		}
		if cpu[p.chargedTo] += p.requests[corev1.ResourceCPU]; p.chargedTo != "" && cpu[p.chargedTo] > r.nodes[p.chargedTo].allocatable[corev1.ResourceCPU] {
			r.t.Fatalf("Node %s is out of CPU", p.chargedTo)
		}
		if p.line == nil {
			continue
		}
		if r.chooseByRight(p, r.candidates).stage == fits {
			r.t.Fatalf("Pod %s waits although it fits", p.Name)
		}
		for _, victim := range r.toEvict(p.earmark) {
			if p.earmark.purpose == moving && !api.Movable(victim.Pod) || p.earmark.purpose == preempting && *victim.Spec.Priority >= p.priority {
				r.t.Fatalf("Pod %s must not be evicted for %s", victim.Name, p.Name)
			}
		}
	}
}

func TestRandomHistories(t *testing.T) {
	seen := map[purpose]int{}
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := newRigWith(t, []firstfit.Policy{firstfit.Packed, firstfit.Lowest}[seed%2], "A100-40GB:2", a100, a100)
		r.start()
		for step := range 500 {
			r.randomStep(random, step)
			r.settle()
			r.deliver()
			r.checkInvariants()
			for _, earmarks := range r.earmarks {
				for e := range earmarks {
					seen[e.purpose]++
				}
			}
		}
		for _, p := range r.realPods() {
			r.removePod(p.Pod)
		}
		r.clock.Step(time.Hour)
		for uid := range r.pods {
			r.ring(uid)
		}
		check.Equal(t, "what is left", 0, len(r.pods)+len(r.lines)+len(r.earmarks)+len(r.landings)+len(r.drains)+len(r.condemned)+len(r.movable)+len(r.residentsByPriority)+len(r.untold))
		check.Equal(t, "empty nodes", 3, len(slices.Collect(r.slices.Nodes(whole))))
	}
	check.Equal(t, "kinds of earmark that were seen", 4, len(seen))
}

func (r *rig) randomStep(random *rand.Rand, step int) {
	r.clock.Step(5 * time.Second)
	all := r.realPods()
	switch action := random.IntN(10); {
	case action < 4 && len(all) < 25 || len(all) == 0:
		profiles := []geometry.Profile{small, small, small, g2, g2, g3, g4, whole}
		options := []pods.Option{priority(random.Int32N(12) / 5), pods.Limit("cpu", fmt.Sprint(random.IntN(3)*500, "m"))}
		for range 1 + random.IntN(6)/5 {
			options = append(options, claim(profiles[random.IntN(len(profiles))], 1))
		}
		if random.IntN(2) == 0 {
			options = append(options, movable, ownedBy("ReplicaSet", fmt.Sprint("set-", random.IntN(4))))
		}
		r.add(fmt.Sprint("p", step), options...)
	case action < 7:
		r.end(all[random.IntN(len(all))].Name)
	case action < 8:
		for _, uid := range append(slices.Sorted(maps.Keys(r.pods)), alarm) {
			r.ring(uid)
		}
	default:
		for _, p := range all {
			if p.DeletionTimestamp != nil {
				r.end(p.Name)
			} else if p.placement != nil {
				r.edit(p.Name, boundTo(p.placement.node))
			}
		}
		r.acceptEvictions()
	}
}
