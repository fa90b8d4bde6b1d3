package webhook

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
)

// MaxSlicesPerPod is above what any one node can hold.
const MaxSlicesPerPod = 128

// counts is a number of slices per profile.
type counts map[geometry.Profile]int

// containers yields the init containers and then the app containers.
func containers(pod *corev1.Pod) iter.Seq2[*field.Path, *corev1.Container] {
	return func(yield func(*field.Path, *corev1.Container) bool) {
		for i := range pod.Spec.InitContainers {
			if !yield(field.NewPath("spec", "initContainers").Index(i), &pod.Spec.InitContainers[i]) {
				return
			}
		}
		for i := range pod.Spec.Containers {
			if !yield(field.NewPath("spec", "containers").Index(i), &pod.Spec.Containers[i]) {
				return
			}
		}
	}
}

// readLimits returns a container's MIG limits above zero. Since the API server
// validates a pod only after we have stripped them, this refuses in its stead
// what it refuses of any extended resource.
func readLimits(path *field.Path, resources corev1.ResourceRequirements) (counts, field.ErrorList) {
	all := corev1.ResourceList{}
	maps.Copy(all, resources.Requests)
	maps.Copy(all, resources.Limits)

	limits := counts{}
	var errs field.ErrorList
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if !api.IsMIGResource(name) {
			continue
		}
		limitPath := path.Child("limits").Key(string(name))
		limit, limited := resources.Limits[name]
		request, requested := resources.Requests[name]
		profile, err := api.ResourceProfile(name)
		switch {
		case err != nil:
			errs = append(errs, field.Invalid(limitPath, field.OmitValueType{}, err.Error()))
		case !limited:
			errs = append(errs, field.Required(limitPath, "a MIG request needs a limit of the same value"))
		case limit.CmpInt64(MaxSlicesPerPod) > 0:
			errs = append(errs, field.Invalid(limitPath, limit.String(), fmt.Sprintf("a pod can have at most %d slices", MaxSlicesPerPod)))
		case limit.Sign() < 0 || limit.CmpInt64(limit.Value()) != 0:
			errs = append(errs, field.Invalid(limitPath, limit.String(), "must be a whole number, 0 or more"))
		case requested && !request.Equal(limit):
			errs = append(errs, field.Invalid(path.Child("requests").Key(string(name)), request.String(), "must equal the limit of "+limit.String()))
		case !limit.IsZero():
			limits[profile] = int(limit.Value())
		}
	}
	return limits, errs
}

func stripLimit(container *corev1.Container, profile geometry.Profile) {
	delete(container.Resources.Limits, api.ResourceName(profile))
	delete(container.Resources.Requests, api.ResourceName(profile))
}

// strippedLimits returns the limits that a rewritten container had.
func strippedLimits(container *corev1.Container, claims []api.PodClaim) counts {
	limits := counts{}
	for _, claim := range claims {
		if slices.ContainsFunc(container.Resources.Claims, func(used corev1.ResourceClaim) bool { return used.Name == claim.Name }) {
			limits[claim.Profile] += claim.Count
		}
	}
	return limits
}

// restoreLimits undoes an earlier rewrite. A pod has had one when it is a copy
// of another, or when we are called again because a later webhook changed it.
func restoreLimits(pod *corev1.Pod) {
	claims := api.PodClaims(pod)
	for _, container := range containers(pod) {
		limits := corev1.ResourceList{}
		for profile, count := range strippedLimits(container, claims) {
			limits[api.ResourceName(profile)] = *resource.NewQuantity(int64(count), resource.DecimalSI)
		}
		maps.Copy(limits, container.Resources.Limits)
		container.Resources.Limits = limits
		container.Resources.Claims = withoutGenerated(container.Resources.Claims, claims)
	}
	pod.Spec.ResourceClaims = slices.DeleteFunc(pod.Spec.ResourceClaims, func(entry corev1.PodResourceClaim) bool { return isGenerated(entry.Name, claims) })
	pod.Spec.SchedulingGates = slices.DeleteFunc(pod.Spec.SchedulingGates, func(gate corev1.PodSchedulingGate) bool { return gate.Name == api.Gate })
}

// stripAgain removes from an update the limits that were stripped at creation,
// which a second `kubectl apply` puts back. Any other change to them stays, for
// the API server to refuse.
func stripAgain(pod, old *corev1.Pod) {
	claims := api.PodClaims(old)
	stored := map[string]*corev1.Container{}
	for _, container := range containers(old) {
		stored[container.Name] = container
	}
	for path, container := range containers(pod) {
		before := stored[container.Name]
		if before == nil {
			continue
		}
		limits, _ := readLimits(path, container.Resources)
		for profile, count := range strippedLimits(before, claims) {
			if limits[profile] == count {
				stripLimit(container, profile)
			}
		}
		// A manifest that lists claims of its own replaces the whole list.
		if slices.Equal(container.Resources.Claims, withoutGenerated(slices.Clone(before.Resources.Claims), claims)) {
			container.Resources.Claims = before.Resources.Claims
		}
	}
}

func withoutGenerated(used []corev1.ResourceClaim, generated []api.PodClaim) []corev1.ResourceClaim {
	return slices.DeleteFunc(used, func(claim corev1.ResourceClaim) bool { return isGenerated(claim.Name, generated) })
}

func isGenerated(name string, generated []api.PodClaim) bool {
	return slices.ContainsFunc(generated, func(claim api.PodClaim) bool { return claim.Name == name })
}
