package allocator

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	nodeutil "k8s.io/component-helpers/node/util"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/claimspec"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/inventory"
)

// node is all that is known under a node's name. Its pods and ResourceSlices may
// be seen before the Node is, or after it has gone.
type node struct {
	name   string
	object *corev1.Node
	ready  bool

	pool     inventory.Pool
	profiles sets.Set[geometry.Profile]
	// devices is built when a claim with selectors first needs it.
	devices *claimspec.Devices
	// readyPlugins is nil unless a plugin's pod has been seen on the node.
	readyPlugins sets.Set[*pod]
	// outOfServiceGPUs are from the plugin's report.
	outOfServiceGPUs []api.GPUReport

	residents              sets.Set[*pod]
	allocatable, requested amounts
	earmarks               sets.Set[*earmark]
}

func (s *state) node(name string) *node {
	n := s.nodes[name]
	if n == nil {
		n = &node{name: name, pool: inventory.Pool{}, residents: sets.New[*pod](), requested: amounts{}, earmarks: sets.New[*earmark]()}
		s.nodes[name] = n
	}
	return n
}

func (s *state) setNode(object *corev1.Node) {
	n := s.node(object.Name)
	old, allocatable := n.object, amountsOf(object.Status.Allocatable)
	_, condition := nodeutil.GetNodeCondition(&object.Status, corev1.NodeReady)
	ready := condition != nil && condition.Status == corev1.ConditionTrue
	unchanged := old != nil && ready == n.ready && maps.Equal(old.Labels, object.Labels) && maps.Equal(n.allocatable, allocatable) &&
		equality.Semantic.DeepEqual(old.Spec, object.Spec)
	n.object, n.ready, n.allocatable = object, ready, allocatable
	if old == nil || old.Annotations[api.GPUsAnnotation] != object.Annotations[api.GPUsAnnotation] {
		// A report that cannot be read costs only the detail in a pod's condition.
		report, _ := api.ReportOf(object)
		n.outOfServiceGPUs = slices.DeleteFunc(report.GPUs, func(gpu api.GPUReport) bool { return gpu.State == api.GPUReady })
		unchanged = false
	}
	if !unchanged {
		s.nodeChanged(n)
	}
}

func (s *state) removeNode(object *corev1.Node) {
	n := s.node(object.Name)
	n.object = nil
	s.nodeChanged(n)
	for p := range n.residents {
		s.review(p)
	}
}

// observePlugin learns of a plugin's end half a minute before the kubelet removes
// its ResourceSlices.
func (s *state) observePlugin(p *pod, exists bool) {
	if p.Namespace != s.namespace || p.Spec.ServiceAccountName != api.PluginName || p.Spec.NodeName == "" {
		return
	}
	n := s.node(p.Spec.NodeName)
	before := n.outOfService()
	n.readyPlugins = n.readyPlugins.Clone().Delete(p)
	if exists && p.DeletionTimestamp == nil && api.Condition(p.Pod, corev1.PodReady).Status == corev1.ConditionTrue {
		n.readyPlugins.Insert(p)
	}
	if n.outOfService() != before {
		s.nodeChanged(n)
	}
}

// outOfService says why the node can cut no slice now, whatever a pod tolerates.
func (n *node) outOfService() string {
	switch {
	case !n.ready:
		return "node not Ready"
	case n.readyPlugins != nil && n.readyPlugins.Len() == 0:
		return "plugin not ready"
	default:
		return ""
	}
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
	n.devices, n.profiles = nil, sets.New[geometry.Profile]()
	for _, gpu := range gpus {
		for _, shape := range gpu.Shapes {
			n.profiles.Insert(shape.Profile)
		}
	}
	s.nodeChanged(n)
}

func (s *state) nodeChanged(n *node) {
	i, was := slices.BinarySearchFunc(s.candidates, n, func(a, b *node) int { return cmp.Compare(a.name, b.name) })
	is := n.isCandidate()
	if is && !was {
		s.candidates = slices.Insert(s.candidates, i, n)
	} else if was && !is {
		s.candidates = slices.Delete(s.candidates, i, i+1)
	}
	wasImpaired := s.impaired.Has(n)
	if s.impaired.Delete(n); n.object != nil && len(n.outOfServiceGPUs) > 0 {
		s.impaired.Insert(n)
	}
	if is || was || wasImpaired || s.impaired.Has(n) {
		s.changes.nodes, s.changes.any = true, true
	}
	// A node without GPUs is still a place for neighbours, and a domain to spread over.
	s.residentsChanged()
	s.forgetIfEmpty(n)
}

func (n *node) isCandidate() bool {
	return n.object != nil && len(n.profiles) > 0
}

func (s *state) forgetIfEmpty(n *node) {
	if n.object == nil && len(n.pool) == 0 && len(n.residents) == 0 {
		delete(s.nodes, n.name)
	}
}
