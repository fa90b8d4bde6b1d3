package allocator

import (
	"fmt"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/pods"
)

const slotsPerNode = 8 * 8

var mixedProfiles = []geometry.Profile{small, g2, g3, g4, whole}

// largeRig has nodes of 8 GPUs, and keeps no timers.
func largeRig(b *testing.B, nodes int) *rig {
	b.Helper()
	r := newRigWith(b, firstfit.Packed)
	r.agenda, r.allocatable[corev1.ResourcePods] = noAgenda{}, resource.MustParse("110")
	for i := range nodes {
		r.addNode(fmt.Sprintf("node-%04d", i), "A100-40GB:8")
	}
	r.start()
	return r
}

// nearlyFullRig was filled with mixed pods, of which random ones then ended until a
// tenth of the slots was free.
func nearlyFullRig(b *testing.B, nodes int) *rig {
	b.Helper()
	r, random := largeRig(b, nodes), rand.New(rand.NewPCG(1, 2))
	var running []*pod
	used := 0
	for r.slices.HasRoom(small) {
		if profile := mixedProfiles[random.IntN(len(mixedProfiles))]; r.slices.HasRoom(profile) {
			name := fmt.Sprint("p", len(running))
			r.run(name, claim(profile, 1))
			running = append(running, r.pods[types.UID(name)])
			used += running[len(running)-1].slices()[0].Size
		}
	}
	for _, i := range random.Perm(len(running)) {
		if used > nodes*slotsPerNode*9/10 {
			used -= running[i].slices()[0].Size
			r.removePod(running[i].Pod)
		}
	}
	return r
}

// BenchmarkUpstreamDecision gives kube-scheduler's allocator the cluster of [BenchmarkDecision].
// Unlike the scheduler it stops at the first node that fits, and is handed the set of
// allocated devices ready-made.
func BenchmarkUpstreamDecision(b *testing.B) {
	r := nearlyFullRig(b, 5000)
	snapshot, allocated := r.snapshot(), sets.New[structured.DeviceID]()
	for _, p := range r.pods {
		allocated.Insert(structured.MakeDeviceID(api.DriverName, p.placement.node, api.DeviceName(p.slices()[0])))
	}
	// The beta features select the implementation that 1.37 uses, which is far faster than the stable one.
	features := structured.Features{
		AdminAccess: true, PrioritizedList: true, PartitionableDevices: true, DeviceTaints: true, DeviceBindingAndStatus: true, ConsumableCapacity: true,
	}
	selectors, next := cel.NewCache(100, cel.Features{}), 0
	for i := 0; b.Loop(); i++ {
		upstream, err := structured.NewAllocator(b.Context(), features,
			structured.AllocatedState{AllocatedDevices: allocated}, ourClasses{}, snapshot.ResourceSlices, selectors)
		check.NoError(b, err)
		claim := &resourceapi.ResourceClaim{Spec: api.Request{Profile: mixedProfiles[i%len(mixedProfiles)], Count: 1}.ClaimSpec()}
		for found := []resourceapi.AllocationResult(nil); found == nil; next++ {
			found, err = upstream.Allocate(b.Context(), r.candidates[next%len(r.candidates)].object, []*resourceapi.ResourceClaim{claim})
			check.NoError(b, err)
		}
	}
}

// BenchmarkDecision places a pod and ends it.
func BenchmarkDecision(b *testing.B) {
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprint(nodes, " nodes"), func(b *testing.B) {
			r := nearlyFullRig(b, nodes)
			for i := 0; b.Loop(); i++ {
				r.placeAndEnd(claim(mixedProfiles[i%len(mixedProfiles)], 1))
			}
		})
	}
}

// BenchmarkSlotFrees ends a 1g pod on a full cluster, hands its slot to a waiter, and
// adds a waiter in its stead. The waiters want five profiles at two priorities.
func BenchmarkSlotFrees(b *testing.B) {
	for _, waiters := range []int{100, 10_000} {
		b.Run(fmt.Sprint(waiters, " waiters"), func(b *testing.B) {
			r := largeRig(b, 100)
			var running, next []string
			for r.slices.HasRoom(small) {
				running = append(running, fmt.Sprint("p", len(running)))
				r.run(running[len(running)-1], claim(small, 1))
			}
			for i := range waiters {
				name, profile := fmt.Sprint("w", i), mixedProfiles[i%len(mixedProfiles)]
				if r.add(name, claim(profile, 1), priority(int32(-(i % 2)))); profile == small && i%2 == 0 {
					next = append(next, name)
				}
			}
			r.schedule()
			for i := 0; b.Loop(); i++ {
				r.removePod(r.pods[types.UID(running[0])].Pod)
				if r.schedule(); r.pods[types.UID(next[0])].placement == nil {
					b.Fatal("The first waiter did not get the slot")
				}
				r.edit(next[0], boundTo(r.pods[types.UID(next[0])].placement.node))
				running, next = append(running[1:], next[0]), append(next[1:], r.add(fmt.Sprint("n", i), claim(small, 1)).Name)
				r.schedule()
			}
		})
	}
}

// BenchmarkChoosyDecision is [BenchmarkDecision] for pods that must compare nodes or count others.
func BenchmarkChoosyDecision(b *testing.B) {
	spread := pods.Spec(`topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: new}}}]`)
	selecting := pods.Claim("selecting", `requests: [{name: a, exactly: {deviceClassName: mig.migslice.dev,
  selectors: [{cel: {expression: 'device.capacity["gpu.nvidia.com"].memory.compareTo(quantity("8Gi")) >= 0'}}]}}]`)
	for _, nodes := range []int{50, 500} {
		r := nearlyFullRig(b, nodes)
		r.setClaim(selecting)
		for name, options := range map[string][]pods.Option{"spread": {claim(small, 1), spread}, "selector": {pods.Using("selecting"), pods.Gate(api.Gate)}} {
			b.Run(fmt.Sprint(name, "/", nodes, " nodes"), func(b *testing.B) {
				for b.Loop() {
					r.placeAndEnd(options...)
				}
			})
		}
	}
}

func (r *rig) placeAndEnd(options ...pods.Option) {
	object := r.add("new", options...)
	if r.schedule(); r.pods["new"].placement == nil {
		r.t.Fatal("The pod does not fit")
	}
	r.removePod(object)
}
