package status

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/inventory"
)

// GPU is one GPU, offered or not.
type GPU struct {
	Node string `json:"node"`
	api.GPUReport
	// NodeProblem is why no GPU of the node gets new slices.
	NodeProblem string `json:"nodeProblem,omitempty"`
	// Segments cover each slot once, in order.
	Segments []Segment `json:"segments"`
	Fits     Fits      `json:"fits"`

	// offered has no shapes unless a ResourceSlice has the GPU.
	offered geometry.GPU
	held    []Segment
}

// gpus joins what nodes report with what they offer and what claims hold.
func (q Query) gpus(s Snapshot) (all []GPU, nodesWithout map[string][]string) {
	all, nodesWithout = []GPU{}, map[string][]string{}
	byPlace := gpuIndex{}
	byPlace.addOffers(s.ResourceSlices)
	nodes := map[string]*corev1.Node{}
	problems := map[string]string{}
	for _, node := range s.Nodes {
		// A report that cannot be read hides nothing that the node offers.
		report, _ := api.ReportOf(node)
		nodes[node.Name], problems[node.Name] = node, nodeProblem(node, report)
		if report.Problem != "" && len(report.GPUs) == 0 && q.hasNode(node.Name) {
			nodesWithout[report.Problem] = append(nodesWithout[report.Problem], node.Name)
		}
		for _, reported := range report.GPUs {
			gpu := byPlace.at(node.Name, reported.Index)
			gpu.GPUReport = reported
			if twin := byPlace[gpuPlace{s.Twins[node.Name], reported.Index}]; twin != nil {
				gpu.offered = twin.offered
			}
		}
	}
	for _, names := range nodesWithout {
		slices.Sort(names)
	}
	q.addHolds(byPlace, s)

	for _, gpu := range slices.SortedFunc(maps.Values(byPlace), func(a, b *GPU) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Index, b.Index))
	}) {
		if !q.hasNode(gpu.Node) {
			continue
		}
		gpu.NodeProblem = problems[gpu.Node]
		if node := nodes[gpu.Node]; node != nil && gpu.State == api.GPUReady && api.Cordoned(node, gpu.UUID) {
			gpu.State = api.GPUCordoned
		}
		gpu.survey()
		all = append(all, *gpu)
	}
	return all, nodesWithout
}

func nodeProblem(node *corev1.Node, report api.NodeReport) string {
	notReady := func(condition corev1.NodeCondition) bool {
		return condition.Type == corev1.NodeReady && condition.Status != corev1.ConditionTrue
	}
	switch {
	case slices.ContainsFunc(node.Status.Conditions, notReady):
		return "the node is not Ready"
	case node.Spec.Unschedulable:
		return "the node is cordoned"
	default:
		return report.Problem
	}
}

type gpuPlace struct {
	node  string
	index int
}

type gpuIndex map[gpuPlace]*GPU

func (x gpuIndex) at(node string, index int) *GPU {
	place := gpuPlace{node, index}
	if x[place] == nil {
		x[place] = &GPU{Node: node, GPUReport: api.GPUReport{Index: index, State: api.GPUReady}}
	}
	return x[place]
}

// addOffers also fills in what a report would say, for the nodes that have none.
func (x gpuIndex) addOffers(published []*resourceapi.ResourceSlice) {
	pools := map[string]inventory.Pool{}
	for _, slice := range published {
		node := slice.Spec.Pool.Name
		if pools[node] == nil {
			pools[node] = inventory.Pool{}
		}
		pools[node][slice.Name] = slice
	}
	for node, pool := range pools {
		for _, slice := range pool.Latest() {
			for _, offered := range (inventory.Pool{slice.Name: slice}).GPUs() {
				attribute := func(name resourceapi.QualifiedName) string {
					return ptr.Deref(inventory.Attribute(slice, &slice.Spec.Devices[0], inventory.NVIDIADomain+"/"+name).StringValue, "")
				}
				gpu := x.at(node, offered.Index)
				gpu.offered, gpu.UUID, gpu.Product = offered, attribute("parentUUID"), attribute("productName")
			}
		}
	}
}

// addHolds counts a slice that does not exist only if it is still to come: a pod's
// claim stays allocated for a while after the pod has ended.
func (q Query) addHolds(x gpuIndex, s Snapshot) {
	starting := sets.New[types.UID]()
	for _, pod := range s.Pods {
		if !api.Ended(pod) {
			starting.Insert(pod.UID)
		}
	}
	for _, claim := range s.Claims {
		// The allocator ignores a device that it cannot read, too.
		devices, _ := api.AllocatedDevices(claim)
		for _, device := range devices {
			segment := Segment{Start: device.Start, Size: device.Size, Profile: device.Profile, Use: InUse}
			if !slices.ContainsFunc(claim.Status.Devices, func(status resourceapi.AllocatedDeviceStatus) bool {
				return exists(status) && status.Device == api.DeviceName(device.Slice)
			}) {
				if owner := metav1.GetControllerOfNoCopy(claim); owner != nil && owner.Kind == "Pod" && !starting.Has(owner.UID) {
					continue
				}
				segment.Use = Starting
			}
			if q.hasNamespace(claim.Namespace) && len(claim.Status.ReservedFor) > 0 {
				segment.Namespace, segment.Pod = claim.Namespace, claim.Status.ReservedFor[0].Name
			}
			if gpu := x[gpuPlace{device.Node, device.GPU}]; gpu != nil {
				gpu.held = append(gpu.held, segment)
			}
		}
	}
}
