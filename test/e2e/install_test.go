//go:build installed

package e2e

import (
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/open-policy-agent/cert-controller/pkg/rotator"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/doctor"
	"github.com/migslice/migslice/pkg/webhook"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

var (
	oneGPU  = devcluster.Options{Nodes: []string{"A100-40GB"}}
	oneSlot = pods.Slices("1g.5gb", 1)
)

func TestInstall(t *testing.T) {
	c := start(t, oneGPU)

	c.run("the image is stamped", func(c cluster) {
		version := c.kubectl("exec", "-n", namespace, "daemonset/"+api.PluginName, "--", "/bin/kubelet-plugin", "--version")
		if !regexp.MustCompile(`^\d+\.\d+\.\d+\S* \(commit [0-9a-f]{12}`).MatchString(version) {
			c.t.Errorf("The version is %q", version)
		}
	})

	c.run("doctor checks everything and finds nothing", func(c cluster) {
		// The Lease and the node's report can trail the rollout.
		eventually(c, "the findings", nil, func() []doctor.Finding { return c.findings(doctor.Note, doctor.Unchecked, doctor.Problem) })
		check.Contains(c.t, c.kubectl("migslice", "doctor"), "Kueue 0.", "No problems found.")
	})

	c.run("webhook and allocator pass the restricted level", func(c cluster) {
		c.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "restricted", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}})
		c.cleanUp("namespace", "restricted", "--wait=false")
		for _, pod := range c.programs("") {
			pod.ObjectMeta, pod.Spec.ServiceAccountName = metav1.ObjectMeta{Namespace: "restricted", Name: "copy"}, "default"
			want := map[bool]string{true: "violates PodSecurity", false: "admitted"}[pod.Spec.Containers[0].Name == "kubelet-plugin"]
			eventually(c, pod.Spec.Containers[0].Name+": "+want, true, func() bool {
				err := c.Client.Create(c.ctx, pod.DeepCopy(), client.DryRunAll)
				return err == nil && want == "admitted" || err != nil && strings.Contains(err.Error(), want)
			})
		}
	})

	c.run("each container sees its own slices through CDI", func(c cluster) {
		c.create(pods.New("p", oneSlot, pods.Container("none"), pods.Container("other"), pods.Slices("3g.20gb", 1)))
		c.await(states{"p": "Running"})
		uuids := c.hardware()
		for container, want := range map[string][]string{
			"main":  {"MIGSLICE_GPU0_SLOT0=" + uuids["node-0/0 1g.5gb@0"]},
			"other": {"MIGSLICE_GPU0_SLOT4=" + uuids["node-0/0 3g.20gb@4"]},
			"none":  nil,
		} {
			seen := slices.DeleteFunc(strings.Fields(c.kubectl("exec", "p", "-c", container, "--", "env")), func(variable string) bool {
				return !strings.Contains(variable, "MIG")
			})
			check.Equal(c.t, "environment of "+container, want, seen)
		}
		c.clear()
	})

	c.run("kubectl debug --copy-to gets a slice of its own", func(c cluster) {
		c.create(pods.New("p", oneSlot))
		c.await(states{"p": "Running"})
		c.kubectl("debug", "p", "--copy-to=copy", "--image="+pods.Image, "--container=debug", "--profile=general", "--", "sleep", "3600")
		c.await(states{"copy": "Running"})
		check.Equal(c.t, "layout", layout{"node-0/0 1g.5gb@6": "p", "node-0/0 1g.5gb@4": "copy"}, c.layout())
		c.clear()
	})

	c.run("a node whose plugin is gone gets nothing new", func(c cluster) {
		c.kubectl("patch", "daemonset", "-n", namespace, api.PluginName, "-p", `{"spec":{"template":{"spec":{"nodeSelector":{"absent":"true"}}}}}`)
		eventually(c, "the plugin's end", 0, func() int { return len(c.programs("kubelet-plugin")) })
		c.create(pods.New("p", oneSlot))
		c.await(states{"p": api.ReasonNodeConstraints})
		c.kubectl("patch", "daemonset", "-n", namespace, api.PluginName, "-p", `{"spec":{"template":{"spec":{"nodeSelector":{"absent":null}}}}}`)
		c.await(states{"p": "Running"})
		c.clear()
	})

	c.run("without a driver the plugin says so and idles", func(c cluster) {
		c.upgrade("--set-json", "emulatedGPUs=[]", "--set", "driver.root=/run/nvidia/driver")
		eventually(c, "the withdrawal of the GPUs", nil, c.offeredProducts)
		plugin := c.programs("kubelet-plugin")[0]
		check.Contains(c.t, c.kubectl("logs", "-n", namespace, plugin.Name), "no usable NVIDIA driver")
		check.Equal(c.t, "restarts", 0, plugin.Status.ContainerStatuses[0].RestartCount)
		// The inspector has no C library at all.
		check.Contains(c.t, c.onNode("/host/var/lib/kubelet/plugins/gpu.migslice.dev/nvidia-cdi-hook --help"), "update-ldcache")
	})
}

func (c cluster) certificateSecret() *corev1.Secret {
	c.t.Helper()
	secret, err := c.Clientset.CoreV1().Secrets(namespace).Get(c.ctx, webhook.SecretName, metav1.GetOptions{})
	check.NoError(c.t, err)
	return secret
}

func (c cluster) caBundles() string {
	return c.kubectl("get", "mutatingwebhookconfiguration", api.WebhookConfigurationName, "-o", "jsonpath={..caBundle}")
}

// render returns files with the release's values and with its manifests.
func (c cluster) render() (values, manifests string) {
	c.t.Helper()
	values, manifests = filepath.Join(c.t.TempDir(), "values.yaml"), filepath.Join(c.t.TempDir(), "manifests.yaml")
	check.NoError(c.t, os.WriteFile(values, []byte(c.helm("get", "values", "migslice", "-o", "yaml")), 0o600))
	check.NoError(c.t, os.WriteFile(manifests, []byte(c.helm("template", "migslice", chart, "--values", values)), 0o600))
	return values, manifests
}

func TestUpgrade(t *testing.T) {
	c := start(t, oneGPU)
	c.create(pods.New("running", oneSlot), pods.New("waiting", pods.Slices("7g.40gb", 1)))
	c.await(states{"running": "Running", "waiting": api.ReasonNoCapacity})
	before, secret, programs, began := c.pod("running"), c.certificateSecret(), c.programs(""), time.Now()
	slicesBefore := c.hardware()

	stop := c.keepCreating()
	stamp := began.Format(time.RFC3339)
	c.upgrade("--set-string", "webhook.podAnnotations.at="+stamp+",allocator.podAnnotations.at="+stamp+",plugin.podAnnotations.at="+stamp)
	stop()

	for _, pod := range c.programs("") {
		if slices.ContainsFunc(programs, func(old corev1.Pod) bool { return old.UID == pod.UID }) {
			t.Errorf("The upgrade did not replace %s", pod.Name)
		}
	}
	check.Equal(t, "status of the running pod", before.Status, c.pod("running").Status)
	check.Equal(t, "slices", slicesBefore, c.hardware())
	created, _ := sliceHistory(c, began)
	check.Equal(t, "number of slices made anew", 0, created)
	check.Equal(t, "certificate", secret.Data, c.certificateSecret().Data)

	c.deletePods("running")
	c.await(states{"running": "", "waiting": "Running"})
}

func TestCertificateRenewsItself(t *testing.T) {
	c := start(t, oneGPU)
	secret, bundles := c.certificateSecret(), c.caBundles()
	ca, err := tls.X509KeyPair(secret.Data["ca.crt"], secret.Data["ca.key"])
	check.NoError(t, err)
	secret.Data["tls.crt"], secret.Data["tls.key"], err = (&rotator.CertRotator{DNSName: "*." + namespace + ".svc", ExtKeyUsages: new([]x509.ExtKeyUsage)}).CreateCertPEM(
		&rotator.KeyPairArtifacts{Cert: ca.Leaf, Key: ca.PrivateKey.(*rsa.PrivateKey)}, time.Now().Add(-time.Hour), time.Now().Add(time.Hour))
	check.NoError(t, err)

	stop := c.keepCreating()
	check.NoError(t, c.Client.Update(c.ctx, secret))
	eventually(c, "a certificate for the months to come", true, func() bool {
		data := c.certificateSecret().Data
		renewed, err := tls.X509KeyPair(data["tls.crt"], data["tls.key"])
		return err == nil && time.Until(renewed.Leaf.NotAfter) > 100*24*time.Hour
	})
	stop()
	check.Equal(t, "CA bundles", bundles, c.caBundles())
}

func TestGoInstall(t *testing.T) {
	c := start(t, oneGPU)
	clone, bin := t.TempDir(), t.TempDir()
	install := exec.CommandContext(c.ctx, "sh", "-ec", `git clone -q "$1" . && go install ./cmd/kubectl-migslice && "$GOBIN/kubectl-migslice" status`, "sh", c.checkout)
	install.Dir, install.Env = clone, append(os.Environ(), "GOBIN="+bin)
	output, err := install.CombinedOutput()
	check.Contains(t, string(output), "No slices exist.")
	check.NoError(t, err)
}
