// Package webhook rewrites the MIG limits of pods into ResourceClaims and a
// scheduling gate.
package webhook

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	resourceclient "k8s.io/client-go/kubernetes/typed/resource/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/nodefit"
)

const nonceLength = 8

// cluster is what the handler needs to know of the cluster.
type cluster interface {
	// profiles returns the profiles that some node offers on demand.
	profiles() []geometry.Profile
	// needsStaticMIG reports whether only statically partitioned nodes can run the pod.
	needsStaticMIG(pod *corev1.Pod) bool
	namespaceLabels(ctx context.Context, name string) (labels.Set, error)
	// checkQuota refuses a pod whose unconverted limits exceed a ResourceQuota.
	checkQuota(ctx context.Context, namespace string, pod *corev1.Pod) error
}

// podHandler admits the creation and update of pods.
type podHandler struct {
	templates resourceclient.ResourceClaimTemplatesGetter
	cluster   cluster
	// optIn means that a pod is converted only if it or its namespace says so.
	optIn bool
}

// Handle implements [admission.Handler].
func (h *podHandler) Handle(ctx context.Context, request admission.Request) admission.Response {
	pod := &corev1.Pod{}
	if err := utiljson.Unmarshal(request.Object.Raw, pod); err != nil {
		return admission.Errored(http.StatusBadRequest, fmt.Errorf("decode the pod: %w", err))
	}
	changed := pod.DeepCopy()

	if request.Operation == admissionv1.Update {
		old := &corev1.Pod{}
		if err := utiljson.Unmarshal(request.OldObject.Raw, old); err != nil {
			return admission.Errored(http.StatusBadRequest, fmt.Errorf("decode the stored pod: %w", err))
		}
		stripAgain(changed, old)
		nodefit.PinAgain(changed, old)
		return patch(pod, changed)
	}

	convert, err := h.chooseConversion(ctx, request.Namespace, changed)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if !convert {
		if err := h.cluster.checkQuota(ctx, request.Namespace, changed); err != nil {
			return admission.Denied(err.Error())
		}
		return patch(pod, changed)
	}
	if errs := rewrite(changed, rand.String(nonceLength)); len(errs) > 0 {
		return invalid(request, pod.ObjectMeta, errs)
	}
	warnings := sets.New[string]()
	offered := h.cluster.profiles()
	for _, claim := range api.PodClaims(changed) {
		if !slices.Contains(offered, claim.Profile) {
			warnings.Insert("the pod will wait: " + api.NotOfferedMessage(claim.Profile, offered))
		}
		if claim.FromTemplate() && !ptr.Deref(request.DryRun, false) {
			if err := h.ensureTemplate(ctx, request.Namespace, claim.Request); err != nil {
				warnings.Insert(fmt.Sprintf("the pod will wait for ResourceClaimTemplate %s: %v", claim.TemplateName(), err))
			}
		}
	}
	return patch(pod, changed).WithWarnings(sets.List(warnings)...)
}

// chooseConversion undoes any earlier rewrite of a new pod, and decides whether it
// is to be converted.
func (h *podHandler) chooseConversion(ctx context.Context, namespace string, pod *corev1.Pod) (bool, error) {
	restoreLimits(pod)
	delete(pod.Annotations, api.StaticAnnotation)

	where := "the pod"
	choice, podChose := pod.Labels[api.ConvertLabel]
	if !podChose {
		labels, err := h.cluster.namespaceLabels(ctx, namespace)
		if err != nil {
			return false, fmt.Errorf("read namespace %s: %w", namespace, err)
		}
		where, choice = "namespace "+namespace, cmp.Or(labels[api.ConvertLabel], strconv.FormatBool(!h.optIn))
	}
	if choice != "true" && choice != "false" {
		return false, fmt.Errorf(`the label %s of %s is %q; it must be "true" or "false"`, api.ConvertLabel, where, choice)
	}
	if choice == "true" && !podChose && h.cluster.needsStaticMIG(pod) {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, api.StaticAnnotation, "true")
		return false, nil
	}
	return choice == "true", nil
}

// ensureTemplate runs before the pod is stored, because Kueue does not watch
// templates and backs off if one is missing. The allocator keeps it from then on.
func (h *podHandler) ensureTemplate(ctx context.Context, namespace string, request api.Request) error {
	templates := h.templates.ResourceClaimTemplates(namespace)
	_, err := templates.Get(ctx, request.TemplateName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = templates.Create(ctx, request.Template(namespace), metav1.CreateOptions{})
	}
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// patch compares two encodings of our own, so it never mentions a field that is
// unknown to our client libraries.
func patch(original, changed *corev1.Pod) admission.Response {
	before, err := json.Marshal(original)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	after, err := json.Marshal(changed)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return admission.PatchResponseFromRaw(before, after)
}

// invalid refuses an object as the API server's own validation would.
func invalid(request admission.Request, object metav1.ObjectMeta, errs field.ErrorList) admission.Response {
	kind := schema.GroupKind{Group: request.Kind.Group, Kind: request.Kind.Kind}
	status := apierrors.NewInvalid(kind, cmp.Or(object.Name, object.GenerateName), errs).Status()
	return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &status}}
}
