package cordon

import (
	"context"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/pods"
)

const twoGPUs = `{"gpus":[{"index":0,"uuid":"GPU-aa","state":"Ready"},{"index":1,"state":"Unhealthy"}]}`

func node(report string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", Annotations: map[string]string{api.GPUsAnnotation: report, api.CordonPrefix + "GPU-gone": ""}}}
}

func TestFind(t *testing.T) {
	first := GPU{Node: "n", UUID: "GPU-aa"}
	for name, want := range map[string]GPU{"0": first, "GPU-aa": first, "gpu-AA": first, "GPU-gone": {"n", noIndex, "GPU-gone", true}} {
		got, err := find(node(twoGPUs), name)
		check.NoError(t, err)
		check.Equal(t, name, want, got)
	}
	for _, test := range []struct{ report, name, want string }{
		{twoGPUs, "2", `no GPU "2"; give a UUID or one of the indexes 0, 1`},
		{twoGPUs, "", `no GPU ""`},
		{twoGPUs, "1", "no known UUID"},
		{`{"problem":"no driver"}`, "0", "reports no GPU: no driver"},
		{`{}`, "0", "kubectl migslice doctor"},
		{`{`, "0", "read the annotation"},
	} {
		_, err := find(node(test.report), test.name)
		check.Error(t, err, test.want)
	}
}

func TestTenants(t *testing.T) {
	var claims []resourceapi.ResourceClaim
	var onNode []corev1.Pod
	add := func(node, device string, users ...string) {
		claim := resourceapi.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: users[0]}}
		claim.Status.Allocation = &resourceapi.AllocationResult{}
		claim.Status.Allocation.Devices.Results = []resourceapi.DeviceRequestAllocationResult{{Driver: api.DriverName, Pool: node, Device: device}}
		for _, name := range users {
			claim.Status.ReservedFor = append(claim.Status.ReservedFor, resourceapi.ResourceClaimConsumerReference{UID: types.UID(name)})
			pod := pods.New(name, func(pod *corev1.Pod) { pod.UID = types.UID(name) })
			if name == "ended" {
				pod.Status.Phase = corev1.PodSucceeded
			}
			if name != "unbound" {
				onNode = append(onNode, *pod)
			}
		}
		claims = append(claims, claim)
	}
	add("n", "gpu-0-1g5gb-0-0", "a", "b")
	add("n", "gpu-0-1g5gb-1-1", "ended")
	add("n", "gpu-0-1g5gb-2-2", "unbound")
	add("n", "gpu-1-1g5gb-0-0", "other-gpu")
	add("m", "gpu-0-1g5gb-0-0", "other-node")
	found := tenantsOf(GPU{Node: "n"}, claims, onNode)
	check.Equal(t, "pods", "pod default/a, default/b", found.String())
	check.Equal(t, "claims", []string{"default/a", "default/ended", "default/unbound"}, found.claims)
}

func TestObjections(t *testing.T) {
	owned := func(pod *corev1.Pod) { pod.OwnerReferences = []metav1.OwnerReference{{Controller: new(true)}} }
	all := []corev1.Pod{
		*pods.New("bare"), *pods.New("owned", owned), *pods.New("scratch", owned, pods.Spec("volumes: [{emptyDir: {}}]")),
		*pods.New("leaving", func(pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{} }),
	}
	check.Error(t, Drainer{}.objections(all), "recreate pod default/bare; --force", "pod default/scratch would lose")
	check.Error(t, Drainer{Force: true}.objections(all), "--delete-emptydir-data")
	check.NoError(t, Drainer{Force: true, DeleteEmptyDirData: true}.objections(all))
}

func TestDrainWaitsForThePlugin(t *testing.T) {
	offer := &resourceapi.ResourceSlice{Spec: resourceapi.ResourceSliceSpec{Devices: []resourceapi.Device{{Name: "gpu-0-1g5gb-0-0"}}}}
	client := fake.NewClientset(node(twoGPUs), offer)
	ctx, cancel := context.WithCancel(t.Context())
	client.PrependReactor("list", "resourceslices", func(clienttesting.Action) (bool, runtime.Object, error) {
		cancel()
		return false, nil, nil
	})
	var out strings.Builder
	err := Drainer{Client: client, Out: &out}.Drain(ctx, GPU{Node: "n", UUID: "GPU-aa"})
	check.Error(t, err, "wait for the plugin on n")
	check.Equal(t, "output", "n GPU 0 cordoned\n", out.String())
	var requests []string
	for _, action := range client.Actions() {
		requests = append(requests, action.GetVerb()+" "+action.GetResource().Resource)
	}
	check.Equal(t, "requests", []string{"patch nodes", "list resourceslices"}, requests)
}
