package status

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/pods"
)

func migPod(name string, allocated corev1.PodCondition, options ...pods.Option) corev1.Pod {
	pod := pods.New(name, options...)
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{ResourceClaimTemplateName: new("migslice.1x.1g.5gb")}}
	allocated.Type = api.AllocatedCondition
	pod.Status.Conditions = []corev1.PodCondition{allocated}
	return *pod
}

func TestTable(t *testing.T) {
	report, err := build([]resourceapi.ResourceClaim{{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns"},
		Status: resourceapi.ResourceClaimStatus{
			ReservedFor: []resourceapi.ResourceClaimConsumerReference{{Name: "holder"}},
			Devices: []resourceapi.AllocatedDeviceStatus{
				{Driver: api.DriverName, Pool: "node-0", Data: &runtime.RawExtension{Raw: []byte(`{"gpu":1,"profile":"3g.20gb","start":4,"size":4}`)}},
				{Driver: api.DriverName, Pool: "node-0", Data: &runtime.RawExtension{Raw: []byte(`{"gpu":0,"profile":"1g.5gb","start":6,"size":1}`)}},
				{Driver: "other.example.com", Data: &runtime.RawExtension{Raw: []byte(`[]`)}},
			},
		},
	}}, []corev1.Pod{
		*pods.New("no-gpu"),
		migPod("placed", corev1.PodCondition{Status: corev1.ConditionTrue}),
		migPod("new", corev1.PodCondition{}, pods.Gate(api.Gate)),
		migPod("gated", corev1.PodCondition{}, pods.Gate("example.com/hold")),
		migPod("queued", corev1.PodCondition{}, pods.Gate("kueue.x-k8s.io/admission")),
		migPod("full", corev1.PodCondition{Status: corev1.ConditionFalse, Reason: api.ReasonNoCapacity, Message: "a\x1b[2J\tb\nc"}),
	})
	check.NoError(t, err)
	var table strings.Builder
	check.NoError(t, report.WriteTable(&table))
	check.Equal(t, "table", `NODE     GPU   PROFILE   SLOTS   NAMESPACE   POD
node-0   0     1g.5gb    6       ns          holder
node-0   1     3g.20gb   4-7     ns          holder

NAMESPACE   WAITING   REASON       MESSAGE
default     new       Pending      the pod's claims, its admission by Kueue or its turn are still to come
default     gated     Gated        held by scheduling gate example.com/hold
default     queued    Queued       Kueue has not admitted the pod
default     full      NoCapacity   a [2J b c
`, table.String())
}

func TestEmptyListsAreNotNull(t *testing.T) {
	report, err := build(nil, nil)
	check.NoError(t, err)
	data, err := json.Marshal(report)
	check.NoError(t, err)
	check.Equal(t, "JSON", `{"slices":[],"waiting":[]}`, string(data))
}
