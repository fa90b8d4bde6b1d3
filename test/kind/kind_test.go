// Package kind holds the configuration of the kind cluster.
package kind

import (
	"os"
	"testing"

	"github.com/BurntSushi/toml"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/yaml"

	"github.com/migslice/migslice/test/check"
)

// TestConfiguration needs no Docker engine, and so does not start the cluster.
func TestConfiguration(t *testing.T) {
	content, err := os.ReadFile("cluster.yaml")
	check.NoError(t, err)
	var cluster v1alpha4.Cluster
	check.NoError(t, yaml.UnmarshalStrict(content, &cluster))
	v1alpha4.SetDefaultsCluster(&cluster)

	check.Equal(t, "type", v1alpha4.TypeMeta{Kind: "Cluster", APIVersion: "kind.x-k8s.io/v1alpha4"}, cluster.TypeMeta)
	check.Equal(t, "roles", []v1alpha4.NodeRole{v1alpha4.ControlPlaneRole, v1alpha4.WorkerRole}, []v1alpha4.NodeRole{cluster.Nodes[0].Role, cluster.Nodes[1].Role})
	// kind's default image, which changes with kind's version, must be one that we test.
	check.Contains(t, cluster.Nodes[0].Image, ":v1.37.")

	var patch struct {
		Plugins map[string]struct {
			EnableCDI bool `toml:"enable_cdi"`
		}
	}
	check.NoError(t, toml.Unmarshal([]byte(cluster.ContainerdConfigPatches[0]), &patch))
	check.Equal(t, "CDI", true, patch.Plugins["io.containerd.grpc.v1.cri"].EnableCDI)
}
