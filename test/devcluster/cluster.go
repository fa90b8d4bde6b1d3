// Package devcluster runs a Kubernetes cluster with migslice as local processes.
// Everything in it is real except the GPUs and the kubelet.
package devcluster

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/gpumodel"
	"github.com/migslice/migslice/pkg/mig/emulator"
	"github.com/migslice/migslice/test/devcluster/kubelet"
)

const (
	// Namespace is where the chart is installed.
	Namespace = "migslice-system"
	// maxNodes bounds the nodes, each of which is a process.
	maxNodes = 1000

	stepTimeout  = 3 * time.Minute
	pollInterval = 50 * time.Millisecond
)

// Options describe a cluster.
type Options struct {
	// Dir gets the kubeconfig, the logs and the cluster's state.
	Dir string
	// Checkout is the project's root, with the chart and with the tools in bin/.
	Checkout string
	// Programs is the directory with migslice's programs; bin/ by default.
	Programs string
	// Nodes has the GPUs of each node, as [gpumodel.ParseGPUs] reads them.
	Nodes []string
	// Models is a file with more GPU models, if any.
	Models string
	Kueue  bool
	// Values are Helm's --set arguments.
	Values []string
	// Progress is told what the start-up is doing.
	Progress func(step string)

	// LiftRateLimits lets the scheduler and the controllers make 5,000 requests a second.
	LiftRateLimits bool
	// NoPlugins has the nodes publish their GPUs and cut nothing, so that a cluster can
	// have more nodes than processes.
	NoPlugins bool
	// Stock runs nothing of migslice, so that kube-scheduler allocates the devices.
	Stock bool
	// PluginArgs are added to each plugin's.
	PluginArgs []string
	Kubelets   kubelet.Behaviour
	// Resilient adds a standby allocator, "allocator-2", and starts any of our programs
	// again that exits, unless it has panicked or met a data race.
	Resilient bool
	// Intercept, if set, comes between our programs and the API server.
	Intercept func(apiServer http.Handler) http.Handler
}

// EqualNodes returns an [Options.Nodes] of count nodes with the same GPUs.
func EqualNodes(count int, gpus string) ([]string, error) {
	if count < 1 || count > maxNodes {
		return nil, fmt.Errorf("a cluster has 1 to %d nodes, not %d", maxNodes, count)
	}
	return slices.Repeat([]string{gpus}, count), nil
}

// Cluster is a running cluster.
type Cluster struct {
	// Config, Clientset and Client act as a cluster administrator.
	Config    *rest.Config
	Clientset kubernetes.Interface
	Client    client.Client
	// Machines are the emulated GPUs of each node.
	Machines map[string]*emulator.Machine
	// MetricsAddresses are those of our programs, by the names of their logs.
	MetricsAddresses map[string]string

	options Options
	// models has the GPUs of each node.
	models   [][]gpumodel.Model
	kubelets map[string]*kubelet.Kubelet
	// address is a loopback address of the cluster's own, so that clusters can
	// use the same ports side by side.
	address string
	tls     certificates
	dirLock *flock.Flock
	log     *os.File
	// socketDir is short, as the path of a Unix socket must be.
	socketDir string

	// alive ends when the cluster is stopped or a part of it fails.
	alive      context.Context
	fail       context.CancelCauseFunc
	background sync.WaitGroup
	processes  processTable
}

var errStopped = errors.New("the cluster was stopped")

// Start returns once the cluster is ready for pods. It runs until Stop is called
// or ctx ends, and Stop must be called in either case.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	c, err := newCluster(ctx, options)
	if err != nil {
		return nil, err
	}
	steps := []struct {
		wanted bool
		what   string
		run    func(context.Context) error
	}{
		{true, "Starting etcd, kube-apiserver, kube-controller-manager and kube-scheduler", c.startControlPlane},
		{!options.Stock, "Starting migslice's webhook and allocator under the chart's RBAC", c.startMigslice},
		{options.Stock, "Creating the DeviceClasses", c.createClasses},
		{true, fmt.Sprintf("Starting %d node(s) with emulated %s", len(options.Nodes), strings.Join(slices.Compact(slices.Clone(options.Nodes)), "; ")), c.startNodes},
		{options.Kueue, "Starting Kueue", c.startKueue},
	}
	for _, step := range steps {
		if !step.wanted {
			continue
		}
		if options.Progress != nil {
			options.Progress(step.what)
		}
		if err = step.run(c.alive); err != nil {
			break
		}
	}
	if err == nil {
		err = c.writeKubeconfig(c.Kubeconfig(), c.Config.BearerToken)
	}
	if err != nil {
		if cause := context.Cause(c.alive); cause != nil {
			err = cause
		}
		c.Stop()
		return nil, err
	}
	return c, nil
}

func newCluster(ctx context.Context, options Options) (*Cluster, error) {
	own, err := gpumodel.Read(options.Models)
	if err != nil {
		return nil, err
	}
	models := make([][]gpumodel.Model, len(options.Nodes))
	for i, gpus := range options.Nodes {
		if models[i], err = gpumodel.ParseGPUs(gpus, own...); err != nil {
			return nil, err
		}
	}
	if options.Dir, err = filepath.Abs(options.Dir); err != nil {
		return nil, err
	}
	options.NoPlugins = options.NoPlugins || options.Stock
	if options.Programs == "" {
		options.Programs = filepath.Join(options.Checkout, "bin")
	}
	c := &Cluster{
		Machines:         map[string]*emulator.Machine{},
		MetricsAddresses: map[string]string{},
		options:          options,
		models:           models,
		kubelets:         map[string]*kubelet.Kubelet{},
		address:          fmt.Sprintf("127.%d.%d.%d", 1+rand.N(254), rand.N(256), 1+rand.N(254)),
		dirLock:          flock.New(filepath.Join(options.Dir, ".devcluster.lock")),
	}
	if err := c.claimDirectories(); err != nil {
		return nil, errors.Join(err, c.dirLock.Close())
	}
	logger := textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(c.log)))
	c.alive, c.fail = context.WithCancelCause(klog.NewContext(ctx, logger))
	return c, nil
}

// claimDirectories clears what an earlier cluster left in Dir, and nothing else.
func (c *Cluster) claimDirectories() error {
	if err := os.MkdirAll(c.LogDir(), 0o750); err != nil {
		return err
	}
	locked, err := c.dirLock.TryLock()
	if err != nil {
		return err
	}
	if !locked {
		return fmt.Errorf("another cluster is running in %s", c.options.Dir)
	}
	if err := errors.Join(os.RemoveAll(c.Kubeconfig()), os.RemoveAll(c.statePath()), os.Mkdir(c.statePath(), 0o700)); err != nil {
		return err
	}
	if c.log, err = os.Create(filepath.Join(c.LogDir(), "kubelet.log")); err != nil {
		return err
	}
	c.socketDir, err = os.MkdirTemp("", "migslice")
	return err
}

// Kubeconfig returns the path of an administrator's kubeconfig.
func (c *Cluster) Kubeconfig() string {
	return filepath.Join(c.options.Dir, "kubeconfig")
}

// LogDir returns the directory with a log for each process.
func (c *Cluster) LogDir() string {
	return filepath.Join(c.options.Dir, "logs")
}

// Context ends when the cluster does. Its cause says why.
func (c *Cluster) Context() context.Context {
	return c.alive
}

// Stop ends every process of the cluster, and keeps only the logs.
func (c *Cluster) Stop() {
	c.fail(errStopped)
	c.background.Wait()
	// A failure here leaves at worst some files, which the next start clears.
	_ = errors.Join(os.RemoveAll(c.Kubeconfig()), os.RemoveAll(c.statePath()), os.RemoveAll(c.socketDir), c.log.Close(), c.dirLock.Close())
}

func (c *Cluster) statePath(names ...string) string {
	return filepath.Join(c.options.Dir, ".devcluster", filepath.Join(names...))
}

func (c *Cluster) toolPath(name string) string {
	return filepath.Join(c.options.Checkout, "bin", name)
}

// await repeats check until it passes.
func (c *Cluster) await(ctx context.Context, what string, check func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, pollInterval, stepTimeout, true, func(ctx context.Context) (bool, error) {
		last = check(ctx)
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("gave up waiting for %s (the logs are in %s): %w", what, c.LogDir(), last)
	}
	return nil
}
