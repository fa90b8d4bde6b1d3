package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/status"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

func TestPods(t *testing.T) {
	c := start(t, devcluster.Options{Nodes: []string{"A100-40GB:8"}})

	c.run("the slice and the claim go when the pod ends", func(c cluster) {
		began := time.Now()
		c.apply("pod.yaml")
		c.await(states{"one-slice": "Succeeded"})
		c.awaitNothingLeft()
		created, _ := sliceHistory(c, began)
		check.Equal(c.t, "number of slices ever made", 1, created)
		c.clear()
	})

	c.run("the claim shows the slice, and both go when the pod is deleted", func(c cluster) {
		c.create(pods.New("p", pods.Slices("1g.5gb", 1)))
		c.await(states{"p": "Running"})
		instances, err := devcluster.Instances(c.machines())
		check.NoError(c.t, err)
		claim := c.claims()[0]
		var shown api.DeviceStatus
		check.NoError(c.t, json.Unmarshal(claim.Status.Devices[0].Data.Raw, &shown))
		want := api.DeviceStatus{
			Slice:         geometry.Slice{GPU: 0, Profile: "1g.5gb", Start: 6, Size: 1},
			ParentUUID:    *publishedDevice(c, claim.Status.Devices[0].Device).Attributes["gpu.nvidia.com/parentUUID"].StringValue,
			GPUInstanceID: instances[0].ID, ComputeInstanceID: instances[0].Compute[0].ID, UUID: instances[0].Compute[0].UUID,
		}
		check.Equal(c.t, "device status", want, shown)
		check.Equal(c.t, "status", status.Report{
			Slices: []status.Slice{{Node: c.node, DeviceStatus: want, Namespace: "default", Pod: "p", Claim: claim.Name}},
		}, c.statusJSON())
		check.Equal(c.t, "status of another namespace", status.Report{}, c.statusJSON("-n", "kube-system"))
		check.Contains(c.t, strings.Join(strings.Fields(c.kubectl("migslice", "status")), " "),
			"NODE GPU PROFILE SLOTS NAMESPACE POD "+c.node+" 0 1g.5gb 6 default p GPUs")
		c.clear()
	})

	c.run("several containers and profiles", func(c cluster) {
		c.apply("containers.yaml")
		c.await(states{"containers": "Running"})
		check.Equal(c.t, "layout", layout{
			"node-0/0 3g.20gb@4": "containers", "node-0/0 2g.10gb@0": "containers",
			"node-0/0 1g.5gb@2": "containers", "node-0/0 1g.5gb@3": "containers",
		}, c.layout())
		c.apply("containers.yaml")
		c.clear()
	})

	c.run("more slices than one claim can have", func(c cluster) {
		c.create(pods.New("all", pods.Slices("1g.5gb", 56)))
		c.await(states{"all": "Running"})
		check.Equal(c.t, "number of slices", 56, len(c.layout()))
		c.clear()
	})

	c.run("a copy of a rewritten pod gets a slice of its own", func(c cluster) {
		c.create(pods.New("original", pods.Slices("1g.5gb", 1)))
		c.await(states{"original": "Running"})
		c.create(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "copy"}, Spec: c.pod("original").Spec})
		c.await(states{"copy": "Running"})
		check.Equal(c.t, "layout", layout{"node-0/0 1g.5gb@6": "original", "node-0/0 1g.5gb@4": "copy"}, c.layout())
		c.clear()
	})

	c.run("a malformed profile is refused", func(c cluster) {
		check.Contains(c.t, c.refused("apply", "-f", "examples/malformed-profile.yaml"),
			`"1g5gb" is not a MIG profile`, "nvidia.com/mig-<compute>g.<memory>gb", "such as nvidia.com/mig-1g.5gb")
		check.Equal(c.t, "pods", nil, c.states())
	})

	c.run("a profile that no node offers waits", func(c cluster) {
		const message = "no node offers nvidia.com/mig-1g.18gb; on offer: 1g.5gb, 1g.5gb.me, 1g.10gb, 2g.10gb, 3g.20gb, 4g.20gb, 7g.40gb"
		check.Contains(c.t, c.apply("unoffered-profile.yaml"), "Warning: the pod will wait: "+message)
		c.await(states{"unoffered": api.ReasonProfileNotOffered})
		check.Equal(c.t, "status", status.Report{
			Waiting: []status.Waiter{{Namespace: "default", Pod: "unoffered", Reason: api.ReasonProfileNotOffered, Message: message}},
		}, c.statusJSON())
		c.clear()
	})

	c.run("a manifest saved on Windows", func(c cluster) {
		clean, err := os.ReadFile("../../examples/pod.yaml")
		check.NoError(c.t, err)
		path := filepath.Join(c.t.TempDir(), "pod.yaml")
		check.NoError(c.t, os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(string(clean), "\n", "\r\n")), 0o600))
		check.Contains(c.t, c.kubectl("create", "--dry-run=server", "-o", "yaml", "-f", path), ".migslice.1x.1g.5gb", api.Gate)
	})
}

func publishedDevice(c cluster, name string) resourceapi.Device {
	c.t.Helper()
	var published resourceapi.ResourceSliceList
	check.NoError(c.t, c.Client.List(c.ctx, &published))
	for _, slice := range published.Items {
		for _, device := range slice.Spec.Devices {
			if device.Name == name {
				return device
			}
		}
	}
	c.t.Fatalf("No ResourceSlice has the device %s", name)
	return resourceapi.Device{}
}
