package status

import (
	"encoding/json"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/inventory"
	"github.com/migslice/migslice/pkg/screen"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/gpus"
	"github.com/migslice/migslice/test/pods"
)

// cluster builds a snapshot as the programs would leave it.
type cluster struct {
	Snapshot
	t testing.TB
}

// node adds a node with the listed GPUs. It has a report only if any GPU's is given.
func (c *cluster) node(name, models string, reports ...api.GPUReport) *corev1.Node {
	var report api.NodeReport
	for _, gpu := range gpus.Geometry(c.t, models) {
		reported := api.GPUReport{State: api.GPUReady}
		if gpu.Index < len(reports) {
			reported = reports[gpu.Index]
		}
		reported.Index, reported.UUID, reported.Product, reported.Slots = gpu.Index, fmt.Sprint("GPU-", gpu.Index), "Test GPU", gpu.Shapes[len(gpu.Shapes)-1].Size
		report.GPUs = append(report.GPUs, reported)
		if reported.State == api.GPUReady {
			c.offer(name, reported, gpu)
		}
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{}}}
	if len(reports) > 0 {
		node.Annotations[api.GPUsAnnotation] = string(c.encode(report))
	}
	c.Nodes = append(c.Nodes, node)
	return node
}

func (c *cluster) offer(node string, report api.GPUReport, gpu geometry.GPU) {
	var withheld []geometry.Slice
	for _, place := range report.Withheld {
		withheld = append(withheld, place.Slice)
	}
	devices, err := inventory.GPU{
		GPU: gpu.Around(withheld), UUID: report.UUID, ProductName: report.Product, ComputeCapability: "8", DriverVersion: "580", CUDADriverVersion: "13",
	}.Devices()
	check.NoError(c.t, err)
	c.ResourceSlices = append(c.ResourceSlices, &resourceapi.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(node, "-", gpu.Index)},
		Spec:       resourceapi.ResourceSliceSpec{Driver: api.DriverName, NodeName: &node, Pool: resourceapi.ResourcePool{Name: node, ResourceSliceCount: 1}, Devices: devices},
	})
}

// allocate gives a pod a claim whose slice does not exist.
func (c *cluster) allocate(namespace, pod, node, device string) *resourceapi.ResourceClaim {
	claim := &resourceapi.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: pod, OwnerReferences: []metav1.OwnerReference{{Kind: "Pod", UID: types.UID(pod), Controller: new(true)}}},
		Status: resourceapi.ResourceClaimStatus{
			ReservedFor: []resourceapi.ResourceClaimConsumerReference{{Name: pod, UID: types.UID(pod)}},
			Allocation: &resourceapi.AllocationResult{Devices: resourceapi.DeviceAllocationResult{
				Results: []resourceapi.DeviceRequestAllocationResult{{Driver: api.DriverName, Pool: node, Device: device}},
			}},
		},
	}
	c.Claims = append(c.Claims, claim)
	return claim
}

func (c *cluster) run(namespace, pod, node, device string) *resourceapi.ResourceClaim {
	slice, err := api.ParseDeviceName(device)
	check.NoError(c.t, err)
	claim := c.allocate(namespace, pod, node, device)
	claim.Status.Devices = []resourceapi.AllocatedDeviceStatus{
		{Driver: api.DriverName, Pool: node, Device: device, Data: &runtime.RawExtension{Raw: c.encode(api.DeviceStatus{Slice: slice})}},
		{Driver: "other.example.com", Data: &runtime.RawExtension{Raw: []byte(`[]`)}},
	}
	return claim
}

func (c *cluster) pending(name string, allocated corev1.PodCondition, options ...pods.Option) {
	pod := pods.New(name, options...)
	pod.UID, pod.Spec.ResourceClaims = types.UID(name), []corev1.PodResourceClaim{{ResourceClaimTemplateName: new("migslice.1x.1g.5gb")}}
	allocated.Type = api.AllocatedCondition
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{allocated}}
	c.Pods = append(c.Pods, pod)
}

func (c *cluster) encode(value any) []byte {
	data, err := json.Marshal(value)
	check.NoError(c.t, err)
	return data
}

func (c *cluster) build(query Query) Overview {
	c.t.Helper()
	overview, err := query.Build(c.Snapshot)
	check.NoError(c.t, err)
	return overview
}

// draw returns what a terminal of 80 columns shows.
func (c *cluster) draw(query Query, view View) string {
	c.t.Helper()
	page := screen.Page{Width: 80}
	c.build(query).Draw(&page, view)
	return page.String()
}

var (
	placed = corev1.PodCondition{Status: corev1.ConditionTrue}
	full   = corev1.PodCondition{Status: corev1.ConditionFalse, Reason: api.ReasonNoCapacity, Message: "no eligible node has room for 1 x 7g.40gb"}
)

// large returns nodes of eight A100s. The first nine tenths are full of 1g slices.
func large(t testing.TB, nodes, waiters int) *cluster {
	t.Helper()
	c := &cluster{t: t}
	for n := range nodes {
		node := c.node(fmt.Sprintf("node-%03d", n), "A100-40GB:8", api.GPUReport{State: api.GPUReady})
		for i := 0; i < 8*7 && n < nodes*9/10; i++ {
			c.run("default", fmt.Sprintf("p-%d-%d", n, i), node.Name, fmt.Sprintf("gpu-%d-1g5gb-%d-%[2]d", i/7, i%7))
		}
	}
	for i := range waiters {
		c.pending(fmt.Sprint("w", i), full)
	}
	return c
}
