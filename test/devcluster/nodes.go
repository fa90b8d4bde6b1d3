package devcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/mig/emulator"
	"github.com/migslice/migslice/test/devcluster/kubelet"
)

func (c *Cluster) startNodes(ctx context.Context) error {
	var kubelets []*kubelet.Kubelet
	for i := range c.options.Nodes {
		k, err := c.startNode(ctx, i)
		if err != nil {
			return err
		}
		kubelets = append(kubelets, k)
	}
	for _, k := range kubelets {
		if c.options.NoPlugins {
			break
		}
		if err := c.await(ctx, "a plugin to register", k.RegisterPlugin); err != nil {
			return err
		}
	}
	c.background.Go(func() {
		if err := kubelet.Run(c.alive, c.Clientset, kubelets); err != nil {
			c.fail(fmt.Errorf("the kubelets failed: %w", err))
		}
	})
	return c.await(ctx, "the nodes", c.nodesReady)
}

func (c *Cluster) startNode(ctx context.Context, index int) (*kubelet.Kubelet, error) {
	name := fmt.Sprintf("node-%d", index)
	root, cdiDir, gpuDir := c.KubeletDir(name), c.CDIDir(name), c.EmulatorDir(name)
	k, err := kubelet.Register(ctx, c.Clientset, kubelet.Config{NodeName: name, RootDir: root, CDIDir: cdiDir, Behaviour: c.options.Kubelets})
	if err != nil {
		return nil, err
	}
	if c.Machines[name], err = emulator.Open(gpuDir, name, c.models[index]); err != nil {
		return nil, err
	}
	c.kubelets[name] = k
	if c.options.NoPlugins {
		return k, c.publishGPUs(ctx, name)
	}
	return k, c.runProgram(ctx, name, "kubelet-plugin", nodeReference(name), append([]string{
		"--node-name", name, "--kubelet-dir", root, "--cdi-dir", cdiDir,
		"--emulated-gpus", c.options.Nodes[index], "--emulated-models", c.options.Models, "--emulator-dir", gpuDir,
	}, c.options.PluginArgs...)...)
}

func nodeReference(name string) *authenticationv1.BoundObjectReference {
	return &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Node", Name: name}
}

// KubeletDir returns the root directory of a node's kubelet.
func (c *Cluster) KubeletDir(node string) string {
	return filepath.Join(c.socketDir, node)
}

// CDIDir returns the directory with a node's CDI specs.
func (c *Cluster) CDIDir(node string) string {
	return c.statePath(node, "cdi")
}

// EmulatorDir returns the directory with the state of a node's GPUs.
func (c *Cluster) EmulatorDir(node string) string {
	return c.statePath(node, "gpus")
}

// Reboot cuts a node's power. Of its files it keeps only the kubelet's.
func (c *Cluster) Reboot(node string) error {
	return c.kubelets[node].Reboot(func() error {
		restart := c.Kill(node)
		return errors.Join(c.Machines[node].Reboot(), os.RemoveAll(c.CDIDir(node)), restart())
	})
}

// Rejoin makes a deleted Node anew, and gives its plugin a token for it. The node's
// containers have kept running.
func (c *Cluster) Rejoin(ctx context.Context, node string) error {
	if err := client.IgnoreAlreadyExists(c.kubelets[node].CreateNode(ctx)); err != nil {
		return err
	}
	if err := c.issueToken(ctx, node, "kubelet-plugin", nodeReference(node)); err != nil {
		return err
	}
	return c.Kill(node)()
}

// nodesReady also shows that kube-controller-manager, which lifts a new node's
// taint, and the allocator, which makes the classes, are at work.
func (c *Cluster) nodesReady(ctx context.Context) error {
	var nodes corev1.NodeList
	if err := c.Client.List(ctx, &nodes); err != nil {
		return err
	}
	for _, node := range nodes.Items {
		if len(node.Spec.Taints) > 0 {
			return fmt.Errorf("%s has the taint %s", node.Name, node.Spec.Taints[0].Key)
		}
	}
	if err := c.Client.Get(ctx, client.ObjectKey{Name: api.AnyProfileClass}, &resourceapi.DeviceClass{}); err != nil || c.options.NoPlugins {
		return err
	}
	var published resourceapi.ResourceSliceList
	if err := c.Client.List(ctx, &published); err != nil {
		return err
	}
	missing := map[string]int64{}
	for _, slice := range published.Items {
		missing[slice.Spec.Pool.Name] = cmp.Or(missing[slice.Spec.Pool.Name], slice.Spec.Pool.ResourceSliceCount) - 1
	}
	for name := range c.Machines {
		if count, begun := missing[name]; !begun || count != 0 {
			return fmt.Errorf("%s has not published all its GPUs", name)
		}
	}
	return nil
}
