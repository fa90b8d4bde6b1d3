package allocator

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/pods"
)

func TestEarlyClaims(t *testing.T) {
	r := startedRig(t)
	early := func(name types.UID) int { return len(r.earlyClaims(r.pods[name])) }
	for i := range backlog {
		r.add(fmt.Sprint("waiter-", i), claim(small, 1))
	}
	check.Equal(t, "claims in a short queue", 0, early("waiter-0"))

	late := r.add("late", claim(small, 1), claim(whole, 1))
	check.Equal(t, "claims in a backlog", 2, early("late"))
	check.Equal(t, "delay", earlyClaimDelay, r.timers["late"])
	r.add("queued", claim(small, 1), pods.Gate("kueue.x-k8s.io/admission"))
	check.Equal(t, "claims before admission", 0, early("queued"))

	for _, name := range []corev1.ResourceName{claimCountQuota, "1g.5gb.migslice.dev" + classQuotaSuffix} {
		counting := &corev1.ResourceQuota{
			ObjectMeta: metav1.ObjectMeta{Namespace: late.Namespace, Name: "claims"},
			Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{name: resource.MustParse("5")}},
		}
		r.setQuota(counting)
		check.Equal(t, "claims under "+string(name), 0, early("late"))
		r.removeQuota(counting)
	}

	r.edit("waiter-0", succeeded)
	check.Equal(t, "claims once the backlog is gone", 0, early("late"))
}

func TestSpentClaims(t *testing.T) {
	for name, tc := range map[string]struct {
		labels map[string]string
		owner  types.UID
		spent  bool
	}{
		"made for a limit":      {api.ManagedLabels(), "p", true},
		"written by a user":     {nil, "p", false},
		"of a pod not yet seen": {api.ManagedLabels(), "unseen", false},
	} {
		t.Run(name, func(t *testing.T) {
			r := startedRig(t, a100)
			object := r.allocated(r.add("p", claim(whole, 1), boundTo("node-0")), "gpu-0-7g40gb-0-7")
			object.Labels, object.OwnerReferences[0].UID = tc.labels, tc.owner
			r.setClaim(object)
			check.Equal(t, "spent while the pod runs", false, r.spentClaim(object.UID) != nil)

			r.edit("p", succeeded)
			check.Equal(t, "spent after its end", tc.spent, r.spentClaim(object.UID) != nil)
			check.Equal(t, "a visit is planned", tc.spent, r.timers[object.UID] == releasePatience)

			namesake := object.DeepCopy()
			namesake.UID = "namesake"
			r.setClaim(namesake)
			check.Equal(t, "a namesake is taken for it", false, r.spentClaim(object.UID) != nil)
		})
	}
}
