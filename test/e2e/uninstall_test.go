//go:build installed

package e2e

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/pods"
)

// leftovers names the objects of any kind that have to do with migslice.
func (c cluster) leftovers() []string {
	c.t.Helper()
	kinds := slices.DeleteFunc(strings.Fields(c.kubectl("api-resources", "--verbs=list", "-o", "name")), func(kind string) bool {
		return strings.HasPrefix(kind, "events") || kind == "componentstatuses" || kind == "endpoints"
	})
	rows := c.kubectl("get", strings.Join(kinds, ","), "-A", "--no-headers", "-o", "custom-columns=KIND:.kind,NAME:.metadata.name")
	return slices.DeleteFunc(strings.Split(rows, "\n"), func(row string) bool {
		// The namespace is the user's, and so is the inspector.
		return !strings.Contains(row, "migslice") || strings.HasSuffix(row, " "+namespace) || strings.HasSuffix(row, " migslice-inspector")
	})
}

func TestUninstall(t *testing.T) {
	c := start(t, oneGPU)
	values, manifests := c.render()
	uninstallInUse := func(c cluster, removeChart func()) {
		c.create(pods.New("running", oneSlot, func(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = new(int64(0)) }))
		c.await(states{"running": "Running"})
		c.create(pods.New("waiting", pods.Slices("7g.40gb", 1)), pods.New("queued", oneSlot, pods.Label("kueue.x-k8s.io/queue-name", "absent")), pods.New("bystander"))
		inUse := states{"running": "Running", "waiting": api.ReasonNoCapacity, "queued": "SchedulingGated", "bystander": "Running"}
		c.await(inUse)

		check.Contains(c.t, c.refused("migslice", "uninstall"), "pod default/queued, pod default/running, pod default/waiting", "--delete-pods")
		check.Equal(c.t, "pods", inUse, c.states())
		c.kubectl("migslice", "uninstall", "--delete-pods")
		removeChart()
		eventually(c, "the removal of all objects", nil, c.leftovers)
		check.Equal(c.t, "slices", nil, c.hardware())
		check.Equal(c.t, "the node's report", api.NodeReport{}, c.report(c.node))
		check.Equal(c.t, "pods", states{"bystander": "Running"}, c.states())
		c.clear()
	}

	c.run("with Helm", func(c cluster) {
		uninstallInUse(c, func() { c.helm("uninstall", "migslice") })
	})

	c.run("from rendered manifests, which keep the certificate when applied again", func(c cluster) {
		c.kubectl("apply", "-f", manifests)
		c.awaitRollout()
		c.awaitOffer()
		secret, bundles := c.certificateSecret(), c.caBundles()
		c.kubectl("apply", "-f", manifests)
		c.kubectl("apply", "--server-side", "--force-conflicts", "-f", manifests)
		check.Equal(c.t, "certificate", secret.Data, c.certificateSecret().Data)
		check.Equal(c.t, "CA bundles", bundles, c.caBundles())
		uninstallInUse(c, func() { c.kubectl("delete", "--ignore-not-found", "-f", manifests) })
	})

	c.helm("install", "migslice", chart, "--values", values)
	c.awaitRollout()
}
