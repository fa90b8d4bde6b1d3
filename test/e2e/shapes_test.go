//go:build !installed

package e2e

import (
	"context"
	"encoding/pem"
	"maps"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"gomodules.xyz/jsonpatch/v2"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

// places returns where the slices are, whoever has them.
func (c cluster) places() []string {
	c.t.Helper()
	return slices.Sorted(maps.Keys(c.layout()))
}

func TestPodShapes(t *testing.T) {
	c := start(t, devcluster.Options{Nodes: []string{"A100-40GB", "A100-40GB"}})
	oneSlot, whole := pods.Slices("1g.5gb", 1), pods.Slices("7g.40gb", 1)

	c.run("init containers reuse slices, and sidecars do not", func(c cluster) {
		c.create(pods.New("reuses", whole, pods.Init("init", whole)), pods.New("keeps", oneSlot, pods.Sidecar("side", oneSlot)))
		c.await(states{"reuses": "Running", "keeps": "Running"})
		check.Equal(c.t, "layout", layout{"node-0/0 7g.40gb@0": "reuses", "node-1/0 1g.5gb@6": "keeps", "node-1/0 1g.5gb@4": "keeps"}, c.layout())
		c.clear()
	})

	c.run("a pod's slices are on one node, or it holds none", func(c cluster) {
		c.create(pods.New("split", whole, pods.Container("second"), oneSlot))
		c.await(states{"split": api.ReasonNoCapacity})
		check.Equal(c.t, "number of claims", 0, len(c.claims()))
		c.clear()
	})

	c.run("a container that a later webhook injects", func(c cluster) {
		injected := pods.New("", pods.Container("injected"), pods.Slices("2g.10gb", 1)).Spec.Containers[1]
		c.laterWebhook(jsonpatch.NewOperation("add", "/spec/containers/0", injected))
		pod := pods.New("host", oneSlot, pods.Label("inject", "true"))
		eventually(c, "the injection", 2, func() int {
			probe := pod.DeepCopy()
			check.NoError(c.t, c.Client.Create(c.ctx, probe, client.DryRunAll))
			return len(probe.Spec.Containers)
		})
		c.create(pod)
		c.await(states{"host": "Running"})
		check.Equal(c.t, "places", []string{"node-0/0 1g.5gb@6", "node-0/0 2g.10gb@4"}, c.places())
		check.Equal(c.t, "claims of the containers", [][]corev1.ResourceClaim{{{Name: "migslice-1"}}, {{Name: "migslice-0"}}},
			[][]corev1.ResourceClaim{pod.Spec.Containers[0].Resources.Claims, pod.Spec.Containers[1].Resources.Claims})
		c.clear()
	})

	c.run("long names, other gates, whole GPUs and admission's tolerations", func(c cluster) {
		c.kubectl("patch", "node", "node-1", "--subresource=status", "--type=merge", "-p", `{"status":{"capacity":{"nvidia.com/gpu":"1"},"allocatable":{"nvidia.com/gpu":"1"}}}`)
		c.kubectl("taint", "node", "node-1", "nvidia.com/mig-1g.5gb=:NoSchedule")
		name := strings.Repeat("long.", 50) + "pod"
		c.create(pods.New(name, oneSlot, pods.Limit("nvidia.com/gpu", "1"), pods.Gate("example.com/hold")))
		check.Equal(c.t, "reason", "Gated", c.statusJSON().Waiting[0].Reason)
		c.kubectl("patch", "pod", name, "-p", `{"spec":{"schedulingGates":[{"$patch":"delete","name":"example.com/hold"}]}}`)
		c.runsOn(name, "node-1")
		c.kubectl("taint", "node", "node-1", "nvidia.com/mig-1g.5gb-")
		c.clear()
	})

	c.run("spec.nodeName passes a cordon, and can be applied again", func(c cluster) {
		c.create(pods.New("blocker", oneSlot, pods.On("node-1")))
		c.await(states{"blocker": "Running"})
		c.kubectl("cordon", "node-1")
		c.kubectl("apply", "-f", "test/e2e/testdata/pinned.yaml")
		c.await(states{"pinned": api.ReasonNoCapacity})
		c.kubectl("apply", "-f", "test/e2e/testdata/pinned.yaml")
		c.deletePods("blocker")
		c.runsOn("pinned", "node-1")
		c.kubectl("apply", "-f", "test/e2e/testdata/pinned.yaml")
		c.kubectl("uncordon", "node-1")
		c.clear()
	})

	c.run("DaemonSets, and a StatefulSet's pod under its old name", func(c cluster) {
		c.kubectl("apply", "-f", "test/e2e/testdata/controllers.yaml")
		eventually(c, "the pods", map[string]int{"Running": 3}, c.tally)
		first := c.pod("stateful-0")
		c.kubectl("delete", "pod", "stateful-0", "--wait=false")
		eventually(c, "the successor", true, func() bool {
			var pod corev1.Pod
			return c.Client.Get(c.ctx, client.ObjectKeyFromObject(first), &pod) == nil && pod.UID != first.UID && pod.Status.Phase == corev1.PodRunning
		})
		check.Equal(c.t, "number of slices", 3, len(c.layout()))
		c.kubectl("delete", "-f", "test/e2e/testdata/controllers.yaml", "--cascade=foreground")
		c.clear()
	})

	c.run("the pods of KServe and JupyterHub", func(c cluster) {
		c.kubectl("apply", "-f", "test/e2e/testdata/platforms.yaml")
		eventually(c, "the pods", map[string]int{"Running": 2}, c.tally)
		check.Equal(c.t, "places", []string{"node-0/0 1g.5gb@6", "node-0/0 2g.10gb@4"}, c.places())
		c.clear()
	})

	c.run("a restored backup", func(c cluster) {
		c.create(pods.New("saved", whole, pods.On("node-0")))
		c.await(states{"saved": "Running"})
		saved := c.pod("saved")
		c.clear()
		saved.ResourceVersion = ""
		c.create(saved)
		c.await(states{"saved": "Running"})
		check.Equal(c.t, "layout", layout{"node-0/0 7g.40gb@0": "saved"}, c.layout())
		c.clear()
	})

	c.run("what Kubernetes would refuse", func(c cluster) {
		for quantity, message := range map[string]string{"0.5": "whole number", "-1": "whole number", "129": "at most 128 slices"} {
			check.Error(c.t, c.Client.Create(c.ctx, pods.New("bad", pods.Limit(api.ResourceName("1g.5gb"), quantity))), message)
		}
	})
}

// laterWebhook patches the pods labelled inject=true, after our webhook has run.
func (c cluster) laterWebhook(patch jsonpatch.Operation) {
	c.t.Helper()
	server := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		return admission.Patched("", patch)
	})})
	c.t.Cleanup(server.Close)
	c.create(&admissionregistrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "zz-injector"},
		Webhooks: []admissionregistrationv1.MutatingWebhook{{
			Name:                    "injector.example.com",
			AdmissionReviewVersions: []string{"v1"},
			SideEffects:             new(admissionregistrationv1.SideEffectClassNone),
			ObjectSelector:          &metav1.LabelSelector{MatchLabels: map[string]string{"inject": "true"}},
			ClientConfig: admissionregistrationv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []admissionregistrationv1.RuleWithOperations{{
				Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Create},
				Rule:       admissionregistrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}},
		}},
	})
}
