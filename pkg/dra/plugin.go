// Package dra is the kubelet plugin. It publishes a node's GPUs, and creates and
// destroys slices as the kubelet prepares and unprepares claims.
package dra

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/migslice/migslice/pkg/api"
)

// Config says where the plugin runs.
type Config struct {
	NodeName string
	// PodUID lets two plugins run side by side during a rolling update.
	PodUID string
	// ProbeAddress serves /healthz and /readyz, unless it is empty.
	ProbeAddress string
	// KubeletDir is the kubelet's root directory.
	KubeletDir string
	// CDIDir is where the container runtime looks for CDI specs.
	CDIDir string
	Driver Driver
}

// DataDir returns the plugin's own directory. It has the same path on the host.
func DataDir(kubeletDir string) string {
	return filepath.Join(kubeletDir, "plugins", api.DriverName)
}

// plugin implements [kubeletplugin.DRAPlugin].
type plugin struct {
	nodeName string
	dataDir  string
	bootID   string
	client   kubernetes.Interface
	driver   Driver
	specs    *specStore
	// fail stops the plugin.
	fail context.CancelCauseFunc

	// library is nil until the driver is there. Only discover uses it.
	library nvml.Interface
	gpus    atomic.Pointer[[]*gpu]
}

// Run serves the kubelet until ctx ends. Slices stay as they are when it returns.
// On a node without a driver or a GPU in MIG mode it waits for one.
func Run(ctx context.Context, client kubernetes.Interface, config Config) error {
	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	p, err := newPlugin(client, config, fail)
	if err != nil {
		return err
	}
	// The kubelet may call as soon as we have registered.
	p.discover(running)

	helper, err := kubeletplugin.Start(running, p,
		kubeletplugin.DriverName(api.DriverName),
		kubeletplugin.KubeClient(client),
		kubeletplugin.NodeName(config.NodeName),
		kubeletplugin.RegistrarDirectoryPath(filepath.Join(config.KubeletDir, "plugins_registry")),
		kubeletplugin.PluginDataDirectoryPath(p.dataDir),
		// A whole UID would make the socket's path too long under some kubelet roots.
		kubeletplugin.RollingUpdate(types.UID(fmt.Sprintf("%.8s", config.PodUID))),
		kubeletplugin.HealthService(false),
		// A Prepare may wait for an Unprepare, so each GPU has its own lock.
		kubeletplugin.Serialize(false),
	)
	if err != nil {
		return fmt.Errorf("start the kubelet plugin: %w", err)
	}
	defer helper.Stop()
	if config.ProbeAddress != "" {
		go func() { fail(probeServer(config.ProbeAddress, helper).Start(running)) }()
	}
	fail(p.keepOffering(running, helper))
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(running)
}

func newPlugin(client kubernetes.Interface, config Config, fail context.CancelCauseFunc) (*plugin, error) {
	p := &plugin{nodeName: config.NodeName, dataDir: DataDir(config.KubeletDir), client: client, driver: config.Driver, fail: fail}
	p.gpus.Store(new([]*gpu))
	if err := os.MkdirAll(p.dataDir, 0o750); err != nil {
		return nil, fmt.Errorf("create the plugin's directory: %w", err)
	}
	var err error
	if p.bootID, err = currentBootID(); err != nil {
		return nil, err
	}
	p.specs, err = newSpecStore(config.CDIDir, config.Driver)
	return p, err
}

// probeServer is ready once the kubelet knows us, so that a rolling update stops
// the old plugin only then.
func probeServer(address string, helper *kubeletplugin.Helper) *manager.Server {
	mux := http.NewServeMux()
	mux.Handle("/healthz", healthz.CheckHandler{Checker: healthz.Ping})
	mux.Handle("/readyz", healthz.CheckHandler{Checker: func(*http.Request) error {
		if !helper.RegistrationStatus().GetPluginRegistered() {
			return errors.New("not registered with the kubelet")
		}
		return nil
	}})
	return &manager.Server{Name: "probes", Server: &http.Server{Addr: address, Handler: mux, ReadHeaderTimeout: time.Minute}}
}

func (p *plugin) HandleError(ctx context.Context, err error, message string) {
	if errors.Is(err, kubeletplugin.ErrRecoverable) {
		klog.FromContext(ctx).Error(err, message)
		return
	}
	p.fail(fmt.Errorf("%s: %w", message, err))
}

func (p *plugin) WatchHealthStatus(context.Context, chan<- kubeletplugin.DeviceHealthReport) error {
	return kubeletplugin.ErrHealthNotSupported
}
