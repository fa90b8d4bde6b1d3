//go:build !installed

package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

// running counts the running pods of each node.
func (c cluster) running() map[string]int {
	c.t.Helper()
	var all corev1.PodList
	check.NoError(c.t, c.Client.List(c.ctx, &all, client.MatchingFields{"status.phase": "Running"}))
	counts := map[string]int{}
	for _, pod := range all.Items {
		counts[pod.Spec.NodeName]++
	}
	return counts
}

// noVeto checks that the scheduler has agreed with every choice so far.
func (c cluster) noVeto() {
	c.t.Helper()
	check.Equal(c.t, "refusals by the scheduler", "", c.kubectl("get", "events", "--field-selector=reason=FailedScheduling", "-o", "jsonpath={.items[*].message}"))
}

func TestSchedulersRules(t *testing.T) {
	c := start(t, devcluster.Options{Nodes: []string{"A100-40GB", "A100-40GB", "A100-40GB"}})
	oneSlot, web := pods.Slices("1g.5gb", 1), pods.Label("app", "web")
	const byHost = "topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}"
	replicas := func(c cluster, count int, options ...pods.Option) {
		for i := range count {
			c.create(pods.New(fmt.Sprint("web-", i), append(options, oneSlot, web)...))
		}
	}
	even := func(count int) map[string]int {
		return map[string]int{"node-0": count, "node-1": count, "node-2": count}
	}

	for name, spec := range map[string]string{
		"hard spread":             "topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, " + byHost + "}]",
		"soft spread":             "topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, " + byHost + "}]",
		"preferred anti-affinity": "affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {" + byHost + "}}]}}",
	} {
		c.run(name, func(c cluster) {
			replicas(c, 12, pods.Spec(spec))
			eventually(c, "the spread", even(4), c.running)
			c.noVeto()
			c.clear()
		})
	}

	for name, tc := range map[string]struct{ spec, reason, message string }{
		"required anti-affinity": {
			"affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{" + byHost + "}]}}", api.ReasonNodeConstraints, "pod anti-affinity",
		},
		"host ports": {"containers: [{name: main, image: none, ports: [{containerPort: 80, hostPort: 8080}]}]", api.ReasonNoCapacity, "host ports"},
	} {
		c.run(name, func(c cluster) {
			replicas(c, 4, pods.Spec(tc.spec))
			eventually(c, "the spread", even(1), c.running)
			c.waitsFor("web-3", tc.reason, tc.message)
			c.deletePods("web-1")
			c.runsOn("web-3", "node-1")
			c.clear()
		})
	}

	c.run("the vLLM example", func(c cluster) {
		c.apply("vllm.yaml")
		eventually(c, "the spread", map[string]int{"node-0": 1, "node-1": 1}, c.running)
		c.kubectl("delete", "-f", "examples/vllm.yaml", "--cascade=foreground")
		c.clear()
	})

	c.run("pod affinity and preferred node affinity", func(c cluster) {
		c.create(pods.New("follower", oneSlot, pods.Spec("affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{"+byHost+"}]}}")))
		c.waitsFor("follower", api.ReasonNodeConstraints, "pod affinity")
		c.create(pods.New("leader", oneSlot, web, pods.Spec(`affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [`+
			`{weight: 1, preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-2]}]}}]}}`)))
		c.runsOn("leader", "node-2")
		c.runsOn("follower", "node-2")
		c.clear()
	})

	c.run("a volume that is bound later", func(c cluster) {
		c.create(pods.New("stateful", oneSlot, pods.Spec("volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]")))
		c.waitsFor("stateful", api.ReasonNodeConstraints, "missing PersistentVolumeClaim data")
		c.kubectl("apply", "-f", "test/e2e/testdata/volume.yaml")
		c.runsOn("stateful", "node-1")
		c.clear()
	})

	c.run("a node that is not Ready gets nothing, whatever the pod tolerates", func(c cluster) {
		ready := func(status string) {
			c.kubectl("patch", "node", "node-0", "--subresource=status", "-p", `{"status":{"conditions":[{"type":"Ready","status":"`+status+`"}]}}`)
		}
		ready("False")
		c.create(pods.New("probe", pods.Slices("7g.40gb", 2), pods.On("node-0")))
		c.waitsFor("probe", api.ReasonNodeConstraints, "")
		c.create(pods.New("tolerant", oneSlot, pods.On("node-0"), pods.Spec("tolerations: [{operator: Exists}]")))
		c.waitsFor("tolerant", api.ReasonNodeConstraints, "node not Ready")
		ready("True")
		c.runsOn("tolerant", "node-0")
		c.clear()
	})

	c.run("a pod whose node vanishes before binding is placed again", func(c cluster) {
		restart := c.Kill("kube-scheduler")
		c.create(pods.New("orphan", oneSlot))
		c.await(states{"orphan": "Pending"})
		gone := c.pod("orphan").Status.NominatedNodeName
		c.kubectl("delete", "node", gone)
		eventually(c, "the new placement", true, func() bool {
			allocated := api.Condition(c.pod("orphan"), api.AllocatedCondition)
			return allocated.Status == corev1.ConditionTrue && !strings.HasPrefix(allocated.Message, gone)
		})
		check.NoError(c.t, restart())
		c.await(states{"orphan": "Running"})
	})
}
