package devcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
)

const (
	kueueNamespace = "kueue-system"
	// maxKueueMappings is the most DeviceClass mappings that Kueue accepts.
	maxKueueMappings = 16
)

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
  frameworks: [batch/job, pod, deployment, statefulset]
featureGates: {DynamicResourceAllocation: true, VisibilityOnDemand: false}
resources:
  deviceClassMappings:
`

// startKueue leaves Kueue's certificate management on, because without it Kueue
// reads a fixed path under /etc. It finds our certificate and keeps it.
func (c *Cluster) startKueue(ctx context.Context) error {
	objects, err := c.kueueObjects()
	if err != nil {
		return explainMissing(fmt.Errorf("read Kueue's manifests: %w", err))
	}
	if err := c.install(ctx, kueueNamespace, objects, kueuePort, "kueue-webhook-server-cert"); err != nil {
		return err
	}
	if err := os.WriteFile(c.statePath("kueue.yaml"), []byte(c.kueueConfig()), 0o600); err != nil {
		return err
	}
	if err := c.run("kueue", c.toolPath("kueue"), "--config", c.statePath("kueue.yaml"), "--kubeconfig", c.statePath("admin.kubeconfig")); err != nil {
		return err
	}
	return c.awaitKueue(ctx)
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
	flavor.SetName("devcluster-probe")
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

// kueueConfig maps each profile's class to the name of its limit, so that pods
// and Jobs draw on one quota.
func (c *Cluster) kueueConfig() string {
	var profiles []geometry.Profile
	for _, model := range slices.Concat(c.models...) {
		for _, profile := range model.Profiles {
			if !slices.Contains(profiles, profile.Name) {
				profiles = append(profiles, profile.Name)
			}
		}
	}
	var config strings.Builder
	fmt.Fprintf(&config, kueueConfig, kueueNamespace, c.address, kueuePort, c.tls.dir)
	for i, profile := range profiles {
		if i < maxKueueMappings {
			fmt.Fprintf(&config, "  - {name: %s, deviceClassNames: [%s]}\n", api.ResourceName(profile), api.ClassName(profile))
		} else if c.options.Progress != nil {
			c.options.Progress(fmt.Sprintf("Kueue maps at most %d classes, so it will not admit plain pods of %s", maxKueueMappings, profile))
		}
	}
	return config.String()
}

// kueueObjects does what Kueue's kustomization does to its CRDs and webhooks.
func (c *Cluster) kueueObjects() ([]*unstructured.Unstructured, error) {
	dir := c.toolPath("kueue-manifests")
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var all []*unstructured.Unstructured
	for _, file := range files {
		manifests, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return nil, err
		}
		objects, err := decodeManifests(manifests)
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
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
