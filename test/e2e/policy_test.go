//go:build !installed

package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

func TestOneWriter(t *testing.T) {
	c := start(t, devcluster.Options{Nodes: []string{"A100-40GB", "A30-24GB"}})
	c.create(pods.New("owner", pods.Slices("1g.5gb", 1)))
	c.await(states{"owner": "Running"})
	held := c.claims()[0].Name
	c.kubectl("create", "rolebinding", "editor", "--clusterrole=edit", "--user=editor")
	c.kubectl("create", "clusterrole", "other-driver", "--verb=*", "--resource=resourceclaims,resourceclaims/status")
	c.kubectl("patch", "clusterrole", "other-driver", "--type=json",
		"-p", `[{"op":"add","path":"/rules/0/resources/-","value":"resourceclaims/binding"}]`)
	c.kubectl("create", "clusterrolebinding", "other-driver", "--clusterrole=other-driver", "--user=other-driver")

	c.run("nobody else allocates our devices, not even an administrator", func(c cluster) {
		claim := &resourceapi.ResourceClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "by-hand"},
			Spec:       api.Request{Profile: "1g.5gb", Count: 1}.ClaimSpec(),
		}
		c.create(claim)
		allocate := func(driver string) []string {
			return []string{"patch", "resourceclaim", "by-hand", "--subresource=status", "--type=merge", "-p",
				`{"status":{"allocation":{"devices":{"results":[{"request":"slices","driver":"` + driver + `","pool":"node-0","device":"gpu-0-1g5gb-0-0"}]}}}}`}
		}
		check.Contains(c.t, c.refused(allocate(api.DriverName)...), "only the migslice allocator may allocate")
		c.kubectl(allocate("other.example.com")...)
		check.NoError(c.t, c.Client.Delete(c.ctx, claim))
	})

	c.run("a held claim cannot be loosened", func(c cluster) {
		for _, attempt := range []struct{ user, subresource, patch, message string }{
			{"editor", "", `{"metadata":{"finalizers":null}}`, "keeps its finalizer and its owner"},
			{"editor", "", `{"metadata":{"ownerReferences":null}}`, "keeps its finalizer and its owner"},
			{"editor", "", `{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Pod","name":"x","uid":"x","controller":true}]}}`, "keeps its finalizer and its owner"},
			{"other-driver", "status", `{"status":{"allocation":null,"reservedFor":null,"devices":null}}`, "only the control plane"},
			{"other-driver", "status", `{"status":{"reservedFor":null}}`, "only the control plane"},
		} {
			check.Contains(c.t, c.refused("patch", "resourceclaim", held, "--as", attempt.user, "--subresource="+attempt.subresource, "--type=merge", "-p", attempt.patch),
				attempt.message)
		}
		c.kubectl("label", "resourceclaim", held, "harmless=true", "--as", "editor")
	})

	c.run("the scheduler cannot lend a claim to another pod", func(c cluster) {
		// A claim from a template has a name that the webhook leaves alone.
		c.create(pods.New("templated", pods.Slices("1g.5gb", 1), pods.Label("kueue.x-k8s.io/managed", "true")))
		c.await(states{"templated": "Running"})
		// With its gate on, the allocator refuses the borrower; with it off, the policy does too.
		borrowed := *c.pod("templated").Status.ResourceClaimStatuses[0].ResourceClaimName
		c.create(pods.New("borrower", pods.Using(borrowed)))
		c.waitsFor("borrower", api.ReasonClaimRefused, "it was made for another pod")
		c.kubectl("patch", "pod", "borrower", "--as", "editor", "--type=merge", "-p", `{"spec":{"schedulingGates":null}}`)
		eventually(c, "the scheduler's failure", true, func() bool {
			return strings.Contains(api.Condition(c.pod("borrower"), corev1.PodScheduled).Message, "can be reserved only for that pod")
		})
		c.create(pods.New("bound-borrower", pods.Using(borrowed), pods.Spec("nodeName: node-0")))
		eventually(c, "the kubelet's refusal", true, func() bool { return strings.Contains(c.pod("bound-borrower").Status.Message, "not allowed to use") })
		check.Equal(c.t, "layout", layout{"node-0/0 1g.5gb@6": "owner", "node-0/0 1g.5gb@4": "templated"}, c.layout())
	})

	c.run("a template with our name says what it is charged for", func(c cluster) {
		template := api.Request{Profile: "1g.5gb", Count: 1}.Template("default")
		template.Name = api.Request{Profile: "7g.40gb", Count: 1}.TemplateName()
		check.Error(c.t, c.Client.Create(c.ctx, template), "must ask for that many slices of that profile")
	})

	c.run("a plugin writes only for its own node", func(c cluster) {
		var published resourceapi.ResourceSliceList
		check.NoError(c.t, c.Client.List(c.ctx, &published, client.MatchingFields{"spec.nodeName": "node-0"}))
		slice := published.Items[0]
		pluginOf := func(node string) client.Client {
			config := rest.AnonymousClientConfig(c.Config)
			config.BearerToken = strings.TrimSpace(c.kubectl("create", "token", api.PluginName, "-n", devcluster.Namespace,
				"--bound-object-kind=Node", "--bound-object-name="+node))
			plugin, err := client.New(config, client.Options{DryRun: new(true)})
			check.NoError(c.t, err)
			return plugin
		}
		claim, retract := c.claims()[0], mergePatch(`{"status":{"devices":null}}`)
		check.NoError(c.t, pluginOf("node-0").Delete(c.ctx, &slice))
		check.NoError(c.t, pluginOf("node-0").Status().Patch(c.ctx, claim.DeepCopy(), retract))
		check.Error(c.t, pluginOf("node-1").Delete(c.ctx, &slice), "of its own driver and node")
		// From 1.36 the API server's own check comes first.
		err := pluginOf("node-1").Status().Patch(c.ctx, &claim, retract)
		if err == nil || !strings.Contains(err.Error(), "resourceclaims/driver") {
			check.Error(c.t, err, "only the status of its own node's devices")
		}
	})

	c.run("the classes are kept right", func(c cluster) {
		selectors := func() []resourceapi.DeviceSelector {
			var class resourceapi.DeviceClass
			check.NoError(c.t, client.IgnoreNotFound(c.Client.Get(c.ctx, client.ObjectKey{Name: "1g.5gb.me.migslice.dev"}, &class)))
			return class.Spec.Selectors
		}
		want := []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{
			Expression: `device.driver == "gpu.migslice.dev" && device.attributes["gpu.nvidia.com"].profile == "1g.5gb+me"`,
		}}}
		eventually(c, "the class", want, selectors)
		c.kubectl("patch", "deviceclass", "1g.5gb.me.migslice.dev", "--type=merge", "-p", `{"spec":{"selectors":null}}`)
		eventually(c, "the class's repair", want, selectors)
		c.kubectl("delete", "deviceclass", "1g.5gb.me.migslice.dev", "--wait=false")
		eventually(c, "the class's return", want, selectors)
	})
}
