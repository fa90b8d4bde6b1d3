package allocator

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/inventory"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/gpus"
	"github.com/migslice/migslice/test/pods"
)

// rig feeds events to a state. Its clock moves only when a test moves it.
type rig struct {
	*state
	t     testing.TB
	clock *clocktesting.FakeClock
	// timers has the delay with which each pod was last put on the agenda.
	timers map[types.UID]time.Duration
	// notices has when each topic is due, and priorities its priority.
	notices    map[topic]time.Time
	priorities map[topic]int

	// allocatable is for the nodes that are added next.
	allocatable corev1.ResourceList
	offers      map[string][]resourceapi.ResourceSliceSpec
}

func (r *rig) urgent(pod types.UID)                       { r.timers[pod] = 0 }
func (r *rig) routine(pod types.UID, after time.Duration) { r.timers[pod] = after }

func (r *rig) notice(t topic, after time.Duration, priority int) {
	due := r.clock.Now().Add(after)
	if earlier, queued := r.notices[t]; queued {
		priority = max(priority, r.priorities[t])
		if earlier.Before(due) {
			due = earlier
		}
	}
	r.notices[t], r.priorities[t] = due, priority
}

// newRig has a node with 4 CPUs for each list of GPUs, and has not started. It places
// lowest first, which makes positions easy to tell.
func newRig(t testing.TB, nodes ...string) *rig {
	t.Helper()
	return newRigWith(t, firstfit.Lowest, nodes...)
}

func newRigWith(t testing.TB, policy firstfit.Policy, nodes ...string) *rig {
	t.Helper()
	options := DefaultOptions()
	options.Placement = policy
	r := &rig{t: t, clock: clocktesting.NewFakeClock(time.Unix(1e9, 0)), timers: map[types.UID]time.Duration{}}
	r.offers, r.allocatable = map[string][]resourceapi.ResourceSliceSpec{}, corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourceMemory: resource.MustParse("4Gi"), corev1.ResourcePods: resource.MustParse("10"),
	}
	r.notices, r.priorities = map[topic]time.Time{}, map[topic]int{}
	r.state = newState(r.clock, r, "migslice-system", options)
	for i, list := range nodes {
		r.addNode(fmt.Sprint("node-", i), list)
	}
	return r
}

func startedRig(t *testing.T, nodes ...string) *rig {
	r := newRig(t, nodes...)
	r.start()
	return r
}

func (r *rig) addNode(name, list string) {
	r.setNode(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}, Allocatable: r.allocatable},
	})
	if r.offers[list] == nil {
		var all []inventory.GPU
		for _, gpu := range gpus.Discover(r.t, gpus.Machine(r.t, list)) {
			all = append(all, gpu.GPU)
		}
		contents, err := inventory.Slices(all, true)
		check.NoError(r.t, err)
		for _, content := range contents {
			r.offers[list] = append(r.offers[list], resourceapi.ResourceSliceSpec{Driver: api.DriverName, Devices: content.Devices, SharedCounters: content.SharedCounters})
		}
	}
	for i, spec := range r.offers[list] {
		spec.NodeName, spec.Pool = &name, resourceapi.ResourcePool{Name: name, ResourceSliceCount: int64(len(r.offers[list]))}
		r.setResourceSlice(&resourceapi.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(name, "-", i)}, Spec: spec})
	}
}

func (r *rig) editNode(name string, edit func(*corev1.Node)) {
	node := r.nodes[name].object.DeepCopy()
	edit(node)
	r.setNode(node)
}

// claim is what the webhook makes of a limit.
func claim(profile geometry.Profile, count int) pods.Option {
	return func(pod *corev1.Pod) {
		name := fmt.Sprint(pod.Name, "-", len(pod.Spec.ResourceClaims))
		pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims,
			corev1.PodResourceClaim{Name: name, ResourceClaimName: new(api.Request{Profile: profile, Count: count}.ClaimName(name))})
		if len(pod.Spec.ResourceClaims) == 1 {
			pods.Gate(api.Gate)(pod)
		}
	}
}

func boundTo(node string) pods.Option {
	return func(pod *corev1.Pod) { pod.Spec.NodeName, pod.Spec.SchedulingGates = node, nil }
}

func succeeded(pod *corev1.Pod) {
	pod.Status.Phase = corev1.PodSucceeded
}

func (r *rig) add(name string, options ...pods.Option) *corev1.Pod {
	pod := pods.New(name, options...)
	pod.UID = types.UID(name)
	r.setPod(pod)
	return pod
}

func (r *rig) edit(name string, options ...pods.Option) {
	pod := r.pods[types.UID(name)].DeepCopy()
	for _, option := range options {
		option(pod)
	}
	pod.Generation++
	r.setPod(pod)
}

// allocated is a pod's first claim as the API shows it once it has a device
// of node-0.
func (r *rig) allocated(pod *corev1.Pod, device string) *resourceapi.ResourceClaim {
	slice, err := api.ParseDeviceName(device)
	check.NoError(r.t, err)
	object := &resourceapi.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: *pod.Spec.ResourceClaims[0].ResourceClaimName, UID: pod.UID + "-claim",
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(pod, corev1.SchemeGroupVersion.WithKind("Pod"))},
		},
		Status: resourceapi.ResourceClaimStatus{
			Allocation:  allocation([]api.AllocatedDevice{{Slice: slice, Node: "node-0"}}),
			ReservedFor: []resourceapi.ResourceClaimConsumerReference{{Resource: "pods", UID: pod.UID}},
		},
	}
	r.setClaim(object)
	return object
}

// outcomes maps pods to their places, or to why they wait.
type outcomes = map[string]string

func (r *rig) expect(want outcomes) {
	r.t.Helper()
	r.schedule()
	got := outcomes{}
	for name := range want {
		switch p := r.pods[types.UID(name)]; {
		case p.takingBack:
			got[name] = "taking back"
		case p.placement != nil:
			got[name] = p.placement.node
			for _, slice := range p.slices() {
				got[name] += fmt.Sprintf(" %d@%d", slice.GPU, slice.Start)
			}
		default:
			if p.line != nil && p.line.stale {
				r.word(p.line)
			}
			got[name] = strings.TrimSuffix(p.why().reason+": "+p.why().message, ": ")
		}
	}
	check.Equal(r.t, "outcomes", want, got)
}
