//go:build !installed

package e2e

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

func TestBurst(t *testing.T) {
	c := start(t, devcluster.Options{Nodes: []string{"A100-40GB:8"}})
	full := func(c cluster) {
		c.t.Helper()
		eventually(c, "a full node", map[string]int{"Running": 56, api.ReasonNoCapacity: 44}, c.tally)
		check.Equal(c.t, "number of slices", 56, len(c.layout()))
		check.Equal(c.t, "number of allocated devices", 56, allocatedWithoutOverlap(c))
	}

	c.run("undisturbed", func(c cluster) {
		c.apply("burst.yaml")
		full(c)
		c.kubectl("delete", "-f", "examples/burst.yaml")
		c.clear()
	})

	c.run("with the allocator killed midway", func(c cluster) {
		// The pods queue up behind a cordon, so that the kill finds dozens of
		// decisions half written. Lest the allocator finish first, a policy keeps
		// it from ungating most of the pods.
		c.kubectl("apply", "-f", "test/e2e/testdata/hold-gates.yaml")
		c.kubectl("cordon", "node-0")
		c.apply("burst.yaml")
		eventually(c, "the queue", map[string]int{api.ReasonNodeConstraints: 100}, c.tally)
		events, err := c.Clientset.ResourceV1().ResourceClaims(metav1.NamespaceDefault).Watch(c.ctx, metav1.ListOptions{ResourceVersion: "0"})
		check.NoError(c.t, err)
		defer events.Stop()
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-0"}}
		check.NoError(c.t, c.Client.Patch(c.ctx, node, mergePatch(`{"spec":{"unschedulable":false}}`)))
		firstRevisions(c, events, 5, func(claim *resourceapi.ResourceClaim) (string, bool) {
			return claim.Name, claim.Status.Allocation != nil
		})
		restart := c.Kill("allocator")
		c.t.Logf("Killed with %d claims created and %d allocated", len(c.claims()), allocatedWithoutOverlap(c))
		if tally := c.tally(); tally["Running"]+tally["Pending"] == 56 {
			c.t.Fatal("The allocator had finished before it was killed")
		}
		c.kubectl("delete", "-f", "test/e2e/testdata/hold-gates.yaml")
		check.NoError(c.t, restart())
		full(c)
	})

	c.run("a restarted plugin keeps its slices and can destroy them", func(c cluster) {
		before := c.hardware()
		check.NoError(c.t, c.Kill("node-0")())
		c.create(pods.New("next", pods.Slices("7g.40gb", 8)))
		check.Equal(c.t, "slices", before, c.hardware())
		c.kubectl("delete", "-f", "examples/burst.yaml")
		eventually(c, "the successor", states{"next": "Running"}, c.states)
		check.Equal(c.t, "number of slices", 8, len(c.layout()))
	})

	c.run("claims come early in a backlog, and go without kube-controller-manager", func(c cluster) {
		for i := range 100 {
			c.create(pods.New(fmt.Sprint("waiter-", i), pods.Slices("1g.5gb", 1), pods.Label("app", "backlog")))
		}
		c.create(pods.New("late", pods.Slices("1g.5gb", 1)))
		eventually(c, "the claim of the 101st waiter", true, func() bool {
			return slices.ContainsFunc(c.claims(), func(claim resourceapi.ResourceClaim) bool {
				return claim.OwnerReferences[0].Name == "late" && claim.Status.Allocation == nil
			})
		})
		c.kubectl("delete", "--raw", "/api/v1/namespaces/default/pods?labelSelector=app%3Dbacklog")
		eventually(c, "the claims of the two that stay", 2, func() int { return len(c.claims()) })
		c.Kill("kube-controller-manager")
		c.deletePods("next")
		c.await(states{"late": "Running"})
		c.clear()
	})
}

// allocatedWithoutOverlap counts the allocated devices. It looks at the claims,
// because the plugin would keep an overlap from reaching the GPU.
func allocatedWithoutOverlap(c cluster) (count int) {
	c.t.Helper()
	used := map[int]geometry.Mask{}
	for _, claim := range c.claims() {
		devices, err := api.AllocatedDevices(&claim)
		check.NoError(c.t, err)
		for _, device := range devices {
			if used[device.GPU]&device.Mask() != 0 {
				c.t.Errorf("%s of claim %s overlaps another slice", api.DeviceName(device.Slice), claim.Name)
			}
			used[device.GPU] |= device.Mask()
			count++
		}
	}
	return count
}
