package devcluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/google/renameio/v2"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The ports lie below the range that the kernel hands out.
const (
	apiServerPort = "26443"
	etcdPort      = "26379"
	etcdPeerPort  = "26380"
	webhookPort   = "26444"
	kueuePort     = "26445"
	proxyPort     = "26446"
	// Each of our programs serves metrics on a port from this one on.
	firstMetricsPort = 27000
)

const tokenLifetimeSeconds = 365 * 24 * 3600

func (c *Cluster) url(scheme, port string) string {
	return scheme + "://" + net.JoinHostPort(c.address, port)
}

// startControlPlane gives each component the identity that it has in a real
// cluster, which is what RBAC and our admission policy go by.
func (c *Cluster) startControlPlane(ctx context.Context) (err error) {
	if c.tls, err = newCertificates(c.statePath(), c.address); err != nil {
		return fmt.Errorf("make certificates: %w", err)
	}
	admin, controllerManager, scheduler := rand.Text(), rand.Text(), rand.Text()
	tokens := fmt.Sprintf("%s,admin,admin,system:masters\n%s,system:kube-controller-manager,kcm\n%s,system:kube-scheduler,scheduler\n",
		admin, controllerManager, scheduler)
	if err := errors.Join(
		os.WriteFile(c.statePath("tokens.csv"), []byte(tokens), 0o600),
		c.writeKubeconfig(c.statePath("admin.kubeconfig"), admin),
		c.writeKubeconfig(c.statePath("controller-manager.kubeconfig"), controllerManager),
		c.writeKubeconfig(c.statePath("scheduler.kubeconfig"), scheduler),
		c.connect(admin),
	); err != nil {
		return err
	}

	etcd, peer := c.url("http", etcdPort), c.url("http", etcdPeerPort)
	if err := c.run("etcd", c.toolPath("etcd"),
		"--data-dir", c.statePath("etcd"), "--unsafe-no-fsync",
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer,
	); err != nil {
		return err
	}
	if err := c.run("kube-apiserver", c.toolPath("kube-apiserver"),
		"--etcd-servers", etcd,
		"--bind-address", c.address, "--advertise-address", c.address, "--secure-port", apiServerPort, "--endpoint-reconciler-type", "none",
		"--tls-cert-file", c.tls.certFile(), "--tls-private-key-file", c.tls.keyFile(),
		"--token-auth-file", c.statePath("tokens.csv"), "--authorization-mode", "Node,RBAC",
		"--enable-admission-plugins", "ExtendedResourceToleration",
		"--service-account-key-file", c.tls.keyFile(), "--service-account-signing-key-file", c.tls.keyFile(),
		"--service-account-issuer", "https://kubernetes.default.svc", "--service-cluster-ip-range", "10.96.0.0/16", "--allow-privileged",
	); err != nil {
		return err
	}
	if err := c.await(ctx, "kube-apiserver", func(ctx context.Context) error {
		return c.Clientset.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	}); err != nil {
		return err
	}
	common := []string{"--leader-elect=false", "--secure-port", "0"}
	if c.options.LiftRateLimits {
		common = append(common, "--kube-api-qps=5000", "--kube-api-burst=5000")
	}
	return errors.Join(
		c.startProxy(ctx),
		c.run("kube-controller-manager", c.toolPath("kube-controller-manager"), append(slices.Clip(common),
			"--kubeconfig", c.statePath("controller-manager.kubeconfig"),
			"--use-service-account-credentials", "--service-account-private-key-file", c.tls.keyFile(), "--root-ca-file", c.tls.certFile(),
			"--flex-volume-plugin-dir", c.statePath("flex-volumes"))...),
		c.run("kube-scheduler", c.toolPath("kube-scheduler"), append(slices.Clip(common), "--kubeconfig", c.statePath("scheduler.kubeconfig"))...),
	)
}

func (c *Cluster) connect(token string) (err error) {
	c.Config = &rest.Config{
		Host:            c.url("https", apiServerPort),
		BearerToken:     token,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.tls.cert},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}
	if c.Clientset, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	c.Client, err = client.New(c.Config, client.Options{})
	return err
}

func (c *Cluster) writeKubeconfig(path, token string) error {
	return c.writeKubeconfigFor(apiServerPort, path, token)
}

func (c *Cluster) writeKubeconfigFor(port, path, token string) error {
	const name = "devcluster"
	content, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: c.url("https", port), CertificateAuthorityData: c.tls.cert}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, content, 0o600)
}

// runProgram runs one of migslice's programs as its service account of the chart.
func (c *Cluster) runProgram(ctx context.Context, name, program string, boundTo *authenticationv1.BoundObjectReference, args ...string) error {
	if err := c.issueToken(ctx, name, program, boundTo); err != nil {
		return err
	}
	c.MetricsAddresses[name] = net.JoinHostPort(c.address, strconv.Itoa(firstMetricsPort+len(c.MetricsAddresses)))
	return c.run(name, filepath.Join(c.options.Programs, program),
		append(args, "--kubeconfig", c.statePath(name+".kubeconfig"), "--metrics-address", c.MetricsAddresses[name], "-v", "2")...)
}

func (c *Cluster) issueToken(ctx context.Context, name, program string, boundTo *authenticationv1.BoundObjectReference) error {
	token, err := c.Clientset.CoreV1().ServiceAccounts(Namespace).CreateToken(ctx, "migslice-"+program, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLifetimeSeconds)), BoundObjectRef: boundTo},
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("get a token for %s: %w", name, err)
	}
	port := apiServerPort
	if c.options.Intercept != nil {
		port = proxyPort
	}
	return c.writeKubeconfigFor(port, c.statePath(name+".kubeconfig"), token.Status.Token)
}
