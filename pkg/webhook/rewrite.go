package webhook

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/nodefit"
)

const (
	// kueueManagedLabel is on the pods that Kueue charges as we leave them.
	kueueManagedLabel = "kueue.x-k8s.io/managed"
	// claimStemLength is how much of a pod's name is repeated in its claims'.
	claimStemLength = 48
)

// rewrite turns a new pod's MIG limits into claims and adds our gate. The nonce
// keeps its claims apart from those of an earlier pod of the same name. After an
// error the pod is of no use.
func rewrite(pod *corev1.Pod, nonce string) field.ErrorList {
	var consumers []consumer
	var targets []*corev1.Container
	var errs field.ErrorList
	for path, container := range containers(pod) {
		limits, limitErrs := readLimits(path.Child("resources"), container.Resources)
		errs = append(errs, limitErrs...)
		isInit := len(targets) < len(pod.Spec.InitContainers)
		isSidecar := ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
		consumers = append(consumers, consumer{limits: limits, transient: isInit && !isSidecar})
		targets = append(targets, container)
	}
	if len(errs) > 0 {
		return errs
	}

	shares := planShares(consumers)
	total := 0
	for _, s := range shares {
		total += s.Count
	}
	if total > MaxSlicesPerPod {
		return field.ErrorList{field.Forbidden(field.NewPath("spec", "containers"),
			fmt.Sprintf("the pod asks for %d slices, and can have at most %d", total, MaxSlicesPerPod))}
	}

	for i, s := range shares {
		name := addClaim(pod, s.Request, fmt.Sprintf("%s-%d", nonce, i))
		for _, consumer := range s.consumers {
			container := targets[consumer]
			stripLimit(container, s.Profile)
			container.Resources.Claims = append(container.Resources.Claims, corev1.ResourceClaim{Name: name})
		}
	}
	if total > 0 {
		addGate(pod)
	}
	return nil
}

// addClaim adds an entry to spec.resourceClaims and returns its name. Kueue
// charges only a claim from a template. Every other pod names its claim, which
// spares it the rate limit of kube-controller-manager.
func addClaim(pod *corev1.Pod, request api.Request, unique string) string {
	var entry corev1.PodResourceClaim
	nameTaken := func(other corev1.PodResourceClaim) bool { return other.Name == entry.Name }
	for i := 0; entry.Name == "" || slices.ContainsFunc(pod.Spec.ResourceClaims, nameTaken); i++ {
		entry.Name = fmt.Sprintf("migslice-%d", i)
	}
	if pod.Labels[kueueManagedLabel] == "true" {
		entry.ResourceClaimTemplateName = new(request.TemplateName())
	} else {
		stem := cmp.Or(pod.Name, pod.GenerateName, "pod")
		stem = strings.TrimRight(stem[:min(len(stem), claimStemLength)], "-.")
		// A bad name is for the API server to refuse, under the right field.
		if len(validation.IsDNS1123Subdomain(stem)) > 0 {
			stem = "pod"
		}
		entry.ResourceClaimName = new(request.ClaimName(stem + "-" + unique))
	}
	pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, entry)
	return entry.Name
}

func addGate(pod *corev1.Pod) {
	pod.Spec.SchedulingGates = append(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: api.Gate})
	if pod.Spec.NodeName != "" {
		nodefit.Pin(&pod.Spec)
	}
}
