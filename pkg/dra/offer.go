package dra

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/dynamic-resource-allocation/resourceslice"
	"k8s.io/klog/v2"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/inventory"
)

// firstWithCounters is the first Kubernetes with partitionable devices on by default.
var firstWithCounters = version.MajorMinor(1, 36)

// offer is what the node offers, and why not more.
type offer struct {
	gpus   []inventory.GPU
	report api.NodeReport
}

// currentOffer reports false until each GPU has been looked at, so that a restart
// withdraws nothing.
func (h *host) currentOffer() (offer, bool) {
	node := h.node.Load()
	if node == nil {
		return offer{}, false
	}
	var views []view
	for _, gpu := range h.allGPUs() {
		seen, known := gpu.view()
		if !known {
			return offer{}, false
		}
		views = append(views, seen)
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return offerOf(node, views, h.driverProblem), true
}

func offerOf(node *corev1.Node, views []view, driverProblem error) (o offer) {
	hasForeign := false
	for _, seen := range views {
		if seen.State == api.GPUReady && api.Cordoned(node, seen.UUID) {
			seen.State = api.GPUCordoned
		}
		if seen.State == api.GPUReady && len(seen.offer.Shapes) > 0 {
			o.gpus = append(o.gpus, seen.offer)
		}
		o.report.GPUs = append(o.report.GPUs, seen.GPUReport)
		hasForeign = hasForeign || slices.ContainsFunc(seen.Withheld, func(w api.Withheld) bool { return w.Reason == api.WithheldForeign })
	}
	switch {
	case isStatic(node, hasForeign):
		o.gpus, o.report.Problem = nil, "a device plugin advertises MIG slices on this node"
	case len(o.gpus) > 0:
	case driverProblem != nil:
		o.report.Problem = driverProblem.Error()
	case len(views) == 0:
		o.report.Problem = "the driver shows no GPU"
	}
	return o
}

// isStatic reports whether a device plugin offers slices, and so would offer ours too.
func isStatic(node *corev1.Node, hasForeign bool) bool {
	return len(api.StaticMIG(node)) > 0 || hasForeign && api.HasDevicePlugin(node)
}

// publisher returns a step that keeps the node's ResourceSlices in line with its offer.
func (p *plugin) publisher(helper *kubeletplugin.Helper) func(context.Context) error {
	var server *version.Version
	var published *offer
	return func(ctx context.Context) (err error) {
		current, known := p.currentOffer()
		if !known || published != nil && reflect.DeepEqual(current.gpus, published.gpus) {
			return nil
		}
		// Asking once keeps a slow API server from delaying a withdrawal.
		if server == nil {
			info, err := p.client.Discovery().ServerVersion()
			if err != nil {
				return fmt.Errorf("ask for the version of Kubernetes: %w", err)
			}
			if server, err = version.ParseGeneric(info.GitVersion); err != nil {
				return err
			}
		}
		var pool resourceslice.Pool
		if pool.Slices, err = inventory.Slices(current.gpus, server.AtLeast(firstWithCounters)); err != nil {
			return err
		}
		// A pool without slices is withdrawn at once, a missing one only after 30 s.
		if err := helper.PublishResources(ctx, resourceslice.DriverResources{Pools: map[string]resourceslice.Pool{p.NodeName: pool}}); err != nil {
			return fmt.Errorf("publish the GPUs: %w", err)
		}
		published = &current
		return nil
	}
}

// reporter returns a step that keeps the report on the Node. It puts back one that
// someone has changed only after a scan's time, as that can be another plugin.
func (p *plugin) reporter() func(context.Context) error {
	var last api.NodeReport
	var written time.Time
	return func(ctx context.Context) error {
		current, known := p.currentOffer()
		if !known {
			return nil
		}
		node := p.node.Load()
		onNode, _ := api.ReportOf(node)
		if reflect.DeepEqual(current.report, last) && (reflect.DeepEqual(onNode, last) || time.Since(written) < p.ScanInterval) {
			return nil
		}
		report, err := json.Marshal(current.report)
		if err != nil {
			return err
		}
		patch, err := json.Marshal(coreapply.Node(p.NodeName).WithAnnotations(map[string]string{api.GPUsAnnotation: string(report)}))
		if err != nil {
			return err
		}
		if _, err := p.client.CoreV1().Nodes().Patch(ctx, p.NodeName, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return fmt.Errorf("report the GPUs on the Node: %w", err)
		}
		klog.FromContext(ctx).Info("Offering GPUs", "count", len(current.gpus), "report", current.report)
		for _, gpu := range current.report.GPUs {
			isKnown := slices.ContainsFunc(onNode.GPUs, func(old api.GPUReport) bool { return old.Index == gpu.Index && old.State == gpu.State })
			if !isKnown && gpu.Message != "" {
				p.events.Eventf(node, corev1.EventTypeWarning, "GPU"+string(gpu.State), "GPU %d is not offered: %s", gpu.Index, gpu.Message)
			}
		}
		last, written = current.report, time.Now()
		return nil
	}
}
