package devcluster

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/webhook"
)

func (c *Cluster) startMigslice(ctx context.Context) error {
	objects, err := c.renderChart(ctx)
	if err != nil {
		return err
	}
	// The workloads become processes, with the arguments that the chart gives them.
	args := map[string][]string{}
	objects = slices.DeleteFunc(objects, func(object *unstructured.Unstructured) bool {
		containers, isWorkload, _ := unstructured.NestedSlice(object.Object, "spec", "template", "spec", "containers")
		if isWorkload {
			args[object.GetName()], _, _ = unstructured.NestedStringSlice(containers[0].(map[string]any), "args")
		}
		return isWorkload || slices.Contains([]string{"Service", "PodDisruptionBudget", "Secret"}, object.GetKind())
	})
	if err := c.install(ctx, Namespace, objects, webhookPort, webhook.SecretName); err != nil {
		return err
	}
	if err := errors.Join(
		c.runProgram(ctx, "webhook", "webhook", nil, append(args[api.WebhookName], "--host", c.address, "--port", webhookPort, "--issue-certificate=false")...),
		c.runProgram(ctx, "allocator", "allocator", nil, args[api.AllocatorName]...),
	); err != nil {
		return err
	}
	if c.options.Resilient {
		if err := c.runProgram(ctx, "allocator-2", "allocator", nil, args[api.AllocatorName]...); err != nil {
			return err
		}
	}
	if slices.Contains(args[api.PluginName], "--enable-mig") {
		c.options.PluginArgs = append(slices.Clip(c.options.PluginArgs), "--enable-mig")
	}
	return c.await(ctx, "the webhook", func(ctx context.Context) error {
		pod, err := c.dryRunPod(ctx, map[string]string{api.ConvertLabel: "true"})
		if err == nil && len(api.PodClaims(pod)) == 0 {
			err = errors.New("a MIG limit is not rewritten")
		}
		return err
	})
}

func (c *Cluster) renderChart(ctx context.Context) ([]*unstructured.Unstructured, error) {
	version, err := c.Clientset.Discovery().ServerVersion()
	if err != nil {
		return nil, err
	}
	args := []string{
		"template", "migslice", filepath.Join(c.options.Checkout, "deployments", "helm", "migslice"),
		"--namespace", Namespace, "--kube-version", version.GitVersion,
	}
	for _, value := range c.options.Values {
		args = append(args, "--set", value)
	}
	var stderr strings.Builder
	helm := exec.CommandContext(ctx, c.toolPath("helm"), args...)
	helm.Stderr = &stderr
	manifests, err := helm.Output()
	if err != nil {
		return nil, explainMissing(fmt.Errorf("render the chart: %s%w", stderr.String(), err))
	}
	return decodeManifests(manifests)
}

// dryRunPod returns a MIG pod as admission leaves it.
func (c *Cluster) dryRunPod(ctx context.Context, labels map[string]string) (*corev1.Pod, error) {
	limits := corev1.ResourceList{api.ResourceName(c.models[0][0].Profiles[0].Name): resource.MustParse("1")}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "probe", Labels: labels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "probe", Image: "none", Resources: corev1.ResourceRequirements{Limits: limits}}}},
	}
	return pod, c.Client.Create(ctx, pod, client.DryRunAll)
}
