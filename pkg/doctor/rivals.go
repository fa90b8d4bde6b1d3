package doctor

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/nodefit"
	"github.com/migslice/migslice/pkg/screen"
)

// The GPU Operator runs a program where its label is "true".
const (
	devicePluginLabel = "nvidia.com/gpu.deploy.device-plugin"
	migManagerLabel   = "nvidia.com/gpu.deploy.mig-manager"
)

// The DaemonSets' names in the GPU Operator, in NVIDIA's own charts and on GKE.
var (
	devicePluginName = regexp.MustCompile(`nvidia-(gpu-)?device-plugin(-daemonset|-(small|medium|large)-\w+)?$`)
	migManagerName   = regexp.MustCompile(`mig-manager`)
)

// checkRivals looks for others who hand out or cut the GPUs that our plugin serves.
func checkRivals(f *Facts) (found findings, ok string) {
	if found.lacks(f.Nodes.Err, f.ResourceSlices.Err) {
		return found, ""
	}
	hasDevicePlugin, hasMIGManager := f.runsOn(devicePluginName, devicePluginLabel), f.runsOn(migManagerName, migManagerLabel)
	withNVIDIADriver := nodesOf(f.NVIDIASlices.Value)
	var static, devicePlugins, managers, drivers []string
	for _, n := range f.nodes() {
		if n.served && len(api.StaticMIG(n.Node)) > 0 {
			static = append(static, n.Name)
			continue
		}
		// A node whose GPUs are all used whole is nobody's concern here.
		if !n.offers && len(n.report.GPUs) == len(n.gpus(api.GPUMIGOff)) {
			continue
		}
		if n.wholeGPUs() > 0 || hasDevicePlugin(n.Node) {
			devicePlugins = append(devicePlugins, n.Name)
		}
		if hasMIGManager(n.Node) {
			managers = append(managers, n.Name)
		}
		if withNVIDIADriver.Has(n.Name) {
			drivers = append(drivers, n.Name)
		}
	}
	turnOff := func(label string) screen.Step {
		return screen.Step{Text: "Keep it off those nodes. With the GPU Operator:", Command: "kubectl label node NODE --overwrite " + label + "=false"}
	}
	found.addFor(static, Problem, "a device plugin advertises MIG slices, so migslice offers nothing on", screen.Step{
		Text: "Drain the node, stop the device plugin and destroy its slices. If the node is to stay static, keep migslice's plugin off it with the chart's plugin.nodeSelector.",
	})
	found.addFor(devicePlugins, Problem, "a device plugin, which hands out any slice that it finds when it starts, runs on", turnOff(devicePluginLabel))
	found.addFor(managers, Problem, "a MIG manager, which destroys slices that are not in its configuration, runs on", turnOff(migManagerLabel))
	found.addFor(drivers, Problem, "NVIDIA's DRA driver also offers the GPUs of", screen.Step{Text: "Keep its GPU kubelet plugin off those nodes."})
	found.lacks(f.DaemonSets.Err, f.NVIDIASlices.Err)
	return found, "no device plugin, MIG manager or other driver shares the GPUs"
}

// runsOn returns a test for the nodes that a program is meant to run on.
func (f *Facts) runsOn(daemonSetName *regexp.Regexp, operatorLabel string) func(*corev1.Node) bool {
	var all []*nodefit.Rules
	for _, daemonSet := range f.DaemonSets.Value {
		if daemonSetName.MatchString(daemonSet.Name) {
			all = append(all, nodefit.Of(&corev1.Pod{Spec: daemonSet.Spec.Template.Spec}))
		}
	}
	return func(node *corev1.Node) bool {
		return node.Labels[operatorLabel] == "true" || slices.ContainsFunc(all, func(rules *nodefit.Rules) bool { return rules.Selects(node) })
	}
}
