//go:build !installed

package e2e

import (
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

// quota creates a ResourceQuota for one step of a test, and waits until it is in force.
func (c cluster) quota(hard string) {
	c.t.Helper()
	c.kubectl("create", "quota", "limit", "--hard="+hard)
	c.cleanUp("quota", "limit")
	c.kubectl("wait", "quota/limit", "--for=jsonpath={.status.used}")
}

func TestQuotas(t *testing.T) {
	c := start(t, devcluster.Options{Nodes: []string{"A100-40GB:2"}, Kueue: true})
	oneSlot, unconverted := pods.Slices("1g.5gb", 1), pods.Label(api.ConvertLabel, "false")

	c.run("converted and unconverted pods count together", func(c cluster) {
		c.quota("requests.nvidia.com/mig-1g.5gb=2")
		c.create(pods.New("static", oneSlot, unconverted), pods.New("first", oneSlot), pods.New("second", oneSlot), pods.New("other-profile", pods.Slices("2g.10gb", 1)))
		c.await(states{"first": "Running", "other-profile": "Running"})
		c.waitsFor("second", api.ReasonOverQuota, "ResourceQuota limit allows 2 of requests.nvidia.com/mig-1g.5gb")
		check.Error(c.t, c.Client.Create(c.ctx, pods.New("static-2", oneSlot, unconverted)), "exceeded quota")

		// Neither dropping the gate nor naming the slices in a claim gets around it.
		check.NoError(c.t, c.Client.Patch(c.ctx, c.pod("second"), mergePatch(`{"spec":{"schedulingGates":null}}`)))
		c.create(pods.Claim("own", "requests: [{name: a, exactly: {deviceClassName: 1g.5gb.migslice.dev}}]"), pods.New("third", pods.Using("own")))
		c.await(states{"second": api.ReasonOverQuota, "third": api.ReasonOverQuota})
		c.deletePods("static")
		c.await(states{"second": "Running", "third": api.ReasonOverQuota})
		check.NoError(c.t, c.Client.Delete(c.ctx, pods.Claim("own", "{}")))
		c.clear()
	})

	c.run("GPU memory counts across profiles", func(c cluster) {
		c.quota("requests.migslice.dev/gpu-memory=25Gi")
		c.create(pods.New("large", pods.Slices("3g.20gb", 1)), pods.New("medium", pods.Slices("2g.10gb", 1)), pods.New("small", oneSlot))
		c.apply("selector.yaml")
		c.await(states{"large": "Running", "small": "Running", "selector": api.ReasonOverQuota})
		c.waitsFor("medium", api.ReasonOverQuota, "allows 25Gi of requests.migslice.dev/gpu-memory, which leaves no room for 10Gi more")
		c.kubectl("patch", "quota", "limit", "-p", `{"spec":{"hard":{"requests.migslice.dev/gpu-memory":"55Gi"}}}`)
		c.await(states{"medium": "Running", "selector": "Running"})
		c.clear()
	})

	c.apply("kueue/queues.yaml")

	c.run("queued pods that use up a DeviceClass quota are named as the cause", func(c cluster) {
		c.quota("1g.5gb.migslice.dev.deviceclass.resource.k8s.io/devices=1")
		c.create(pods.New("queued", oneSlot, queue("absent")))
		eventually(c, "the queued pod's claim", 1, func() int { return len(c.claims()) })
		c.create(pods.New("admitted", oneSlot, queue("mig")))
		c.waitsFor("admitted", api.ReasonOverQuota, "pods that Kueue has not admitted count against it too")
		c.deletePods("queued")
		c.await(states{"admitted": "Running"})
		c.clear()
	})

	c.run("a pod that sheds Kueue's gates gets nothing", func(c cluster) {
		began := time.Now()
		pod := pods.New("jumper", pods.Slices("1g.5gb", 4), queue("mig"))
		c.create(pod)
		check.NoError(c.t, client.IgnoreNotFound(c.Client.Patch(c.ctx, pod, mergePatch(`{"spec":{"schedulingGates":null}}`))))
		c.await(states{"jumper": ""})
		c.awaitNothingLeft()
		created, _ := sliceHistory(c, began)
		check.Equal(c.t, "number of slices made", 0, created)
	})
}
