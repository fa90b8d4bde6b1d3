package allocator

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/claimspec"
	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/kueue"
	"github.com/migslice/migslice/pkg/nodefit"
	"github.com/migslice/migslice/pkg/quota"
)

// seat is the room reserved for one pod of a workload. While it is empty, a
// stand-in for that pod holds its slices, CPU and quota, and is a neighbour to others.
type seat struct {
	workload *workload
	podSet   kueueapi.PodSetReference
	standIn  *pod
	node     string
	shares   [][]api.AllocatedDevice
	occupant *pod
}

func (s *state) setTemplate(template *resourceapi.ResourceClaimTemplate) {
	s.templates[client.ObjectKeyFromObject(template)] = template
}

func (s *state) removeTemplate(template *resourceapi.ResourceClaimTemplate) {
	delete(s.templates, client.ObjectKeyFromObject(template))
}

// modelOf returns a pod of the set as Kueue would start it. Its demand is empty if
// it needs no slices.
func (s *state) modelOf(w *workload, podSet kueueapi.PodSet) pod {
	object := &corev1.Pod{ObjectMeta: *podSet.Template.ObjectMeta.DeepCopy(), Spec: *podSet.Template.Spec.DeepCopy()}
	object.Namespace = w.Namespace
	if object.Spec.NodeName != "" {
		nodefit.Pin(&object.Spec)
	}
	// Kueue leaves the labels out of a pod group's templates, and affinity goes by them.
	for _, owner := range w.OwnerReferences {
		if p := s.pods[owner.UID]; p != nil && len(object.Labels) == 0 && (len(w.Spec.PodSets) == 1 || p.Annotations[kueue.RoleAnnotation] == string(podSet.Name)) {
			object.Labels = p.Labels
		}
	}
	for _, name := range kueue.Assignment(w.admission, podSet.Name).Flavors {
		if flavor := s.queues.flavors[name]; flavor != nil {
			object.Spec.NodeSelector = labels.Merge(object.Spec.NodeSelector, flavor.Spec.NodeLabels)
			object.Spec.Tolerations = append(object.Spec.Tolerations, flavor.Spec.Tolerations...)
		}
	}
	// The API server defaults requests from limits in pods, but not in templates.
	for _, containers := range [][]corev1.Container{object.Spec.InitContainers, object.Spec.Containers} {
		for i := range containers {
			requests := corev1.ResourceList{}
			maps.Copy(requests, containers[i].Resources.Limits)
			maps.Copy(requests, containers[i].Resources.Requests)
			containers[i].Resources.Requests = requests
		}
	}
	counts := quota.Usage{}
	maps.Copy(counts, quota.OfLimits(object))
	for _, container := range slices.Concat(object.Spec.InitContainers, object.Spec.Containers) {
		maps.DeleteFunc(container.Resources.Requests, func(name corev1.ResourceName, _ resource.Quantity) bool { return api.IsMIGResource(name) })
	}
	for _, claim := range api.PodClaims(object) {
		counts[claim.Profile] += claim.Count
	}

	d := &demand{}
	for _, profile := range slices.Sorted(maps.Keys(counts)) {
		request := api.Request{Profile: profile, Count: counts[profile]}
		d.claims = append(d.claims, neededClaim{spec: claimspec.Of(request), generated: &api.PodClaim{Request: request}})
	}
	for _, entry := range object.Spec.ResourceClaims {
		name := ptr.Deref(entry.ResourceClaimTemplateName, "")
		template := s.templates[types.NamespacedName{Namespace: w.Namespace, Name: name}]
		if _, generated := api.ParseTemplateName(name); generated || template == nil {
			continue
		}
		if spec, errs := claimspec.Parse(template.Spec.Spec, nil, s.class); spec != nil && len(errs) == 0 {
			d.claims = append(d.claims, neededClaim{name: name, spec: spec})
		}
	}
	return pod{Pod: object, rules: nodefit.Of(object), demand: d, priority: w.priority(), isStandIn: true}
}

func (s *state) newSeat(w *workload, podSet kueueapi.PodSetReference, model pod) *seat {
	s.arrivals++
	object := *model.Pod
	object.UID = types.UID(fmt.Sprint("seat-", s.arrivals))
	model.Pod, model.arrival = &object, s.arrivals
	s.charge(&model)
	return &seat{workload: w, podSet: podSet, standIn: &model}
}

// keep has the stand-in hold the seat.
func (s *state) keep(t *seat) {
	s.standIn(t.standIn, t.node, t.shares)
}

// clear has the stand-in make way.
func (s *state) clear(t *seat) {
	s.standDown(t.standIn)
}

// leaveSeat keeps a pod's slices for its replacement.
func (s *state) leaveSeat(p *pod) {
	if t := p.seat; t != nil {
		p.seat, t.occupant = nil, nil
		s.keep(t)
		s.shrink(t.workload)
	}
}

// isVacant reports whether no pod is still on the slices of an empty seat.
func (s *state) isVacant(t *seat) bool {
	return s.slices.HoldsAlone(firstfit.Holder(t.standIn.UID), isEarmark)
}

// sharesFor deals the seat's devices to a pod's claims, if they are what it needs.
func (t *seat) sharesFor(d *demand) ([][]api.AllocatedDevice, bool) {
	byProfile := map[geometry.Profile][]api.AllocatedDevice{}
	var written []int
	for i, claim := range t.standIn.demand.claims {
		if claim.generated != nil {
			byProfile[claim.generated.Profile] = t.shares[i]
		} else {
			written = append(written, i)
		}
	}
	var shares [][]api.AllocatedDevice
	for _, claim := range d.claims {
		if request := claim.generated; request != nil && len(byProfile[request.Profile]) >= request.Count {
			left := byProfile[request.Profile]
			shares, byProfile[request.Profile] = append(shares, left[:request.Count]), left[request.Count:]
		} else if request == nil && len(written) > 0 && reflect.DeepEqual(claim.spec, t.standIn.demand.claims[written[0]].spec) {
			shares, written = append(shares, t.shares[written[0]]), written[1:]
		} else {
			return nil, false
		}
	}
	return shares, true
}

// seatsOf returns the seats of a pod's set, if its workload has any.
func (s *state) seatsOf(p *pod) (seats []*seat) {
	if w := s.workloadOf(p); w != nil {
		for _, t := range w.seats {
			if string(t.podSet) == p.Labels[kueue.PodSetLabel] {
				seats = append(seats, t)
			}
		}
	}
	return seats
}

// chooseSeat is choose for a pod that has seats. If the pod differs from its model
// so much that none suits it, it trades an empty one for a place where it does fit.
func (s *state) chooseSeat(p *pod, seats []*seat) (outcome *verdict) {
	empty := slices.DeleteFunc(slices.Clone(seats), func(t *seat) bool { return t.occupant != nil })
	vacant := slices.DeleteFunc(slices.Clone(empty), func(t *seat) bool { return !s.isVacant(t) })
	for _, t := range vacant {
		shares, ok := t.sharesFor(p.demand)
		if n := s.nodes[t.node]; ok && n != nil && n.isCandidate() {
			s.without(append(standIns(n.earmarks.UnsortedList()...), t.standIn), func() {
				outcome = s.chooseFor(p, order{claims: p.demand.claims, existing: shares, plain: true, reserved: true}, []*node{n})
			})
			if outcome.seat = t; outcome.stage == fits || outcome.stage == deferred {
				return outcome
			}
		}
	}
	// A pod on a node that is out of service may never finish ending.
	isEnding := func(t *seat) bool {
		return t.occupant != nil && t.occupant.DeletionTimestamp != nil && s.node(t.node).isCandidate() && s.node(t.node).outOfService() == ""
	}
	if len(vacant) == 0 && slices.ContainsFunc(seats, isEnding) {
		return &verdict{stage: lacksSlices}
	}
	if len(empty) == 0 {
		return s.chooseByRight(p, anywhere)
	}
	s.without([]*pod{empty[0].standIn}, func() { outcome = s.chooseByRight(p, anywhere) })
	outcome.seat = empty[0]
	return outcome
}

// takeSeat runs just before the pod is placed.
func (s *state) takeSeat(p *pod, outcome *verdict) {
	t := outcome.seat
	s.clear(t)
	p.seat, t.occupant = t, p
	if shares, ok := t.sharesFor(p.demand); !ok || outcome.node != t.node || !reflect.DeepEqual(shares, outcome.shares) {
		// The seat's slices are no longer the pod's, so it cannot be kept for a replacement.
		s.dropSeat(t)
	}
}

func (s *state) dropSeat(t *seat) {
	if t.occupant != nil {
		t.occupant.seat = nil
	}
	s.clear(t)
	w := t.workload
	w.seats = slices.DeleteFunc(w.seats, func(other *seat) bool { return other == t })
	s.agenda.routine(w.UID, 0)
}

func (s *state) dropSeats(w *workload) {
	for _, t := range slices.Clone(w.seats) {
		s.dropSeat(t)
	}
	w.seats, w.answer = nil, answer{}
}

// shrink gives up the empty seats of pods that have finished for good.
func (s *state) shrink(w *workload) {
	for _, podSet := range w.Spec.PodSets {
		seats := slices.DeleteFunc(slices.Clone(w.seats), func(t *seat) bool { return t.podSet != podSet.Name })
		excess := len(seats) - kueue.PodsLeft(w.Workload, w.admission, podSet)
		for _, t := range slices.Backward(seats) {
			if excess > 0 && t.occupant == nil {
				s.dropSeat(t)
				excess--
			}
		}
	}
}
