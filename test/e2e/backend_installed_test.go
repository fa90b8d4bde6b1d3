//go:build installed

package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"github.com/migslice/migslice/pkg/gpumodel"
	"github.com/migslice/migslice/pkg/mig/emulator"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

const (
	namespace = devcluster.Namespace
	chart     = "deployments/helm/migslice"
)

// backend is a cluster with the chart installed as the release "migslice".
type backend struct {
	checkout string
	models   []gpumodel.Model
}

func (b backend) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	bin := filepath.Join(b.checkout, "bin")
	command := exec.CommandContext(ctx, filepath.Join(bin, program), args...)
	command.Dir = b.checkout
	command.Env = append(os.Environ(), "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	return command
}

func (b backend) Kubectl(ctx context.Context, args ...string) *exec.Cmd {
	return b.command(ctx, "kubectl", args...)
}

// start has the plugin run on one node, with the GPUs that the test wants there.
func start(t *testing.T, options devcluster.Options) cluster {
	t.Helper()
	if os.Getenv("KUBECONFIG") == "" {
		t.Fatal("KUBECONFIG must name a throwaway cluster")
	}
	restConfig, err := config.GetConfig()
	check.NoError(t, err)
	restConfig.WarningHandler = rest.NoWarnings{}
	c := cluster{backend: backend{checkout: checkout(t)}, t: t, ctx: context.WithoutCancel(t.Context())}
	c.Clientset, err = kubernetes.NewForConfig(restConfig)
	check.NoError(t, err)
	c.Client, err = client.New(restConfig, client.Options{})
	check.NoError(t, err)
	c.models, err = gpumodel.ParseGPUs(options.Nodes[0])
	check.NoError(t, err)

	var nodes corev1.NodeList
	check.NoError(t, c.Client.List(c.ctx, &nodes))
	untainted := slices.DeleteFunc(nodes.Items, func(node corev1.Node) bool { return len(node.Spec.Taints) > 0 })
	if len(untainted) == 0 {
		t.Fatal("Every node has a taint")
	}
	c.node = untainted[0].Name
	check.NoError(t, client.IgnoreAlreadyExists(c.Client.Create(c.ctx, inspector(c.node))))

	t.Cleanup(func() {
		if t.Failed() {
			t.Log(c.kubectl("get", "pods", "-A"), c.kubectl("logs", "-n", namespace, "-l", "app.kubernetes.io/name=migslice", "--prefix", "--tail=15", "--ignore-errors"))
		}
		c.clear()
	})
	c.upgrade("--set", "emulatedGPUs={"+options.Nodes[0]+"}", "--set-string", `plugin.nodeSelector.kubernetes\.io/hostname=`+untainted[0].Labels[corev1.LabelHostname])
	c.awaitOffer()
	c.kubectl("wait", "-n", "kube-system", "pod/migslice-inspector", "--for=condition=Ready", "--timeout=2m")
	return c
}

func (c cluster) helm(args ...string) string {
	c.t.Helper()
	var stderr strings.Builder
	command := c.command(c.ctx, "helm", append(args, "--namespace", namespace)...)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		c.t.Fatalf("helm %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(output)
}

func (c cluster) upgrade(args ...string) {
	c.t.Helper()
	c.helm(append([]string{"upgrade", "migslice", chart, "--reuse-values"}, args...)...)
	c.awaitRollout()
}

// awaitRollout returns when only the current pods of the programs are left, and ready.
func (c cluster) awaitRollout() {
	c.t.Helper()
	c.kubectl("rollout", "status", "-n", namespace, "statefulset,deployment,daemonset", "--timeout=3m")
	eventually(c, "the programs' pods", map[string]int{"webhook": 2, "allocator": 2, "kubelet-plugin": 1}, func() map[string]int {
		ready := map[string]int{}
		for _, pod := range c.programs("") {
			component := pod.Labels["app.kubernetes.io/component"]
			if pod.DeletionTimestamp != nil || len(pod.Status.ContainerStatuses) == 0 || !pod.Status.ContainerStatuses[0].Ready {
				component += " (not ready)"
			}
			ready[component]++
		}
		return ready
	})
}

// programs returns the pods of a component, or of all.
func (c cluster) programs(component string) []corev1.Pod {
	c.t.Helper()
	selector := client.MatchingLabels{"app.kubernetes.io/name": "migslice"}
	if component != "" {
		selector["app.kubernetes.io/component"] = component
	}
	var list corev1.PodList
	check.NoError(c.t, c.Client.List(c.ctx, &list, client.InNamespace(namespace), selector))
	return list.Items
}

func (c cluster) awaitOffer() {
	c.t.Helper()
	var want []string
	for _, model := range c.models {
		want = append(want, model.ProductName)
	}
	slices.Sort(want)
	eventually(c, "the GPUs on offer", want, c.offeredProducts)
}

func (c cluster) offeredProducts() (products []string) {
	c.t.Helper()
	var published resourceapi.ResourceSliceList
	check.NoError(c.t, c.Client.List(c.ctx, &published, client.MatchingFields{"spec.driver": "gpu.migslice.dev"}))
	for _, slice := range published.Items {
		if devices := slice.Spec.Devices; len(devices) > 0 {
			products = append(products, *devices[0].Attributes["gpu.nvidia.com/productName"].StringValue)
		}
	}
	slices.Sort(products)
	return products
}

// inspector is a pod through which the tests see the node's files and processes.
func inspector(node string) *corev1.Pod {
	return pods.New("migslice-inspector", pods.Script("sleep 999999"), func(pod *corev1.Pod) {
		pod.Namespace, pod.Spec.NodeName, pod.Spec.HostPID = "kube-system", node, true
		pod.Spec.Volumes = []corev1.Volume{{Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}}}}
		pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "host", MountPath: "/host"}}
		pod.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{Privileged: new(true)}
	})
}

func (c cluster) onNode(script string) string {
	c.t.Helper()
	return c.kubectl("exec", "-n", "kube-system", "migslice-inspector", "--", "sh", "-c", script)
}

// machines returns a copy of the emulated GPUs as they are now.
func (c cluster) machines() map[string]*emulator.Machine {
	c.t.Helper()
	return map[string]*emulator.Machine{c.node: c.copyMachine(c.t.TempDir())}
}

func (c cluster) copyMachine(dir string) *emulator.Machine {
	c.t.Helper()
	for line := range strings.Lines(c.onNode("cd /host/run/migslice/emulator && find . -name 'gpu-*.json' -exec grep -H . {} +")) {
		name, content, _ := strings.Cut(line, ":")
		check.NoError(c.t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	machine, err := emulator.Open(dir, c.node, c.models)
	check.NoError(c.t, err)
	return machine
}
