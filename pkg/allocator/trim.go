package allocator

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// trim is the caches' transform for pods and nodes. The allocator keeps every pod of the
// cluster, and most of a pod says what it runs, not where it may. Neither is written back whole.
func trim(object any) (any, error) {
	switch object := object.(type) {
	case *corev1.Pod:
		trimPod(object)
	case *corev1.Node:
		object.ManagedFields, object.Status.Images = nil, nil
	}
	return object, nil
}

func trimPod(pod *corev1.Pod) {
	pod.ManagedFields, pod.Spec.EphemeralContainers, pod.Status.EphemeralContainerStatuses = nil, nil, nil
	delete(pod.Annotations, corev1.LastAppliedConfigAnnotation)
	// A copy lets go of the room that the others took.
	pod.Spec.Volumes = append([]corev1.Volume(nil), slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim == nil })...)
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i, c := range containers {
			// Limits matter only where they alone keep a pod from being best-effort.
			if !c.Resources.Requests.Cpu().IsZero() || !c.Resources.Requests.Memory().IsZero() {
				c.Resources.Limits = nil
			}
			containers[i] = corev1.Container{Name: c.Name, Resources: c.Resources, Ports: c.Ports, RestartPolicy: c.RestartPolicy}
		}
	}
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i, s := range statuses {
			statuses[i] = corev1.ContainerStatus{Name: s.Name, Resources: s.Resources, AllocatedResources: s.AllocatedResources}
		}
	}
}
