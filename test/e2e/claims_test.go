package e2e

import (
	"slices"
	"testing"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

func deviceClass(name, selector string) *resourceapi.DeviceClass {
	return &resourceapi.DeviceClass{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       resourceapi.DeviceClassSpec{Selectors: []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{Expression: selector}}}},
	}
}

func template(name, devices string) *resourceapi.ResourceClaimTemplate {
	claim := pods.Claim(name, devices)
	return &resourceapi.ResourceClaimTemplate{ObjectMeta: claim.ObjectMeta, Spec: resourceapi.ResourceClaimTemplateSpec{Spec: claim.Spec}}
}

func TestClaimsThatUsersWrite(t *testing.T) {
	c := start(t, devcluster.Options{Nodes: []string{"A100-40GB:2"}})
	c.create(deviceClass("two-units", `device.driver == "gpu.migslice.dev" && device.attributes["gpu.migslice.dev"].size == 2`))
	c.cleanUp("deviceclass", "two-units")
	c.cleanUp("resourceclaimtemplates", "--all")
	const small = "{deviceClassName: 1g.5gb.migslice.dev}"

	c.run("at least 15 GiB gets the smallest profile that has it", func(c cluster) {
		c.apply("selector.yaml")
		c.await(states{"selector": "Running"})
		check.Equal(c.t, "layout", layout{"node-0/0 3g.20gb@4": "selector"}, c.layout())
		c.clear()
	})

	// Each of these runs beside a 4g and a 2g, which leave one slot on the first GPU.
	for name, tc := range map[string]struct {
		devices string
		want    []string
	}{
		"count":   {"requests: [{name: a, exactly: {deviceClassName: mig.migslice.dev, count: 2}}]", []string{"node-0/0 1g.5gb@6", "node-0/1 1g.5gb@6"}},
		"derived": {"requests: [{name: a, exactly: {deviceClassName: two-units}}]", []string{"node-0/0 1g.10gb@6"}},
		"first-available": {
			"requests: [{name: a, firstAvailable: [{name: both, deviceClassName: 7g.40gb.migslice.dev, count: 2}, {name: half, deviceClassName: 3g.20gb.migslice.dev}]}]",
			[]string{"node-0/1 3g.20gb@4"},
		},
		"same-gpu": {
			"{requests: [{name: a, exactly: " + small + "}, {name: b, exactly: " + small + "}], constraints: [{matchAttribute: gpu.nvidia.com/parentUUID}]}",
			[]string{"node-0/1 1g.5gb@6", "node-0/1 1g.5gb@4"},
		},
	} {
		c.run(name, func(c cluster) {
			c.create(pods.New("filler", pods.Slices("4g.20gb", 1), pods.Slices("2g.10gb", 1)))
			c.await(states{"filler": "Running"})
			c.create(template(name, tc.devices), pods.New("p", pods.UsingTemplate(name)))
			c.await(states{"p": "Running"})
			want := layout{"node-0/0 4g.20gb@0": "filler", "node-0/0 2g.10gb@4": "filler"}
			for _, place := range tc.want {
				want[place] = "p"
			}
			check.Equal(c.t, "layout", want, c.layout())
			c.clear()
		})
	}

	c.run("counters, from Kubernetes 1.36", func(c cluster) {
		info, err := c.Clientset.Discovery().ServerVersion()
		check.NoError(c.t, err)
		recent := version.MustParseGeneric(info.GitVersion).AtLeast(version.MajorMinor(1, 36))
		var published resourceapi.ResourceSliceList
		check.NoError(c.t, c.Client.List(c.ctx, &published))
		check.Equal(c.t, "presence of counters", recent, slices.ContainsFunc(published.Items, func(slice resourceapi.ResourceSlice) bool { return len(slice.Spec.SharedCounters) == 2 }))
		check.Equal(c.t, "use of counters", recent, len(publishedDevice(c, "gpu-1-3g20gb-4-7").ConsumesCounters) == 1)
	})

	c.run("slices on different GPUs", func(c cluster) {
		distinct := template("distinct", "{requests: [{name: a, exactly: "+small+"}, {name: b, exactly: "+small+"}], constraints: [{distinctAttribute: gpu.nvidia.com/parentUUID}]}")
		c.create(distinct, pods.New("p", pods.UsingTemplate("distinct")))
		c.await(states{"p": "Running"})
		check.Equal(c.t, "layout", layout{"node-0/0 1g.5gb@6": "p", "node-0/1 1g.5gb@6": "p"}, c.layout())
		c.clear()
	})

	c.run("a shared slice stays until its last pod ends", func(c cluster) {
		c.apply("shared-claim.yaml")
		c.await(states{"sharer-1": "Running", "sharer-2": "Running"})
		shown := c.statusJSON().Slices
		check.Equal(c.t, "pods of the slice", []string{"sharer-1", "sharer-2"}, slices.Sorted(slices.Values(append(shown[0].SharedWith, shown[0].Pod))))
		before := c.hardware()
		check.Equal(c.t, "number of slices", 1, len(before))
		c.deletePods("sharer-1")
		c.create(pods.New("both-gpus", pods.Slices("7g.40gb", 2)))
		eventually(c, "the pods", states{"sharer-2": "Running", "both-gpus": api.ReasonNoCapacity}, c.states)
		check.Equal(c.t, "slices", before, c.hardware())
		c.deletePods("sharer-2")
		c.await(states{"both-gpus": "Running"})
		c.kubectl("delete", "resourceclaim", "shared")
		c.clear()
	})

	c.run("a template or claim that comes after its pod", func(c cluster) {
		c.create(pods.New("early", pods.UsingTemplate("late")), pods.New("gated", pods.Using("late"), pods.Gate(api.Gate)))
		c.await(states{"gated": api.ReasonClaimMissing})
		c.create(template("late", "requests: [{name: a, exactly: "+small+"}]"), pods.Claim("late", "requests: [{name: a, exactly: "+small+"}]"))
		c.await(states{"early": "Running", "gated": "Running"})
		check.Equal(c.t, "number of slices", 2, len(c.layout()))
		c.kubectl("delete", "resourceclaim", "late", "--wait=false")
		c.clear()
	})

	c.run("what we cannot serve is refused, with the field", func(c cluster) {
		mixed := "requests: [{name: a, exactly: " + small + "}, {name: b, exactly: {deviceClassName: nic.example.com}}]"
		check.Error(c.t, c.Client.Create(c.ctx, pods.Claim("mixed", mixed)), "spec.devices.requests[1].exactly.deviceClassName")
		check.Error(c.t, c.Client.Create(c.ctx, template("mixed", mixed)), "spec.spec.devices.requests[1].exactly.deviceClassName")
		check.NoError(c.t, c.Client.Create(c.ctx, pods.Claim("theirs", "requests: [{name: a, exactly: {deviceClassName: nic.example.com, allocationMode: All}}]"), client.DryRunAll))

		c.create(template("typo", `requests: [{name: a, exactly: {deviceClassName: mig.migslice.dev, selectors: [{cel: {expression: 'device.attributes["gpu.nvidia.com"].profil == "x"'}}]}}]`))
		c.create(pods.New("typo", pods.UsingTemplate("typo")))
		c.await(states{"typo": api.ReasonClaimRefused})
		check.Contains(c.t, api.Condition(c.pod("typo"), api.AllocatedCondition).Message, "no such key: profil")
	})
}
