package allocator

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/kueue"
)

// queues is what is known of Kueue.
type queues struct {
	// installed means that Kueue's API is there.
	installed bool
	workloads map[types.UID]*workload
	byName    map[types.NamespacedName]*workload
	// byOwner finds the workload of a plain pod, which users cannot forge.
	byOwner multimap[types.UID, *workload]
	flavors map[kueueapi.ResourceFlavorReference]*kueueapi.ResourceFlavor
	// checks are the AdmissionChecks that name us as their controller.
	checks map[types.UID]*kueueapi.AdmissionCheck
	// open are the workloads that wait for room, with quota or without.
	open sets.Set[*workload]
}

func newQueues() queues {
	return queues{
		workloads: map[types.UID]*workload{},
		byName:    map[types.NamespacedName]*workload{},
		byOwner:   multimap[types.UID, *workload]{},
		flavors:   map[kueueapi.ResourceFlavorReference]*kueueapi.ResourceFlavor{},
		checks:    map[types.UID]*kueueapi.AdmissionCheck{},
		open:      sets.New[*workload](),
	}
}

// workload is a Workload, with our part in its admission.
type workload struct {
	*kueueapi.Workload
	// admission is the latest that it had, which says on what nodes it would run.
	admission *kueueapi.Admission
	// seats is nil unless slices are reserved for it.
	seats  []*seat
	answer answer
	// fresh means that it has changed since it was last tried.
	fresh bool
}

func (s *state) setWorkload(object *kueueapi.Workload) {
	w := s.queues.workloads[object.UID]
	if w == nil {
		w = &workload{Workload: object}
		s.queues.workloads[object.UID], s.queues.byName[client.ObjectKeyFromObject(object)] = w, w
	}
	old := w.Workload
	s.unindexOwners(w)
	w.Workload, w.admission = object, cmp.Or(object.Status.Admission, w.admission)
	for _, owner := range object.OwnerReferences {
		s.queues.byOwner.add(owner.UID, w)
	}
	// A gap in the watch can hide an eviction between two admissions.
	reserved := func(w *kueueapi.Workload) *metav1.Condition {
		return meta.FindStatusCondition(w.Status.Conditions, kueueapi.WorkloadQuotaReserved)
	}
	if kueue.HoldsQuota(old) && !equality.Semantic.DeepEqual(reserved(old), reserved(object)) {
		s.dropSeats(w)
	}
	s.reviewWorkload(w)
	s.reviewMembers(w, old == object || !ptr.Equal(old.Spec.Priority, object.Spec.Priority))
}

func (s *state) removeWorkload(object *kueueapi.Workload) {
	if w := s.queues.workloads[object.UID]; w != nil {
		delete(s.queues.workloads, w.UID)
		delete(s.queues.byName, client.ObjectKeyFromObject(w))
		s.unindexOwners(w)
		s.queues.open.Delete(w)
		s.dropSeats(w)
		s.reviewMembers(w, false)
	}
}

func (s *state) unindexOwners(w *workload) {
	for _, owner := range w.OwnerReferences {
		s.queues.byOwner.remove(owner.UID, w)
	}
}

// reviewMembers looks through the waiters only if their order may have changed.
func (s *state) reviewMembers(w *workload, priorityChanged bool) {
	for _, owner := range w.OwnerReferences {
		if p := s.pods[owner.UID]; p != nil {
			s.review(p)
		}
	}
	if priorityChanged {
		for _, p := range s.waiters() {
			if s.workloadOf(p) == w {
				s.review(p)
			}
		}
	}
}

func (s *state) setFlavor(flavor *kueueapi.ResourceFlavor) {
	s.queues.flavors[kueueapi.ResourceFlavorReference(flavor.Name)] = flavor
	s.changes.nodes, s.changes.any = true, true
}

func (s *state) removeFlavor(flavor *kueueapi.ResourceFlavor) {
	delete(s.queues.flavors, kueueapi.ResourceFlavorReference(flavor.Name))
}

// workloadOf returns the workload that an admitted pod belongs to, or nil.
func (s *state) workloadOf(p *pod) *workload {
	if w := s.workloadOwnedBy(p); w != nil {
		return w
	}
	return s.queues.byName[types.NamespacedName{Namespace: p.Namespace, Name: p.Annotations[kueueapi.WorkloadAnnotation]}]
}

func (s *state) workloadOwnedBy(p *pod) (found *workload) {
	for w := range s.queues.byOwner[p.UID] {
		if found == nil || kueue.HoldsQuota(w.Workload) {
			found = w
		}
	}
	return found
}

// priorityOf prefers Kueue's priority, which a WorkloadPriorityClass sets.
func (s *state) priorityOf(p *pod) int32 {
	if w := s.workloadOf(p); w != nil && w.Spec.Priority != nil {
		return *w.Spec.Priority
	}
	return corev1helpers.PodPriority(p.Pod)
}

// paidFor reports whether Kueue has admitted and charged a pod that it manages as
// a pod. That its gates are gone proves neither.
func (s *state) paidFor(p *pod) (bool, obstacle) {
	if !s.queues.installed || !slices.ContainsFunc(p.generated, api.PodClaim.FromTemplate) {
		return true, obstacle{}
	}
	w := s.workloadOwnedBy(p)
	if w == nil || !kueue.Admitted(w.Workload) {
		return false, queued
	}
	if profiles := kueue.Uncharged(w.Workload); len(profiles) > 0 {
		return false, obstacle{api.ReasonUncharged, unchargedMessage(profiles)}
	}
	return true, obstacle{}
}

func unchargedMessage(profiles []geometry.Profile) string {
	return "Kueue did not charge for the slices. Add this to its configuration, restart it, and create the pod again:\n" + kueue.Config(profiles)
}
