package webhook

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	resourceclient "k8s.io/client-go/kubernetes/typed/resource/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/claimspec"
)

// claimHandlers serve the claims that users write. Both fail open: the allocator
// serves a pod without the gate too, and refuses what slips through here.
type claimHandlers struct {
	client  resourceclient.ResourceV1Interface
	classes claimspec.Classes
}

// gatePod keeps the scheduler from trying to allocate a pod's claims itself, which
// the admission policy would refuse at the cost of a backoff.
func (h claimHandlers) gatePod(ctx context.Context, request admission.Request) admission.Response {
	pod := &corev1.Pod{}
	if err := utiljson.Unmarshal(request.Object.Raw, pod); err != nil {
		return admission.Errored(http.StatusBadRequest, fmt.Errorf("decode the pod: %w", err))
	}
	changed := pod.DeepCopy()
	isOurs := func(entry corev1.PodResourceClaim) bool { return h.isOurs(ctx, request.Namespace, entry) }
	if pod.Spec.NodeName == "" && !api.Gated(pod) && slices.ContainsFunc(pod.Spec.ResourceClaims, isOurs) {
		addGate(changed)
	}
	return patch(pod, changed)
}

// isOurs is false for a claim or template that cannot be read, or does not exist yet.
func (h claimHandlers) isOurs(ctx context.Context, namespace string, entry corev1.PodResourceClaim) bool {
	var claimSpec resourceapi.ResourceClaimSpec
	if name := entry.ResourceClaimName; name != nil {
		if claim, err := h.client.ResourceClaims(namespace).Get(ctx, *name, metav1.GetOptions{}); err == nil {
			claimSpec = claim.Spec
		}
	} else if name := entry.ResourceClaimTemplateName; name != nil {
		if template, err := h.client.ResourceClaimTemplates(namespace).Get(ctx, *name, metav1.GetOptions{}); err == nil {
			claimSpec = template.Spec.Spec
		}
	}
	spec, _ := claimspec.Parse(claimSpec, nil, h.classes)
	return spec != nil
}

// validate refuses a claim or template that we cannot serve.
func (h claimHandlers) validate(_ context.Context, request admission.Request) admission.Response {
	var claim resourceapi.ResourceClaim
	var err error
	path := field.NewPath("spec")
	if request.Kind.Kind == "ResourceClaimTemplate" {
		var template resourceapi.ResourceClaimTemplate
		err = utiljson.Unmarshal(request.Object.Raw, &template)
		claim.ObjectMeta, claim.Spec, path = template.ObjectMeta, template.Spec.Spec, path.Child("spec")
	} else {
		err = utiljson.Unmarshal(request.Object.Raw, &claim)
	}
	if err != nil {
		return admission.Errored(http.StatusBadRequest, fmt.Errorf("decode the %s: %w", request.Kind.Kind, err))
	}
	if _, errs := claimspec.Parse(claim.Spec, path, h.classes); len(errs) > 0 {
		return invalid(request, claim.ObjectMeta, errs)
	}
	return admission.Allowed("")
}
