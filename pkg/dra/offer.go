package dra

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/version"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/dynamic-resource-allocation/resourceslice"
	"k8s.io/klog/v2"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/inventory"
	"github.com/migslice/migslice/pkg/mig"
)

// rescanInterval is how soon we notice what NVML sends no event for: a driver that
// arrives, MIG mode turned on, and slices that others make or destroy.
const rescanInterval = 10 * time.Second

// firstWithCounters is the first Kubernetes with partitionable devices on by default.
var firstWithCounters = version.MajorMinor(1, 36)

// offer is what the node offers, and why not more.
type offer struct {
	gpus  []inventory.GPU
	notes []string
}

// discover adds the GPUs that have become usable, and says what is in the way of
// any others.
func (p *plugin) discover(ctx context.Context) (notes []string) {
	if p.library == nil {
		library := p.driver.NVML()
		if ret := library.Init(); ret != nvml.SUCCESS {
			return []string{fmt.Sprintf("no usable NVIDIA driver: %v", ret)}
		}
		p.library = library
	}
	known := p.knownGPUs()
	found, problems := mig.Discover(ctx, p.library, func(index int) bool {
		return !slices.ContainsFunc(known, func(g *gpu) bool { return g.Index == index })
	})
	for _, hardware := range found {
		known = append(slices.Clip(known), newGPU(hardware, p.dataDir, p.bootID))
	}
	p.gpus.Store(&known)
	for _, problem := range problems {
		notes = append(notes, problem.Error())
	}
	if len(known)+len(notes) == 0 {
		return []string{"the driver shows no GPU"}
	}
	return notes
}

func (p *plugin) knownGPUs() []*gpu {
	return *p.gpus.Load()
}

func (p *plugin) currentOffer(ctx context.Context, node *corev1.Node) offer {
	current := offer{notes: p.discover(ctx)}
	hasForeign := false
	for _, gpu := range p.knownGPUs() {
		offered, foreign, err := gpu.offer(ctx)
		if err != nil {
			current.notes = append(current.notes, fmt.Sprintf("GPU %d: %v", gpu.Index, err))
			continue
		}
		current.gpus, hasForeign = append(current.gpus, offered), hasForeign || len(foreign) > 0
	}
	// A device plugin offers whatever slices it finds, ours too.
	if len(api.StaticMIG(node)) > 0 || hasForeign && hasDevicePlugin(node) {
		return offer{notes: []string{"a device plugin advertises MIG slices on this node"}}
	}
	return current
}

// hasDevicePlugin also holds for one that advertises slices as nvidia.com/gpu, and
// while a restarted kubelet counts its devices as 0.
func hasDevicePlugin(node *corev1.Node) bool {
	for name := range node.Status.Capacity {
		if strings.HasPrefix(string(name), "nvidia.com/") {
			return true
		}
	}
	return false
}

// keepOffering publishes the node's offer whenever it changes, until ctx ends.
func (p *plugin) keepOffering(ctx context.Context, helper *kubeletplugin.Helper) error {
	nodes, err := p.watchNode(ctx)
	if err != nil {
		return fmt.Errorf("watch the node: %w", err)
	}
	var node *corev1.Node
	var published offer
	for {
		select {
		case node = <-nodes:
		case <-time.After(rescanInterval):
		case <-ctx.Done():
			return nil
		}
		if node == nil {
			continue
		}
		current := p.currentOffer(ctx, node)
		if ctx.Err() != nil || equality.Semantic.DeepEqual(current.gpus, published.gpus) && slices.Equal(current.notes, published.notes) {
			continue
		}
		klog.FromContext(ctx).Info("Offering GPUs", "count", len(current.gpus), "notOffered", current.notes)
		if err := p.publish(ctx, helper, current.gpus); err != nil {
			klog.FromContext(ctx).Error(err, "Could not publish the GPUs; will try again")
			continue
		}
		published = current
	}
}

func (p *plugin) publish(ctx context.Context, helper *kubeletplugin.Helper, gpus []inventory.GPU) error {
	info, err := p.client.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	server, err := version.ParseGeneric(info.GitVersion)
	if err != nil {
		return err
	}
	var pool resourceslice.Pool
	if pool.Slices, err = inventory.Slices(gpus, server.AtLeast(firstWithCounters)); err != nil {
		return err
	}
	// A pool without slices is withdrawn at once, a missing one only after 30 s.
	return helper.PublishResources(ctx, resourceslice.DriverResources{Pools: map[string]resourceslice.Pool{p.nodeName: pool}})
}

// watchNode sends each version of our Node.
func (p *plugin) watchNode(ctx context.Context) (<-chan *corev1.Node, error) {
	nodes := make(chan *corev1.Node)
	send := func(object any) {
		select {
		case nodes <- object.(*corev1.Node):
		case <-ctx.Done():
		}
	}
	informer := coreinformers.NewFilteredNodeInformer(p.client, 0, nil, func(options *metav1.ListOptions) {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, p.nodeName).String()
	})
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: send, UpdateFunc: func(_, object any) { send(object) }})
	go informer.RunWithContext(ctx)
	return nodes, err
}
