package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/pods"
)

// plainCluster has neither static MIG nor labelled namespaces.
type plainCluster struct{}

func (plainCluster) profiles() []geometry.Profile    { return []geometry.Profile{small} }
func (plainCluster) needsStaticMIG(*corev1.Pod) bool { return false }

func (plainCluster) checkQuota(context.Context, string, *corev1.Pod) error {
	return nil
}

func (plainCluster) namespaceLabels(context.Context, string) (labels.Set, error) {
	return nil, nil
}

// admit sends a pod through HTTP, and returns it with the answer's patch applied.
func admit(t *testing.T, operation admissionv1.Operation, pod, old []byte) []byte {
	t.Helper()
	server := httptest.NewServer(&webhook.Admission{Handler: &podHandler{cluster: plainCluster{}}})
	defer server.Close()
	review := admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview"},
		Request:  &admissionv1.AdmissionRequest{Operation: operation, Object: runtime.RawExtension{Raw: pod}, OldObject: runtime.RawExtension{Raw: old}},
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, bytes.NewReader(encode(t, review)))
	check.NoError(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := server.Client().Do(request)
	check.NoError(t, err)
	defer response.Body.Close()
	check.NoError(t, json.NewDecoder(response.Body).Decode(&review))
	check.Equal(t, "admission", true, review.Response.Allowed)
	if review.Response.Patch == nil {
		return pod
	}
	patch, err := jsonpatch.DecodePatch(review.Response.Patch)
	check.NoError(t, err)
	patched, err := patch.Apply(pod)
	check.NoError(t, err)
	return patched
}

func encode[T any](t *testing.T, value T) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	check.NoError(t, err)
	return data
}

func decode(t *testing.T, data []byte) (pod *corev1.Pod) {
	t.Helper()
	check.NoError(t, json.Unmarshal(data, &pod))
	return pod
}

func TestUnknownFieldsSurvive(t *testing.T) {
	patched := admit(t, admissionv1.Create, []byte(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p"},"spec":{
		"futureOfPod":1,
		"schedulingGates":[{"name":"other","futureOfGate":2}],
		"resourceClaims":[{"name":"nic","resourceClaimName":"nic","futureOfEntry":3}],
		"containers":[{"name":"main","futureOfContainer":4,"resources":{"futureOfResources":5,
			"claims":[{"name":"nic","futureOfClaim":6}],"limits":{"nvidia.com/mig-1g.5gb":"1"}}}]}}`), nil)
	check.Contains(t, string(patched), `"futureOfPod":1`, `{"name":"other","futureOfGate":2}`, `"resourceClaimName":"nic","futureOfEntry":3}`,
		`"futureOfContainer":4`, `"futureOfResources":5`, `{"name":"nic","futureOfClaim":6}`)
	check.Equal(t, "claims", []string{"1 x 1g.5gb: main"}, usage(decode(t, patched)))
}

func TestUpdateStripsOnlyWhatCreationStripped(t *testing.T) {
	stored := rewritten(t, pods.New("p", pods.Slices(small, 2)))
	for count, wantLeft := range map[int]bool{2: false, 3: true} {
		update := stored.DeepCopy()
		pods.Slices(small, count)(update)
		admitted := decode(t, admit(t, admissionv1.Update, encode(t, update), encode(t, stored)))
		_, left := admitted.Spec.Containers[0].Resources.Limits[api.ResourceName(small)]
		check.Equal(t, "presence of the limit", wantLeft, left)
	}
}
