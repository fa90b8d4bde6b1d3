package allocator

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// storage is what decides where a pod's volumes can be used.
type storage struct {
	claims  map[types.NamespacedName]*corev1.PersistentVolumeClaim
	volumes map[string]*corev1.PersistentVolume
	// lateClasses bind a volume only once its pod has a node.
	lateClasses sets.Set[string]
}

func newStorage() storage {
	return storage{map[types.NamespacedName]*corev1.PersistentVolumeClaim{}, map[string]*corev1.PersistentVolume{}, sets.New[string]()}
}

func (s *state) setVolumeClaim(claim *corev1.PersistentVolumeClaim) {
	s.storage.claims[client.ObjectKeyFromObject(claim)] = claim
	s.storageChanged()
}

func (s *state) removeVolumeClaim(claim *corev1.PersistentVolumeClaim) {
	delete(s.storage.claims, client.ObjectKeyFromObject(claim))
}

func (s *state) setVolume(object *corev1.PersistentVolume) {
	s.storage.volumes[object.Name] = object
	s.storageChanged()
}

func (s *state) removeVolume(object *corev1.PersistentVolume) {
	delete(s.storage.volumes, object.Name)
}

func (s *state) setStorageClass(class *storagev1.StorageClass) {
	if ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer {
		s.storage.lateClasses.Insert(class.Name)
		s.storageChanged()
	}
}

func (s *state) removeStorageClass(class *storagev1.StorageClass) {
	s.storage.lateClasses.Delete(class.Name)
}

func (s *state) storageChanged() {
	for _, l := range s.lines {
		if usesVolumeClaims(l.pods[0].Pod) {
			s.wake(l.pods[0])
		}
	}
}

func usesVolumeClaims(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
}

// forbids says which of a pod's volumes keeps it off a node, if any.
func (s storage) forbids(pod *corev1.Pod, node *corev1.Node) string {
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim == nil {
			continue
		}
		name := v.PersistentVolumeClaim.ClaimName
		claim := s.claims[types.NamespacedName{Namespace: pod.Namespace, Name: name}]
		if claim == nil {
			return "missing PersistentVolumeClaim " + name
		}
		if claim.Spec.VolumeName == "" && s.lateClasses.Has(volume.GetPersistentVolumeClaimClass(claim)) {
			continue
		}
		bound := s.volumes[claim.Spec.VolumeName]
		if bound == nil || !metav1.HasAnnotation(claim.ObjectMeta, volume.AnnBindCompleted) {
			return "unbound PersistentVolumeClaim " + name
		}
		if volume.CheckNodeAffinity(bound, node.Labels) != nil {
			return "node affinity of PersistentVolumeClaim " + name
		}
	}
	return ""
}

// isProvisioning reports whether the scheduler has accepted the node, and is waiting
// for a volume to be made there.
func (s storage) isProvisioning(pod *corev1.Pod, nodeName string) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		claim := s.claims[types.NamespacedName{Namespace: pod.Namespace, Name: ptr.Deref(v.PersistentVolumeClaim, corev1.PersistentVolumeClaimVolumeSource{}).ClaimName}]
		return claim != nil && claim.Spec.VolumeName == "" && claim.Annotations[volume.AnnSelectedNode] == nodeName
	})
}
