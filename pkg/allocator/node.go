package allocator

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/inventory"
)

// node is all that is known under a node's name. Its pods and ResourceSlices may
// be seen before the Node is, or after it has gone.
type node struct {
	name        string
	object      *corev1.Node
	pool        inventory.Pool
	profiles    sets.Set[geometry.Profile]
	allocatable amounts
	requested   amounts
}

// amounts counts resources as the scheduler does: CPU in thousandths.
type amounts map[corev1.ResourceName]int64

func amountsOf(list corev1.ResourceList) amounts {
	result := amounts{}
	for name, quantity := range list {
		if name == corev1.ResourceCPU {
			result[name] = quantity.MilliValue()
		} else {
			result[name] = quantity.Value()
		}
	}
	return result
}

func podRequests(object *corev1.Pod) amounts {
	requests := amountsOf(resourcehelper.PodRequests(object, resourcehelper.PodResourcesOptions{UseStatusResources: true}))
	requests[corev1.ResourcePods] = 1
	return requests
}

func (s *state) node(name string) *node {
	n := s.nodes[name]
	if n == nil {
		n = &node{name: name, pool: inventory.Pool{}, requested: amounts{}}
		s.nodes[name] = n
	}
	return n
}

func (s *state) setNode(object *corev1.Node) {
	n := s.node(object.Name)
	old, allocatable := n.object, amountsOf(object.Status.Allocatable)
	unchanged := old != nil && maps.Equal(old.Labels, object.Labels) && maps.Equal(n.allocatable, allocatable) &&
		equality.Semantic.DeepEqual(old.Spec, object.Spec)
	n.object, n.allocatable = object, allocatable
	if !unchanged {
		s.nodeChanged(n)
	}
}

func (s *state) removeNode(object *corev1.Node) {
	n := s.node(object.Name)
	n.object = nil
	s.nodeChanged(n)
}

func (s *state) setResourceSlice(slice *resourceapi.ResourceSlice) {
	n := s.node(slice.Spec.Pool.Name)
	n.pool[slice.Name] = slice
	s.poolChanged(n)
}

func (s *state) removeResourceSlice(slice *resourceapi.ResourceSlice) {
	n := s.node(slice.Spec.Pool.Name)
	delete(n.pool, slice.Name)
	s.poolChanged(n)
}

func (s *state) poolChanged(n *node) {
	gpus := n.pool.GPUs()
	s.slices.SetGPUs(n.name, gpus)
	n.profiles = sets.New[geometry.Profile]()
	for _, gpu := range gpus {
		for _, shape := range gpu.Shapes {
			n.profiles.Insert(shape.Profile)
		}
	}
	s.nodeChanged(n)
}

func (s *state) nodeChanged(n *node) {
	i, was := slices.BinarySearchFunc(s.candidates, n, compareNodes)
	is := n.isCandidate()
	if is && !was {
		s.candidates = slices.Insert(s.candidates, i, n)
	} else if was && !is {
		s.candidates = slices.Delete(s.candidates, i, i+1)
	}
	if is || was {
		s.nodesChanged, s.unsettled = true, true
	}
	s.forgetIfEmpty(n)
}

func (n *node) isCandidate() bool {
	return n.object != nil && len(n.profiles) > 0
}

func compareNodes(a, b *node) int {
	return cmp.Compare(a.name, b.name)
}

func (s *state) forgetIfEmpty(n *node) {
	if n.object == nil && len(n.pool) == 0 && n.requested[corev1.ResourcePods] == 0 {
		delete(s.nodes, n.name)
	}
}

// charge counts a pod's requests against the node that it is bound or headed to.
func (s *state) charge(p *pod) {
	nodeName := p.Spec.NodeName
	if nodeName == "" && p.placement != nil {
		nodeName = p.placement.node
	}
	requests := podRequests(p.Pod)
	if nodeName == p.chargedTo && maps.Equal(requests, p.requests) {
		return
	}
	s.discharge(p)
	p.chargedTo, p.requests = nodeName, requests
	if nodeName != "" {
		n := s.node(nodeName)
		for name, amount := range requests {
			n.requested[name] += amount
		}
	}
}

func (s *state) discharge(p *pod) {
	if p.chargedTo == "" {
		return
	}
	n := s.node(p.chargedTo)
	for name, amount := range p.requests {
		n.requested[name] -= amount
	}
	p.chargedTo = ""
	s.gainedRoom(n.name)
	s.forgetIfEmpty(n)
}
