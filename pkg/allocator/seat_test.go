package allocator

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/kueue"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/pods"
)

func podSet(name string, count int32, options ...pods.Option) kueueapi.PodSet {
	return kueueapi.PodSet{Name: kueueapi.PodSetReference(name), Count: count, Template: corev1.PodTemplateSpec{Spec: pods.New("", options...).Spec}}
}

// withQuota returns a workload that has quota and our check in a state.
func (r *rig) withQuota(name string, state kueueapi.CheckState, podSets ...kueueapi.PodSet) *kueueapi.Workload {
	r.setCheck(&kueueapi.AdmissionCheck{ObjectMeta: metav1.ObjectMeta{Name: "fit"}, Spec: kueueapi.AdmissionCheckSpec{ControllerName: api.CheckController}})
	return &kueueapi.Workload{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID(name)},
		Spec:       kueueapi.WorkloadSpec{PodSets: podSets},
		Status: kueueapi.WorkloadStatus{
			Admission:       &kueueapi.Admission{},
			Conditions:      []metav1.Condition{{Type: kueueapi.WorkloadQuotaReserved, Status: metav1.ConditionTrue}},
			AdmissionChecks: []kueueapi.AdmissionCheckState{{Name: "fit", State: state}},
		},
	}
}

func (r *rig) answers(name string, state kueueapi.CheckState, message string) {
	r.t.Helper()
	r.schedule()
	got := r.queues.workloads[types.UID(name)].answer
	check.Equal(r.t, "answer", [2]string{string(state), message}, [2]string{string(got.state), got.message})
}

func memberOf(workload, podSet string) pods.Option {
	return func(pod *corev1.Pod) {
		pod.Annotations = map[string]string{kueueapi.WorkloadAnnotation: workload}
		pods.Label(kueue.PodSetLabel, podSet)(pod)
	}
}

func TestReservationIsAllOrNothing(t *testing.T) {
	r := startedRig(t, a100)
	sets := []kueueapi.PodSet{podSet("head", 1), podSet("small", 1, pods.Slices("3g.20gb", 1)), podSet("large", 1, pods.Slices("4g.20gb", 1))}
	r.setWorkload(r.withQuota("too-much", kueueapi.CheckStatePending, append(sets, podSet("extra", 1, pods.Slices(small, 1)))...))
	r.answers("too-much", kueueapi.CheckStateRetry, "0 of the 1 pod(s) of set extra fit: no eligible node has room for 1 x 1g.5gb")
	r.setWorkload(r.withQuota("fits", kueueapi.CheckStatePending, sets...))
	r.answers("fits", kueueapi.CheckStateReady, "slices are reserved for 2 pod(s)")

	r.add("outsider", claim(small, 1))
	r.add("member", claim("3g.20gb", 1), memberOf("fits", "small"))
	r.expect(outcomes{"member": "node-0 0@4", "outsider": "NoCapacity: no eligible node has room for 1 x 1g.5gb"})
	r.schedule()
	check.Equal(t, "whether another pass is due", false, r.changes.any)
	r.removeWorkload(r.queues.workloads["fits"].Workload)
	r.expect(outcomes{"outsider": "node-0 0@0"})
}

// The annotation is a stored format, so its spelling must never change.
func TestReservationIsRestored(t *testing.T) {
	const stored = `[{"podSet":"main","node":"node-0","claims":[[{"request":"slices","device":"gpu-0-1g5gb-0-0"}]]},` +
		`{"podSet":"main","node":"node-0","claims":[[{"request":"slices","device":"gpu-0-1g5gb-5-5"}]]}]`
	r := newRig(t, a100)
	w := r.withQuota("w", kueueapi.CheckStateReady, podSet("main", 2, pods.Slices(small, 1)))
	w.Annotations = map[string]string{api.ReservationAnnotation: stored}
	r.setWorkload(w)
	running := r.add("running", claim(small, 1), memberOf("w", "main"), boundTo("node-0"))
	r.allocated(running, "gpu-0-1g5gb-0-0").Status.Allocation.Devices.Results[0].Request = api.RequestName
	r.start()
	check.Equal(t, "reservation", stored, encodeSeats(r.queues.workloads["w"].seats))

	r.add("second", claim(small, 1), memberOf("w", "main"))
	r.expect(outcomes{"second": "node-0 0@5"})
	r.edit("running", func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.Now()) })
	r.add("replacement", claim(small, 1), memberOf("w", "main"))
	r.expect(outcomes{"replacement": "NoCapacity: no eligible node has room for 1 x 1g.5gb"})
	r.removePod(running)
	r.expect(outcomes{"replacement": "node-0 0@0"})
}

func TestPodThatItsSeatDoesNotSuitTradesIt(t *testing.T) {
	r := startedRig(t, a100, a100)
	r.setWorkload(r.withQuota("w", kueueapi.CheckStatePending, podSet("main", 1, pods.Slices(whole, 1))))
	r.answers("w", kueueapi.CheckStateReady, "slices are reserved for 1 pod(s)")
	r.add("member", claim(whole, 1), memberOf("w", "main"), pods.On("node-1"))
	r.add("outsider", claim(whole, 1))
	r.expect(outcomes{"member": "node-1 0@0", "outsider": "node-0 0@0"})
}

func TestCheckAddedLaterSparesRunningWorkloads(t *testing.T) {
	r := startedRig(t, a100)
	r.add("running", claim(whole, 1), memberOf("w", "main"))
	r.expect(outcomes{"running": "node-0 0@0"})
	w := r.withQuota("w", kueueapi.CheckStatePending, podSet("main", 1, pods.Slices(whole, 1)))
	w.Status.Conditions = append(w.Status.Conditions, metav1.Condition{Type: kueueapi.WorkloadAdmitted, Status: metav1.ConditionTrue})
	r.setWorkload(w)
	r.answers("w", kueueapi.CheckStateReady, "slices are reserved for 0 pod(s)")
}

func TestPendingReservationMovesToRoomThatComesFirst(t *testing.T) {
	r := startedRig(t, a100, a100)
	r.add("stuck", claim(whole, 1))
	r.add("other", claim(whole, 1))
	r.expect(outcomes{"stuck": "node-0 0@0", "other": "node-1 0@0"})
	r.edit("stuck", boundTo("node-0"), func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.Now()) })
	r.setWorkload(r.withQuota("w", kueueapi.CheckStatePending, podSet("main", 1, pods.Slices(whole, 1))))
	r.answers("w", kueueapi.CheckStatePending, "waiting for the slices of pods that are ending")
	r.add("bystander", boundTo("node-0"))
	r.schedule()
	check.Equal(t, "whether another pass is due", false, r.changes.any)
	r.edit("other", succeeded)
	r.answers("w", kueueapi.CheckStateReady, "slices are reserved for 1 pod(s)")
}

func TestGangsThatCannotFit(t *testing.T) {
	r := startedRig(t, a100, a100)
	r.setWorkload(r.withQuota("pinned", kueueapi.CheckStatePending, podSet("main", 2, pods.Slices(whole, 1), pods.Spec("nodeName: node-1"))))
	r.answers("pinned", kueueapi.CheckStateRetry, "1 of the 2 pod(s) of set main fit: no eligible node has room for 1 x 7g.40gb")
	check.Equal(t, "residents left", 0, len(r.nodes["node-1"].residents))

	apart := pods.Spec("affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}")
	group := r.withQuota("group", kueueapi.CheckStatePending, podSet("main", 3, pods.Slices(small, 1), apart))
	group.OwnerReferences = []metav1.OwnerReference{{UID: r.add("member", web, pods.Gate("kueue.x-k8s.io/admission")).UID}}
	r.setWorkload(group)
	r.answers("group", kueueapi.CheckStateRetry, "2 of the 3 pod(s) of set main fit: the nodes with room for 1 x 1g.5gb are ruled out by: pod anti-affinity on 2 node(s)")
}
