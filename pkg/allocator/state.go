package allocator

import (
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/nodefit"
	"github.com/migslice/migslice/pkg/quota"
)

// agenda is told which pods, spent claims, Workloads and AdmissionChecks need a visit
// from a worker.
type agenda interface {
	// urgent is for what a pod's start depends on.
	urgent(uid types.UID)
	// routine is for all else, which can wait behind the urgent.
	routine(uid types.UID, after time.Duration)
	// notice is for telling pods why they wait, which has a rate limit.
	notice(t topic, after time.Duration, priority int)
}

// state is the cluster as the allocator sees it, with its own decisions applied
// before the API confirms them. It does no I/O and is not safe for concurrent use.
type state struct {
	clock  clock.PassiveClock
	agenda agenda
	// namespace is ours, where the plugins' pods are.
	namespace string
	options   Options

	slices *firstfit.Map
	nodes  map[string]*node
	// candidates are the nodes that exist and offer slices, in name order.
	candidates []*node
	// impaired are the nodes that exist and have a GPU out of service.
	impaired sets.Set[*node]

	// pods are all the pods that have not ended, with or without slices, and the
	// stand-ins of empty seats and of earmarks.
	pods map[types.UID]*pod
	// unbound are placed but not yet bound. repellers are on a node and have
	// required anti-affinity.
	unbound, repellers sets.Set[*pod]
	// residentsByPriority are the pods that are on a node, by their own priority.
	residentsByPriority multimap[int32, *pod]
	residentsByLabel    multimap[label, *pod]
	movable             multimap[geometry.Profile, *pod]

	// earmarks are by priority, landings by the UID of the controller, and drains by rivalry.
	earmarks multimap[int32, *earmark]
	landings multimap[types.UID, *earmark]
	drains   map[string]*earmark
	// condemned are the pods whose eviction is decided, and yet to be accepted.
	condemned sets.Set[*pod]
	// moves are the recent ones, the oldest first.
	moves []move

	claims map[types.NamespacedName]*resourceapi.ResourceClaim
	// spent are the claims that have outlived their pods, by UID.
	spent map[types.UID]types.NamespacedName
	// podsOfClaim has the pods that name each claim, whether or not that exists.
	podsOfClaim multimap[types.NamespacedName, *pod]
	classes     map[string]*resourceapi.DeviceClass
	namespaces  map[string]*namespace
	storage     storage
	templates   map[types.NamespacedName]*resourceapi.ResourceClaimTemplate
	queues      queues

	// started is false until all that existed at start-up has been seen.
	started  bool
	arrivals uint64
	// lines have the pods to place.
	lines       map[string]*line
	waiterCount int
	changes     changes
	// untold has, by namespace, the pods with a notice to come since they have changed.
	untold multimap[string, *pod]
}

// changes is what has happened since the last pass, and so which waiters must look again.
type changes struct {
	any bool
	// nodes means that every waiter must look at every node.
	nodes bool
	// residents means that some pod came, went or was bound.
	residents bool
	// permissions means that an eviction may be allowed now that was not.
	permissions bool
	// roomier names the nodes that gained room, and quotas the namespaces that did.
	roomier, quotas sets.Set[string]
}

func noChanges() changes {
	return changes{roomier: sets.New[string](), quotas: sets.New[string]()}
}

// multimap keeps no empty sets.
type multimap[K, V comparable] map[K]sets.Set[V]

func (m multimap[K, V]) add(key K, value V) {
	if m[key] == nil {
		m[key] = sets.New[V]()
	}
	m[key].Insert(value)
}

func (m multimap[K, V]) remove(key K, value V) {
	if m[key].Delete(value).Len() == 0 {
		delete(m, key)
	}
}

func newState(clock clock.PassiveClock, agenda agenda, ourNamespace string, options Options) *state {
	return &state{
		clock:       clock,
		agenda:      agenda,
		namespace:   ourNamespace,
		slices:      firstfit.NewMap(options.Placement),
		options:     options,
		nodes:       map[string]*node{},
		pods:        map[types.UID]*pod{},
		unbound:     sets.New[*pod](),
		repellers:   sets.New[*pod](),
		claims:      map[types.NamespacedName]*resourceapi.ResourceClaim{},
		spent:       map[types.UID]types.NamespacedName{},
		podsOfClaim: multimap[types.NamespacedName, *pod]{},
		classes:     map[string]*resourceapi.DeviceClass{},
		namespaces:  map[string]*namespace{},
		storage:     newStorage(),
		templates:   map[types.NamespacedName]*resourceapi.ResourceClaimTemplate{},
		queues:      newQueues(),
		lines:       map[string]*line{},
		changes:     noChanges(),
		untold:      multimap[string, *pod]{},
		impaired:    sets.New[*node](),

		residentsByPriority: multimap[int32, *pod]{},
		residentsByLabel:    multimap[label, *pod]{},
		movable:             multimap[geometry.Profile, *pod]{},
		earmarks:            multimap[int32, *earmark]{},
		landings:            multimap[types.UID, *earmark]{},
		drains:              map[string]*earmark{},
		condemned:           sets.New[*pod](),
	}
}

// start takes over from the previous leader, once everything has been listed.
func (s *state) start() {
	for _, claim := range s.claims {
		s.updateHold(claim)
	}
	s.started = true
	for _, p := range s.pods {
		s.adopt(p)
		s.review(p)
	}
	for _, w := range s.queues.workloads {
		s.restorePending(w)
		s.reviewWorkload(w)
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
		p = &pod{Pod: object, generated: api.PodClaims(object), limits: quota.OfLimits(object), arrival: s.arrivals}
		s.pods[object.UID] = p
	}
	looksDifferent := !known || p.Spec.NodeName != object.Spec.NodeName || p.Generation != object.Generation || !maps.Equal(p.Labels, object.Labels)
	// Each of these can make the pod one that may be evicted, or that need not be.
	if p.chargedTo != "" && (!maps.Equal(p.Labels, object.Labels) || api.Movable(p.Pod) != api.Movable(object) || !p.DeletionTimestamp.Equal(object.DeletionTimestamp)) {
		s.gainedRoom(p.chargedTo)
	}
	// The rules refer to the object, and would keep an old one alive.
	p.Pod, p.rules = object, nodefit.Of(object)
	s.indexMovable(p, api.Movable(object))
	if looksDifferent {
		s.residentsChanged()
		s.updateHolder(p)
	}
	s.indexClaims(p)
	s.charge(p)
	s.observePlugin(p, true)
	s.review(p)
}

func (s *state) removePod(object *corev1.Pod) {
	p, known := s.pods[object.UID]
	if !known {
		return
	}
	delete(s.pods, p.UID)
	s.condemned.Delete(p)
	s.untold.remove(p.Namespace, p)
	s.indexMovable(p, false)
	if p.line != nil {
		s.dequeue(p)
	}
	s.observePlugin(p, false)
	s.discharge(p)
	s.release(p.UID)
	s.updateHolder(p)
	s.unindexClaims(p)
	s.spendClaims(p)
	s.wakeSharers(p)
	s.leaveSeat(p)
}

// release drops the hold of a claim, or that of a pod's placement.
func (s *state) release(holder types.UID) {
	if nodeName, released := s.slices.Release(firstfit.Holder(holder)); released {
		s.gainedRoom(nodeName)
	}
}

func (s *state) gainedRoom(nodeName string) {
	if s.anyWaiting() {
		s.changes.roomier.Insert(nodeName)
		s.changes.any = true
	}
}

func (s *state) residentsChanged() {
	if s.anyWaiting() {
		s.changes.residents, s.changes.any = true, true
	}
}

func (s *state) anyWaiting() bool {
	return len(s.lines)+len(s.queues.open) > 0
}
