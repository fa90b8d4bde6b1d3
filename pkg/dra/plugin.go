// Package dra is the kubelet plugin. It publishes a node's GPUs, and creates and
// destroys slices as the kubelet prepares and unprepares claims.
package dra

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	eventrecord "k8s.io/client-go/tools/record"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/migslice/migslice/pkg/api"
)

// retryInterval is the pause after a failure to tell the API server something.
const retryInterval = time.Second

// Config says where the plugin runs.
type Config struct {
	NodeName string
	// PodUID lets two plugins run side by side during a rolling update.
	PodUID string
	// ProbeAddress serves /healthz and /readyz, unless it is empty.
	ProbeAddress string
	// MetricsAddress serves /metrics, unless it is empty.
	MetricsAddress string
	// KubeletDir is the kubelet's root directory.
	KubeletDir string
	// CDIDir is where the container runtime looks for CDI specs.
	CDIDir string
	Driver Driver
	// EnableMIG lets the plugin turn MIG mode on for idle GPUs.
	EnableMIG bool
	// ScanInterval is how soon we notice what NVML sends no event for: a driver that
	// comes or goes, a change of MIG mode, a repair, and other people's slices.
	ScanInterval time.Duration
	// NVMLTimeout is how long one piece of work on a GPU may take before the GPU is withdrawn.
	NVMLTimeout time.Duration
}

// DataDir returns the plugin's own directory. It has the same path on the host.
func DataDir(kubeletDir string) string {
	return filepath.Join(kubeletDir, "plugins", api.DriverName)
}

// plugin implements [kubeletplugin.DRAPlugin].
type plugin struct {
	*host
	client kubernetes.Interface
	events eventrecord.EventRecorder
	// fail stops the plugin.
	fail context.CancelCauseFunc
	// releases orders the end of a release and the next Prepare of its claim.
	releases sync.Mutex
}

// Run serves the kubelet until ctx ends. Slices stay as they are when it returns.
// On a node without a driver or a GPU in MIG mode it waits for one.
func Run(ctx context.Context, client kubernetes.Interface, config Config) error {
	if config.ScanInterval <= 0 || config.NVMLTimeout <= 0 {
		return errors.New("the scan interval and the NVML timeout must be above 0")
	}
	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	h, err := newHost(config, func(loop func(context.Context)) { go loop(running) })
	if err != nil {
		return err
	}
	broadcaster := eventrecord.NewBroadcaster(eventrecord.WithContext(running))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: client.CoreV1().Events("")})
	events := broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: api.PluginName, Host: config.NodeName})
	p := &plugin{host: h, client: client, events: events, fail: fail}
	// The kubelet may call as soon as we have registered.
	p.tend(running)

	helper, err := kubeletplugin.Start(running, p,
		kubeletplugin.DriverName(api.DriverName),
		kubeletplugin.KubeClient(client),
		kubeletplugin.NodeName(config.NodeName),
		kubeletplugin.RegistrarDirectoryPath(filepath.Join(config.KubeletDir, "plugins_registry")),
		kubeletplugin.PluginDataDirectoryPath(p.store.dir),
		// A whole UID would make the socket's path too long under some kubelet roots.
		kubeletplugin.RollingUpdate(types.UID(fmt.Sprintf("%.8s", config.PodUID))),
		// A Prepare may wait for an Unprepare, so each GPU has its own lane.
		kubeletplugin.Serialize(false),
	)
	if err != nil {
		return fmt.Errorf("start the kubelet plugin: %w", err)
	}
	defer helper.Stop()
	if config.ProbeAddress != "" {
		go func() { fail(probeServer(config.ProbeAddress, helper).Start(running)) }()
	}
	if config.MetricsAddress != "" {
		server, err := metricsserver.NewServer(metricsserver.Options{BindAddress: config.MetricsAddress}, nil, nil)
		if err != nil {
			return fmt.Errorf("serve the metrics: %w", err)
		}
		go func() { fail(server.Start(running)) }()
	}
	if err := p.watchNode(running); err != nil {
		return fmt.Errorf("watch the node: %w", err)
	}
	for _, step := range []func(context.Context) error{p.publisher(helper), p.reporter(), p.teller()} {
		go p.onChange(running, step)
	}
	go p.keepCollectingOrphans(running)
	for pause(running, nil, p.ScanInterval); running.Err() == nil; pause(running, nil, p.ScanInterval) {
		p.tend(running)
	}
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(running)
}

// tend does the part of a scan that is about no single GPU.
func (p *plugin) tend(ctx context.Context) {
	if err := p.findGPUs(ctx); errors.Is(err, errDriverReplaced) {
		p.fail(err)
	}
	if err := p.finishReleases(); err != nil {
		klog.FromContext(ctx).Error(err, "Could not remove the files of released claims")
	}
}

// onChange runs step after each change on the node, and again after a failure.
func (p *plugin) onChange(ctx context.Context, step func(context.Context) error) {
	for ctx.Err() == nil {
		changed := p.changed.next()
		if err := step(ctx); err == nil {
			pause(ctx, changed, p.ScanInterval)
		} else if ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Will try again")
			pause(ctx, nil, retryInterval)
		}
	}
}

// watchNode stops the plugin if its Node is made anew, since the ResourceSlices would
// go on naming the old one as their owner, and be collected as garbage.
func (p *plugin) watchNode(ctx context.Context) error {
	observe := func(object any) {
		node := object.(*corev1.Node)
		if old := p.node.Swap(node); old != nil && old.UID != node.UID {
			p.fail(errors.New("the Node was made anew"))
		} else if old == nil {
			for _, gpu := range p.allGPUs() {
				gpu.rescan.fire()
			}
		}
		p.changed.fire()
	}
	informer := coreinformers.NewFilteredNodeInformer(p.client, 0, nil, func(options *metav1.ListOptions) {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, p.NodeName).String()
	})
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: observe, UpdateFunc: func(_, object any) { observe(object) }})
	go informer.RunWithContext(ctx)
	return err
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
