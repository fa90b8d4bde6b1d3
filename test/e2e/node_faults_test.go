//go:build installed

package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/mig/emulator"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/pods"
)

// disturb changes a copy of the node's first GPU, and puts that in its place. The
// plugin must not be changing the GPU.
func (c cluster) disturb(change func(*emulator.GPU) error) {
	c.t.Helper()
	dir, name := c.t.TempDir(), "gpu-0-"+c.models[0].ID+".json"
	check.NoError(c.t, change(c.copyMachine(dir).GPUs()[0]))
	content, err := os.ReadFile(filepath.Join(dir, name))
	check.NoError(c.t, err)
	write := c.Kubectl(c.ctx, "exec", "-i", "-n", "kube-system", "migslice-inspector", "--",
		"sh", "-c", "cd /host/run/migslice/emulator && cat >new && mv new "+name)
	write.Stdin = bytes.NewReader(content)
	check.NoError(c.t, write.Run())
}

func TestFaultsOnARealKubelet(t *testing.T) {
	c := start(t, oneGPU)
	whole := pods.Slices("7g.40gb", 1)

	c.run("discover", func(c cluster) {
		check.Contains(c.t, c.kubectl("exec", "-n", namespace, "daemonset/"+api.PluginName, "--", "/bin/kubelet-plugin", "discover", "--emulated-gpus=A100-40GB"),
			"uuid: "+c.report(c.node).GPUs[0].UUID, "name: 1g.5gb+me")
	})

	c.run("a restarted kubelet loses nothing", func(c cluster) {
		c.create(pods.New("kept", oneSlot))
		c.await(states{"kept": "Running"})
		before, kubelet := c.hardware(), c.onNode("pidof kubelet")
		c.onNode("(sleep 1; kill -9 " + strings.TrimSpace(kubelet) + ") >/dev/null 2>&1 &")
		eventually(c, "a new kubelet", true, func() bool {
			output, err := c.Kubectl(c.ctx, "exec", "-n", "kube-system", "migslice-inspector", "--", "pidof", "kubelet").Output()
			return err == nil && string(output) != kubelet
		})
		c.create(pods.New("next", oneSlot))
		c.await(states{"kept": "Running", "next": "Running"})
		c.deletePods("next")
		eventually(c, "the first slice alone", before, c.hardware)
		c.clear()
	})

	c.run("a force-deleted pod and its successor never share", func(c cluster) {
		c.create(pods.New("old", whole))
		c.await(states{"old": "Running"})
		c.create(pods.New("new", whole))
		check.NoError(c.t, c.Client.Delete(c.ctx, c.pod("old"), client.GracePeriodSeconds(0)))
		c.await(states{"new": "Running"})
		check.Equal(c.t, "failures of Prepare", "", c.events("new", "FailedPrepareDynamicResources"))
		history, err := c.machines()[c.node].GPUs()[0].History()
		check.NoError(c.t, err)
		gone, made := history[len(history)-2], history[len(history)-1]
		if gap := made.Time.Sub(gone.Time); gone.Created || !made.Created || gap > time.Second {
			c.t.Errorf("The new slice did not follow the old within a second: %+v, %+v", gone, made)
		}
		c.clear()
	})

	c.run("the pod that hits a failing place fails", func(c cluster) {
		c.disturb(func(gpu *emulator.GPU) error {
			return gpu.SetFaults(emulator.Fault{Call: emulator.CreateGPUInstance, Return: nvml.ERROR_UNKNOWN, Times: 3})
		})
		c.create(pods.New("unlucky", whole))
		c.awaitSliceFailure("unlucky", "ERROR_UNKNOWN")
		c.create(pods.New("later", whole))
		c.await(states{"later": "Running"})
		c.clear()
	})

	c.run("a fatal XID reaches the pod", func(c cluster) {
		c.create(pods.New("afflicted", oneSlot, pods.Spec("restartPolicy: Always")))
		c.await(states{"afflicted": "Running"})
		c.disturb(func(gpu *emulator.GPU) error { return gpu.RaiseXID(79) })
		c.awaitEvent("afflicted", "GPUUnhealthy", "XID 79")
		c.awaitGPUs(c.node, "Unhealthy")
		server, err := c.Clientset.Discovery().ServerVersion()
		check.NoError(c.t, err)
		// Earlier kubelets ask for device health only with a feature gate.
		if version.MustParseGeneric(server.GitVersion).AtLeast(version.MajorMinor(1, 36)) {
			eventually(c, "the device's health", []corev1.ResourceHealthStatus{corev1.ResourceHealthStatusUnhealthy}, func() (all []corev1.ResourceHealthStatus) {
				for _, claim := range c.pod("afflicted").Status.ContainerStatuses[0].AllocatedResourcesStatus {
					for _, device := range claim.Resources {
						all = append(all, device.Health)
					}
				}
				return all
			})
		}
		c.disturb((*emulator.GPU).Reset)
		c.awaitSliceFailure("afflicted", "no longer exists")
		c.awaitGPUs(c.node, "Ready")
		c.clear()
	})

	c.run("a model of one's own", func(c cluster) {
		const example = "examples/models/six-slot.yaml"
		c.upgrade("--set-file", "emulatedModels="+example, "--set", "emulatedGPUs={Six-Slot}")
		c.create(pods.New("own", pods.Slices("3g.24gb", 2)))
		c.await(states{"own": "Running"})
		c.clear()
		c.upgrade("--set", "emulatedModels=", "--set", "emulatedGPUs={A100-40GB}")
	})
}
