package doctor

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/screen"
)

// wholeGPU is the resource under which a device plugin offers whole GPUs.
const wholeGPU = "nvidia.com/gpu"

// node is a Node with what migslice does on it.
type node struct {
	*corev1.Node
	report     api.NodeReport
	unreadable error
	// served means that a plugin of ours runs there, and offers that it offers GPUs.
	served, offers bool
}

// nodes ignores the report of a node that has no plugin any more. Where the plugins are
// no pods, a report has to do as the sign of one.
func (f *Facts) nodes() (all []node) {
	offering, withPlugin := nodesOf(f.ResourceSlices.Value), sets.New[string]()
	for _, pod := range f.podsOf(api.PluginName) {
		withPlugin.Insert(pod.Spec.NodeName)
	}
	for _, object := range f.Nodes.Value {
		n := node{Node: &object, offers: offering.Has(object.Name)}
		_, reported := n.Annotations[api.GPUsAnnotation]
		if n.served = n.offers || withPlugin.Has(n.Name) || withPlugin.Len() == 0 && reported; n.served {
			n.report, n.unreadable = api.ReportOf(n.Node)
		}
		all = append(all, n)
	}
	return all
}

func nodesOf(published []resourceapi.ResourceSlice) sets.Set[string] {
	names := sets.New[string]()
	for _, slice := range published {
		if len(slice.Spec.Devices) > 0 && slice.Spec.NodeName != nil {
			names.Insert(*slice.Spec.NodeName)
		}
	}
	return names
}

// labelledMIGCapable goes by NVIDIA's GPU Feature Discovery.
func (n node) labelledMIGCapable() bool {
	return n.Labels["nvidia.com/mig.capable"] == "true"
}

// hasGPUs also holds before a driver is there, by the labels of the GPU Operator.
func (n node) hasGPUs() bool {
	return len(n.report.GPUs) > 0 || n.labelledMIGCapable() || n.Labels["nvidia.com/gpu.present"] == "true"
}

func (n node) wholeGPUs() int {
	count := n.Status.Capacity[wholeGPU]
	return int(count.Value())
}

func (n node) hasDevicePlugin() bool {
	return n.wholeGPUs() > 0 || len(api.StaticMIG(n.Node)) > 0
}

// gpus names the node's GPUs that are in a state.
func (n node) gpus(state api.GPUState) (names []string) {
	for _, gpu := range n.report.GPUs {
		if gpu.State == state {
			names = append(names, withDetail(n.nameOf(gpu), gpu.Message))
		}
	}
	return names
}

func (n node) nameOf(gpu api.GPUReport) string {
	return fmt.Sprintf("%s GPU %d", n.Name, gpu.Index)
}

func checkPlugins(f *Facts) (found findings, ok string) {
	if found.lacks(f.Nodes.Err, f.ResourceSlices.Err) {
		return found, ""
	}
	var unreadable, failing, silent, unserved []string
	offering := 0
	for _, n := range f.nodes() {
		switch {
		case n.unreadable != nil:
			unreadable = append(unreadable, n.Name)
		case n.offers:
			offering++
		case n.hasDevicePlugin():
			// It is not ours to serve, or checkRivals has a word on it.
		case n.report.Problem != "" && n.hasGPUs():
			failing = append(failing, withDetail(n.Name, n.report.Problem))
		case slices.ContainsFunc(n.report.GPUs, func(gpu api.GPUReport) bool { return gpu.State == api.GPUReady && len(gpu.Withheld) == 0 }):
			silent = append(silent, n.Name)
		case !n.served && n.labelledMIGCapable():
			unserved = append(unserved, n.Name)
		}
	}
	readLog := func(text string) screen.Step { return f.readLog("kubelet-plugin", text) }
	found.addFor(f.unready(api.PluginName), Problem, "plugins are not ready, so their nodes get no slices and pods there cannot end", readLog("Read their logs."))
	found.addFor(failing, Problem, "nodes with GPUs offer nothing", readLog("Check NVIDIA's driver there, and the chart's value driver.root."))
	found.addFor(silent, Problem, "nodes report ready GPUs but have no ResourceSlice", readLog("The plugin has stopped, or may not write them. Check that it runs."))
	found.addFor(unreadable, Problem, "the annotation "+api.GPUsAnnotation+" cannot be read on", screen.Step{Text: "Restart the plugin there, which writes it anew."})
	if offering == 0 && len(found) == 0 {
		found.add(Problem, "no node offers a MIG profile", readLog("Check that the plugin runs on the GPU nodes, and that the chart's driver.root is right."))
	}
	found.addFor(unserved, Note, "nodes with MIG-capable GPUs have no plugin", screen.Step{Text: "To use them, make them match the chart's plugin.nodeSelector."})
	found.lacks(f.Programs.Err)
	return found, "GPUs are on offer on " + screen.Count(offering, "node")
}

func checkMIGMode(f *Facts) (found findings, ok string) {
	if found.lacks(f.Nodes.Err) {
		return found, ""
	}
	var off, pending []string
	total := 0
	for _, n := range f.nodes() {
		// GPUs that a device plugin offers whole are meant to be off.
		if len(n.gpus(api.GPUMIGOff)) > n.wholeGPUs() {
			off = append(off, n.gpus(api.GPUMIGOff)...)
		}
		pending, total = append(pending, n.gpus(api.GPUResetPending)...), total+len(n.report.GPUs)-len(n.gpus(api.GPUMIGOff))
	}
	found.addFor(off, Problem, "MIG mode is off", screen.Step{
		Text: "Set the chart's value enableMIG, or run `nvidia-smi -mig 1 -i INDEX` on the node. Keep the plugin off nodes whose GPUs have no MIG mode with plugin.nodeSelector.",
	})
	found.addFor(pending, Problem, "MIG mode waits for a reset", screen.Step{Text: "Stop what uses the GPU and run `nvidia-smi --gpu-reset -i INDEX`, or reboot the node."})
	return f.unlessUnreported(found), "on for " + screen.Count(total, "GPU")
}

func checkGPUs(f *Facts) (found findings, ok string) {
	if found.lacks(f.Nodes.Err) {
		return found, ""
	}
	var unhealthy, cordoned []string
	withheld := map[api.WithheldReason][]string{}
	for _, n := range f.nodes() {
		unhealthy, cordoned = append(unhealthy, n.gpus(api.GPUUnhealthy)...), append(cordoned, n.gpus(api.GPUCordoned)...)
		for _, gpu := range n.report.GPUs {
			for _, place := range gpu.Withheld {
				withheld[place.Reason] = append(withheld[place.Reason], withDetail(fmt.Sprintf("%s %s at %d", n.nameOf(gpu), place.Profile, place.Start), place.Message))
			}
		}
	}
	reset := screen.Step{Text: "Drain the GPU, reset or replace it, and uncordon it.", Command: "kubectl migslice drain NODE GPU"}
	found.addFor(unhealthy, Problem, "GPUs are unhealthy", reset)
	found.addFor(withheld[api.WithheldFailing], Problem, "creating a slice fails", reset)
	found.addFor(withheld[api.WithheldStuck], Problem, "slices of ended pods cannot be destroyed",
		screen.Step{Text: "End the process that still uses the slice; `nvidia-smi` on the node lists it. The plugin then destroys the slice."})
	found.addFor(withheld[api.WithheldForeign], Note, "slices that migslice did not make take up slots", screen.Step{Text: "If nothing needs them, destroy them with `nvidia-smi mig`."})
	found.addFor(cordoned, Note, "GPUs are cordoned", screen.Step{Text: "When the work on them is done, uncordon them.", Command: "kubectl migslice uncordon NODE GPU"})
	return f.unlessUnreported(found), "none is unhealthy, cordoned or partly withheld"
}

// unlessUnreported keeps a check that goes by reports from passing for want of any.
func (f *Facts) unlessUnreported(found findings) findings {
	if !slices.ContainsFunc(f.nodes(), func(n node) bool { return len(n.report.GPUs) > 0 }) {
		found.add(Unchecked, "no plugin has reported a GPU", screen.Step{})
	}
	return found
}
