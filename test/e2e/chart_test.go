//go:build !installed

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/migslice/migslice/test/check"
)

func helmTemplate(t *testing.T, args ...string) (string, error) {
	t.Helper()
	command := exec.CommandContext(t.Context(), filepath.Join(checkout(t), "bin", "helm"),
		append([]string{"template", "migslice", "deployments/helm/migslice", "--namespace", "gpus", "--kube-version", "1.34.3"}, args...)...)
	command.Dir = checkout(t)
	output, err := command.CombinedOutput()
	return string(output), err
}

func TestChartValues(t *testing.T) {
	for name, tc := range map[string]struct{ args, want []string }{
		"GPU Operator": {
			[]string{"--values", "deployments/gpu-operator/migslice-values.yaml"},
			[]string{`"--host-driver-root=/run/nvidia/driver"`, `migslice.dev/plugin: "true"`, "privileged: true"},
		},
		"GKE": {
			[]string{"--set", "driver.root=/home/kubernetes/bin/nvidia,driver.ownDev=false,criticalPodsQuota=true"},
			[]string{"--dev-root=/\n", "{name: dev, mountPath: /dev}", "kind: ResourceQuota"},
		},
		"other paths": {
			[]string{"--set", "kubeletDir=/data/my kubelet/,cdiDir=/etc/cdi"},
			[]string{`path: "/data/my kubelet/plugins_registry"`, `path: "/etc/cdi"`},
		},
		"MIG mode": {[]string{"--set", "enableMIG=true"}, []string{"- --enable-mig\n"}},
		"placement": {
			[]string{"--set", "placement=lowest,drainAfter=5m,defragmentation.maxMoves=0,defragmentation.window=1h30m"},
			[]string{"--placement=lowest\n", "--drain-after=5m\n", "--max-moves=0\n", "--move-window=1h30m\n"},
		},
		"values of a release from before placement": {
			[]string{"--set", "placement=null,drainAfter=null,defragmentation=null"},
			[]string{"name: allocator\n", "args:\n        - --namespace=gpus\n        securityContext:"},
		},
		"cert-manager": {
			[]string{"--set", "webhook.certificate.issuer=cert-manager"},
			[]string{"cert-manager.io/inject-ca-from: gpus/migslice-webhook", `dnsNames: ["*.gpus.svc"]`, "--issue-certificate=false"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			first, err := helmTemplate(t, tc.args...)
			check.Contains(t, first, tc.want...)
			check.NoError(t, err)
			second, _ := helmTemplate(t, tc.args...)
			check.Equal(t, "second rendering", first, second)
		})
	}
}

func TestChartRefusesBadValues(t *testing.T) {
	for value, field := range map[string]string{
		"conversion=always": "conversion", "emulatedGPUs={A100:2}": "emulatedGPUs", "kubeletDir=relative": "kubeletDir",
		"placement=best": "placement", "drainAfter=30": "drainAfter", "defragmentation.maxMoves=-1": "maxMoves",
		"webhook.replicas=0": "replicas", "plugin.toleration=all": "toleration",
	} {
		output, err := helmTemplate(t, "--set", value)
		check.Error(t, err)
		check.Contains(t, output, "schema", field)
	}
}

func TestChartValuesSavedOnWindows(t *testing.T) {
	const values = "conversion: opt-in\nemulatedGPUs:\n- A100-40GB:2\n- A30-24GB\n"
	var outputs []string
	for _, content := range []string{values, "\ufeff" + strings.ReplaceAll(values, "\n", "\r\n")} {
		path := filepath.Join(t.TempDir(), "values.yaml")
		check.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		output, err := helmTemplate(t, "--values", path)
		check.NoError(t, err)
		outputs = append(outputs, output)
	}
	check.Contains(t, outputs[0], `"--emulated-gpus=A100-40GB:2,A30-24GB"`, "--opt-in=true")
	check.Equal(t, "manifests", outputs[0], outputs[1])
}
