package devcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/kueue"
)

const kueueNamespace = "kueue-system"

// kueueConfig keeps the rate limits and concurrency that Kueue ships with.
const kueueConfig = `apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
namespace: %s
health: {healthProbeBindAddress: "0"}
metrics: {bindAddress: "0"}
webhook: {host: %s, port: %s, certDir: %q}
leaderElection: {leaderElect: false}
clientConnection: {qps: 50, burst: 100}
controller:
  groupKindConcurrency: {Job.batch: 5, Pod: 5, Workload.kueue.x-k8s.io: 5}
integrations:
  frameworks: [batch/job, pod, deployment, statefulset, ray.io/raycluster]
featureGates: {VisibilityOnDemand: false}
`

// startKueue has Kueue charge for the profiles of the cluster's GPUs.
func (c *Cluster) startKueue(context.Context) error {
	profiles := c.profiles()
	if len(profiles) > kueue.MaxMappings {
		if c.options.Progress != nil {
			c.options.Progress(fmt.Sprintf("Kueue maps at most %d classes, so it will not admit plain pods of %v", kueue.MaxMappings, profiles[kueue.MaxMappings:]))
		}
		profiles = profiles[:kueue.MaxMappings]
	}
	return c.InstallKueue(kueue.Config(profiles))
}

// InstallKueue adds Kueue to a cluster that has none. The pieces of YAML are merged
// into its configuration.
//
// Kueue's certificate management stays on, because without it Kueue reads a fixed
// path under /etc. It finds our certificate and keeps it.
func (c *Cluster) InstallKueue(configs ...string) error {
	objects, err := c.kueueObjects()
	if err != nil {
		return err
	}
	if err := c.install(c.alive, kueueNamespace, objects, kueuePort, "kueue-webhook-server-cert"); err != nil {
		return err
	}
	return c.runKueue(configs)
}

// ReconfigureKueue restarts Kueue with other additions to its configuration.
func (c *Cluster) ReconfigureKueue(configs ...string) error {
	c.Kill("kueue")
	return c.runKueue(configs)
}

func (c *Cluster) runKueue(configs []string) error {
	merged := []byte("{}")
	for _, config := range append([]string{fmt.Sprintf(kueueConfig, kueueNamespace, c.address, kueuePort, c.tls.dir)}, configs...) {
		addition, err := yaml.YAMLToJSON([]byte(config))
		if err == nil {
			merged, err = jsonpatch.MergePatch(merged, addition)
		}
		if err != nil {
			return fmt.Errorf("merge Kueue's configuration: %w", err)
		}
	}
	if err := os.WriteFile(c.statePath("kueue.json"), merged, 0o600); err != nil {
		return err
	}
	if err := c.run("kueue", c.toolPath("kueue"), "--config", c.statePath("kueue.json"), "--kubeconfig", c.statePath("admin.kubeconfig")); err != nil {
		return err
	}
	return c.awaitKueue(c.alive)
}

// InstallKubeRay adds the KubeRay operator. Kueue must come after it.
func (c *Cluster) InstallKubeRay() error {
	objects, err := c.toolManifests("kuberay-manifests")
	if err != nil {
		return err
	}
	for _, object := range objects {
		if err := c.Client.Create(c.alive, object); err != nil {
			return err
		}
	}
	if output, err := c.Kubectl(c.alive, "wait", "crd", "--all", "--for=condition=Established").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return c.run("kuberay", c.toolPath("ray-operator"), "--kubeconfig", c.statePath("admin.kubeconfig"),
		"--enable-leader-election=false", "--metrics-addr=0", "--health-probe-bind-address=0")
}

// awaitKueue waits for the webhooks, and then for the controllers, which show
// themselves by putting a finalizer on a flavor.
func (c *Cluster) awaitKueue(ctx context.Context) error {
	if err := c.await(ctx, "Kueue's webhooks", func(ctx context.Context) error {
		pod, err := c.dryRunPod(ctx, map[string]string{"kueue.x-k8s.io/queue-name": "probe"})
		if err == nil && len(api.OtherGates(pod)) == 0 {
			err = errors.New("a queued pod is not gated")
		}
		return err
	}); err != nil {
		return err
	}
	flavor := &unstructured.Unstructured{}
	flavor.SetAPIVersion("kueue.x-k8s.io/v1beta2")
	flavor.SetKind("ResourceFlavor")
	flavor.SetGenerateName("devcluster-probe-")
	if err := c.Client.Create(ctx, flavor); err != nil {
		return err
	}
	if err := c.await(ctx, "Kueue's controllers", func(ctx context.Context) error {
		err := c.Client.Get(ctx, client.ObjectKeyFromObject(flavor), flavor)
		if err == nil && len(flavor.GetFinalizers()) == 0 {
			err = errors.New("a flavor has no finalizer")
		}
		return err
	}); err != nil {
		return err
	}
	return c.Client.Delete(ctx, flavor)
}

// kueueObjects does what Kueue's kustomization does to its CRDs and webhooks.
func (c *Cluster) kueueObjects() ([]*unstructured.Unstructured, error) {
	all, err := c.toolManifests("kueue-manifests")
	if err != nil {
		return nil, err
	}
	converted := []string{"localqueues", "clusterqueues", "workloads", "cohorts", "multikueueclusters"}
	for _, object := range all {
		plural, isCRD, _ := unstructured.NestedString(object.Object, "spec", "names", "plural")
		if !isCRD {
			object.SetName("kueue-" + object.GetName())
		} else if slices.Contains(converted, plural) {
			object.Object["spec"].(map[string]any)["conversion"] = map[string]any{
				"strategy": "Webhook",
				"webhook":  map[string]any{"conversionReviewVersions": []any{"v1"}, "clientConfig": c.clientConfig(kueuePort, "/convert")},
			}
		}
	}
	return all, nil
}
