//go:build !installed

package e2e

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

// admission says what becomes of a pod: "converted", "left" or "refused".
func (c cluster) admission(pod *corev1.Pod) string {
	switch pod = pod.DeepCopy(); {
	case c.Client.Create(c.ctx, pod, client.DryRunAll) != nil:
		return "refused"
	case len(api.PodClaims(pod)) > 0:
		return "converted"
	default:
		return "left"
	}
}

func TestOptingInAndOut(t *testing.T) {
	for mode, byDefault := range map[string]bool{"opt-out": true, "opt-in": false} {
		t.Run(mode, func(t *testing.T) {
			c := start(t, devcluster.Options{Nodes: []string{"A100-40GB"}, Values: []string{"conversion=" + mode}})
			type choice struct{ Namespace, Pod string }
			converts := map[choice]bool{
				{"unset", "unset"}: byDefault, {"true", "unset"}: true, {"false", "unset"}: false,
				{"unset", "true"}: true, {"false", "true"}: true,
				{"unset", "false"}: false, {"true", "false"}: false,
			}
			labelled := func(value string) map[string]string {
				if value == "unset" {
					return nil
				}
				return map[string]string{api.ConvertLabel: value}
			}
			for _, value := range []string{"unset", "true", "false"} {
				c.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: value, Labels: labelled(value)}})
			}
			expect := func(ifConverted string) {
				for given, converted := range converts {
					pod := pods.New("p", pods.Slices("1g.5gb", 1))
					pod.Namespace, pod.Labels = given.Namespace, labelled(given.Pod)
					want := map[bool]string{true: ifConverted, false: "left"}[converted]
					eventually(c, "admission in namespace "+given.Namespace+" of a pod labelled "+given.Pod, want, func() string { return c.admission(pod) })
				}
			}
			expect("converted")
			check.Error(t, c.Client.Create(c.ctx, pods.New("typo", pods.Slices("1g.5gb", 1), pods.Label(api.ConvertLabel, "no"))), `must be "true" or "false"`)
			c.Kill("webhook")
			expect("refused")
		})
	}
}

func TestBesideStaticMIG(t *testing.T) {
	c := start(t, devcluster.Options{Nodes: []string{"A100-40GB", "A100-40GB,A30-24GB"}})
	// This is what a kubelet reports for a device plugin.
	advertise := func(count string) {
		resources := `{"nvidia.com/mig-1g.5gb":"` + count + `","nvidia.com/mig-1g.6gb":"` + count + `","nvidia.com/mig-1g.5gb.shared":"` + count + `"}`
		c.kubectl("patch", "node", "node-1", "--subresource=status", "--type=merge", "-p", `{"status":{"capacity":`+resources+`,"allocatable":`+resources+`}}`)
	}
	offered := func() int {
		var published resourceapi.ResourceSliceList
		check.NoError(t, c.Client.List(c.ctx, &published, client.MatchingFields{"spec.nodeName": "node-1"}))
		return len(slices.DeleteFunc(published.Items, func(slice resourceapi.ResourceSlice) bool { return len(slice.Spec.Devices) == 0 }))
	}
	onlyThere := pods.New("only-there", pods.Slices("1g.6gb", 1))

	advertise("2")
	eventually(c, "the withdrawal of the node's GPUs", 0, offered)
	eventually(c, "the webhook's view", "left", func() string { return c.admission(onlyThere) })
	c.create(
		onlyThere.DeepCopy(),
		pods.New("selects-it", pods.Slices("1g.5gb", 1), pods.On("node-1")),
		pods.New("renamed", pods.Limit("nvidia.com/mig-1g.5gb.shared", "1")),
		pods.New("anywhere", pods.Slices("1g.5gb", 1)),
	)
	for pod, node := range map[string]string{"only-there": "node-1", "selects-it": "node-1", "renamed": "node-1", "anywhere": "node-0"} {
		c.runsOn(pod, node)
	}
	check.Equal(t, "layout", layout{"node-0/0 1g.5gb@6": "anywhere"}, c.layout())
	c.clear()

	advertise("0")
	eventually(c, "the return of the node's GPUs", 2, offered)
	eventually(c, "the webhook's view", "converted", func() string { return c.admission(onlyThere) })
	c.create(onlyThere)
	c.await(states{"only-there": "Running"})
	check.Equal(t, "layout", layout{"node-1/1 1g.6gb@0": "only-there"}, c.layout())
}
