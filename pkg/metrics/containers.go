package metrics

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/status"
)

// containerSlice is one container's use of one slice.
type containerSlice struct {
	namespace, pod, container             string
	node, profile, gpuUUID, gpuInstanceID string
}

func containerSlices(snapshot status.Snapshot, existing []status.Slice) sets.Set[containerSlice] {
	pods, claims := byName(snapshot.Pods), byName(snapshot.Claims)
	all := sets.New[containerSlice]()
	for _, slice := range existing {
		request := requestOf(claims[types.NamespacedName{Namespace: slice.Namespace, Name: slice.Claim}], slice)
		for _, name := range append([]string{slice.Pod}, slice.SharedWith...) {
			pod := pods[types.NamespacedName{Namespace: slice.Namespace, Name: name}]
			if pod == nil {
				continue
			}
			for _, container := range containersUsing(pod, slice.Claim, request) {
				all.Insert(containerSlice{
					slice.Namespace, name, container,
					slice.Node, string(slice.Profile), slice.ParentUUID, strconv.Itoa(slice.GPUInstanceID),
				})
			}
		}
	}
	return all
}

// requestOf returns the request that a slice was allocated for, without any alternative's name.
func requestOf(claim *resourceapi.ResourceClaim, slice status.Slice) string {
	devices, _ := api.AllocatedDevices(claim)
	for _, device := range devices {
		if device.Slice == slice.Slice {
			request, _, _ := strings.Cut(device.Request, "/")
			return request
		}
	}
	return ""
}

func containersUsing(pod *corev1.Pod, claim, request string) (names []string) {
	uses := func(used corev1.ResourceClaim) bool {
		return (used.Request == "" || used.Request == request) && slices.ContainsFunc(pod.Spec.ResourceClaims, func(entry corev1.PodResourceClaim) bool {
			name, _, _ := resourceclaim.Name(pod, &entry)
			return entry.Name == used.Name && name != nil && *name == claim
		})
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if slices.ContainsFunc(container.Resources.Claims, uses) {
			names = append(names, container.Name)
		}
	}
	return names
}

func byName[Object metav1.Object](objects []Object) map[types.NamespacedName]Object {
	named := make(map[types.NamespacedName]Object, len(objects))
	for _, object := range objects {
		named[types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}] = object
	}
	return named
}
