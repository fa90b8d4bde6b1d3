package allocator

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/geometry"
)

// agenda is told which pods need a visit from a worker.
type agenda interface {
	// urgent is for a pod whose slices are to be written or taken back.
	urgent(pod types.UID)
	// routine is for all else, which can wait behind the urgent.
	routine(pod types.UID, after time.Duration)
}

// state is the cluster as the allocator sees it, with its own decisions applied
// before the API confirms them. It does no I/O and is not safe for concurrent use.
type state struct {
	clock  clock.PassiveClock
	agenda agenda

	slices *firstfit.Map
	nodes  map[string]*node
	// candidates are the nodes that exist and offer slices, in name order.
	candidates []*node
	// pods are all the pods that have not ended, with or without slices.
	pods map[types.UID]*pod
	// claims are those with an allocation of ours.
	claims      map[types.UID]*allocatedClaim
	claimsOfPod map[types.UID]sets.Set[types.UID]

	// started is false until all that existed at start-up has been seen.
	started  bool
	arrivals uint64
	// waiters are the pods to place, in the order of their turn.
	waiters []*pod
	// roomier names the nodes that gained room since the last pass.
	roomier sets.Set[string]
	// nodesChanged means that every waiter must look at every node again.
	nodesChanged bool
	// unsettled means that a pass could do something.
	unsettled bool
}

func newState(clock clock.PassiveClock, agenda agenda) *state {
	return &state{
		clock:       clock,
		agenda:      agenda,
		slices:      firstfit.NewMap(),
		nodes:       map[string]*node{},
		pods:        map[types.UID]*pod{},
		claims:      map[types.UID]*allocatedClaim{},
		claimsOfPod: map[types.UID]sets.Set[types.UID]{},
		roomier:     sets.New[string](),
	}
}

// start takes over from the previous leader, once everything has been listed.
func (s *state) start() {
	s.started = true
	for _, p := range s.pods {
		s.adopt(p)
		s.review(p)
	}
}

func (s *state) setPod(object *corev1.Pod) {
	if api.Ended(object) {
		s.removePod(object)
		return
	}
	p, known := s.pods[object.UID]
	if !known {
		s.arrivals++
		p = newPod(object, s.arrivals)
		s.pods[object.UID] = p
		s.updateHolds(object.UID)
	}
	p.Pod = object
	s.charge(p)
	s.review(p)
}

func (s *state) removePod(object *corev1.Pod) {
	p, known := s.pods[object.UID]
	if !known {
		return
	}
	delete(s.pods, p.UID)
	s.dequeue(p)
	s.discharge(p)
	s.release(p.UID)
	s.updateHolds(p.UID)
}

// allocatedClaim is a claim as the API shows it.
type allocatedClaim struct {
	name   string
	node   string
	slices []geometry.Slice
	// users are the pods that own or have reserved the claim.
	users []types.UID
}

func (s *state) setClaim(object *resourceapi.ResourceClaim) {
	// The admission policy lets nobody else write a device name, so none is bad.
	devices, _ := api.AllocatedDevices(object)
	if len(devices) == 0 {
		s.removeClaim(object)
		return
	}
	s.forgetUsers(object.UID)
	claim := &allocatedClaim{name: object.Name, node: devices[0].Node, users: podsUsing(object)}
	for _, device := range devices {
		claim.slices = append(claim.slices, device.Slice)
	}
	s.claims[object.UID] = claim
	for _, user := range claim.users {
		if s.claimsOfPod[user] == nil {
			s.claimsOfPod[user] = sets.New[types.UID]()
		}
		s.claimsOfPod[user].Insert(object.UID)
	}
	s.updateHold(object.UID)
}

func (s *state) removeClaim(object *resourceapi.ResourceClaim) {
	s.forgetUsers(object.UID)
	delete(s.claims, object.UID)
	s.release(object.UID)
}

func (s *state) forgetUsers(claimUID types.UID) {
	if claim := s.claims[claimUID]; claim != nil {
		for _, user := range claim.users {
			if s.claimsOfPod[user].Delete(claimUID).Len() == 0 {
				delete(s.claimsOfPod, user)
			}
		}
	}
}

func (s *state) updateHolds(podUID types.UID) {
	for claimUID := range s.claimsOfPod[podUID] {
		s.updateHold(claimUID)
	}
}

// updateHold frees a claim's slots as soon as its pods have ended, and so without
// waiting for kube-controller-manager to release the claim.
func (s *state) updateHold(claimUID types.UID) {
	claim := s.claims[claimUID]
	inUse := len(claim.users) == 0
	for _, user := range claim.users {
		inUse = inUse || s.pods[user] != nil
	}
	if inUse {
		s.slices.Hold(firstfit.Holder(claimUID), claim.node, claim.slices)
	} else {
		s.release(claimUID)
	}
}

// release drops the hold of a claim, or that of a pod's placement.
func (s *state) release(holder types.UID) {
	if nodeName, released := s.slices.Release(firstfit.Holder(holder)); released {
		s.gainedRoom(nodeName)
	}
}

func (s *state) gainedRoom(nodeName string) {
	if len(s.waiters) > 0 {
		s.roomier.Insert(nodeName)
		s.unsettled = true
	}
}

func podsUsing(claim *resourceapi.ResourceClaim) []types.UID {
	users := sets.New[types.UID]()
	for _, owner := range claim.OwnerReferences {
		if owner.APIVersion == "v1" && owner.Kind == "Pod" {
			users.Insert(owner.UID)
		}
	}
	for _, consumer := range claim.Status.ReservedFor {
		if consumer.APIGroup != "" || consumer.Resource != "pods" {
			// We cannot see this consumer end, so the claim holds until it is released.
			return nil
		}
		users.Insert(consumer.UID)
	}
	return users.UnsortedList()
}
