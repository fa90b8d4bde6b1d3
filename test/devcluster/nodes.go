package devcluster

import (
	"cmp"
	"context"
	"fmt"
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
	root, cdiDir, gpuDir := filepath.Join(c.socketDir, name), c.statePath(name, "cdi"), c.statePath(name, "gpus")
	k, err := kubelet.Register(ctx, c.Clientset, kubelet.Config{NodeName: name, RootDir: root, CDIDir: cdiDir})
	if err != nil {
		return nil, err
	}
	if c.Machines[name], err = emulator.Open(gpuDir, name, c.models[index]); err != nil {
		return nil, err
	}
	return k, c.runProgram(ctx, name, "kubelet-plugin", &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Node", Name: name},
		"--node-name", name, "--kubelet-dir", root, "--cdi-dir", cdiDir, "--emulated-gpus", c.options.Nodes[index], "--emulator-dir", gpuDir)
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
	return c.Client.Get(ctx, client.ObjectKey{Name: api.AnyProfileClass}, &resourceapi.DeviceClass{})
}
