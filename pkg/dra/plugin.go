// Package dra is the kubelet plugin. It publishes a node's GPUs, and creates and
// destroys slices as the kubelet prepares and unprepares claims.
package dra

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"k8s.io/client-go/kubernetes"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/dynamic-resource-allocation/resourceslice"
	"k8s.io/klog/v2"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/mig"
)

// Config says where the plugin runs.
type Config struct {
	NodeName string
	// KubeletDir is the kubelet's root directory.
	KubeletDir string
	// CDIDir is where the container runtime looks for CDI specs.
	CDIDir string
	Driver Driver
}

func (c Config) dataDir() string {
	return filepath.Join(c.KubeletDir, "plugins", api.DriverName)
}

// plugin implements [kubeletplugin.DRAPlugin].
type plugin struct {
	nodeName string
	client   kubernetes.Interface
	gpus     []*gpu
	specs    *specStore
	// fail stops the plugin.
	fail context.CancelCauseFunc
}

// Run serves the kubelet until ctx ends. Slices stay as they are when it returns.
func Run(ctx context.Context, client kubernetes.Interface, config Config) error {
	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	var found []*mig.GPU
	library := config.Driver.NVML()
	if ret := library.Init(); ret != nvml.SUCCESS {
		klog.FromContext(ctx).Info("No usable NVIDIA driver on this node; offering nothing", "nvml", ret)
	} else {
		defer library.Shutdown() //nolint:errcheck // Nothing is left to do about it.
		var err error
		if found, err = mig.Discover(ctx, library); err != nil {
			return err
		}
	}
	p, err := newPlugin(client, config, found, fail)
	if err != nil {
		return err
	}

	helper, err := kubeletplugin.Start(running, p,
		kubeletplugin.DriverName(api.DriverName),
		kubeletplugin.KubeClient(client),
		kubeletplugin.NodeName(config.NodeName),
		kubeletplugin.RegistrarDirectoryPath(filepath.Join(config.KubeletDir, "plugins_registry")),
		kubeletplugin.PluginDataDirectoryPath(config.dataDir()),
		kubeletplugin.HealthService(false),
		// A Prepare may wait for an Unprepare, so each GPU has its own lock.
		kubeletplugin.Serialize(false),
	)
	if err != nil {
		return fmt.Errorf("start the kubelet plugin: %w", err)
	}
	defer helper.Stop()
	if err := helper.PublishResources(running, p.resources(running)); err != nil {
		return fmt.Errorf("publish the GPUs: %w", err)
	}

	<-running.Done()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(running)
}

func newPlugin(client kubernetes.Interface, config Config, found []*mig.GPU, fail context.CancelCauseFunc) (*plugin, error) {
	if err := os.MkdirAll(config.dataDir(), 0o750); err != nil {
		return nil, fmt.Errorf("create the plugin's directory: %w", err)
	}
	specs, err := newSpecStore(config.CDIDir, config.Driver)
	if err != nil {
		return nil, err
	}
	p := &plugin{nodeName: config.NodeName, client: client, specs: specs, fail: fail}
	for _, hardware := range found {
		p.gpus = append(p.gpus, newGPU(hardware, config.dataDir()))
	}
	return p, nil
}

// resources returns what the node offers. A GPU that cannot be read is left out.
func (p *plugin) resources(ctx context.Context) resourceslice.DriverResources {
	var pool resourceslice.Pool
	for _, gpu := range p.gpus {
		logger := klog.FromContext(ctx).WithValues("gpu", gpu.Index, "uuid", gpu.UUID)
		devices, err := gpu.offer(ctx)
		if err != nil {
			logger.Error(err, "Not offering a GPU")
			continue
		}
		logger.Info("Offering a GPU", "product", gpu.ProductName, "devices", len(devices))
		pool.Slices = append(pool.Slices, resourceslice.Slice{Devices: devices})
	}
	if len(pool.Slices) == 0 {
		return resourceslice.DriverResources{}
	}
	return resourceslice.DriverResources{Pools: map[string]resourceslice.Pool{p.nodeName: pool}}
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
