package allocator

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/quota"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/pods"
)

const byZone = "topologyKey: zone, labelSelector: {matchLabels: {app: web}}"

var web = pods.Label("app", "web")

// zonedRig has node-0 and node-1 in one zone, and node-2 in another.
func zonedRig(t *testing.T) *rig {
	r := startedRig(t, a100, a100, a100)
	for i, zone := range []string{"a", "a", "b"} {
		r.editNode(fmt.Sprint("node-", i), func(node *corev1.Node) { node.Labels["zone"] = zone })
	}
	return r
}

func TestRulesAboutOtherPods(t *testing.T) {
	elsewhere := func(pod *corev1.Pod) { pod.Namespace = "other" }
	against := func(more string) string {
		return "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{" + byZone + more + "}]}}"
	}
	spread := func(more string) string {
		return "topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, " + byZone + more + "}]"
	}
	const with = "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{" + byZone + "}]}}"
	const ruledOut = "NodeConstraints: the nodes with room for 1 x 1g.5gb are ruled out by: "
	for name, tc := range map[string]struct {
		residents [][]pods.Option
		spec      string
		want      string
	}{
		"anti-affinity covers the zone":    {[][]pods.Option{{web, boundTo("node-1")}}, against(""), "node-2 0@0"},
		"anti-affinity stays in namespace": {[][]pods.Option{{web, boundTo("node-1"), elsewhere}}, against(""), "node-0 0@0"},
		"unless it selects others":         {[][]pods.Option{{web, boundTo("node-1"), elsewhere}}, against(", namespaceSelector: {}"), "node-2 0@0"},
		"a resident's anti-affinity":       {[][]pods.Option{{boundTo("node-1"), pods.Spec(against(""))}}, "{}", "node-2 0@0"},
		"affinity":                         {[][]pods.Option{{web, boundTo("node-2")}}, with, "node-2 0@0"},
		"affinity to its own kind":         {nil, with, "node-0 0@0"},
		"preferred affinity": {
			[][]pods.Option{{web, boundTo("node-2")}},
			"affinity: {podAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {" + byZone + "}}]}}", "node-2 0@0",
		},
		"spread":                {[][]pods.Option{{web, boundTo("node-1")}}, spread(""), "node-2 0@0"},
		"spread, too few zones": {[][]pods.Option{{web, boundTo("node-1")}, {web, boundTo("node-2")}}, spread(", minDomains: 3"), ruledOut + "topology spread on 3 node(s)"},
		"spread over selected nodes only": {
			[][]pods.Option{{web, boundTo("node-1")}}, "{nodeSelector: {zone: a}, " + spread("") + "}", "node-0 0@0",
		},
		"spread over all nodes": {
			[][]pods.Option{{web, boundTo("node-1")}}, "{nodeSelector: {zone: a}, " + spread(", nodeAffinityPolicy: Ignore") + "}", ruledOut + "topology spread on 2 node(s)",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := zonedRig(t)
			for i, options := range tc.residents {
				r.add(fmt.Sprint("resident-", i), options...)
			}
			r.add("p", web, claim(small, 1), pods.Spec(tc.spec))
			r.expect(outcomes{"p": tc.want})
		})
	}
}

func TestSelectorsFollowLabels(t *testing.T) {
	for _, selector := range []string{
		"matchLabels: {app: web}",
		"matchLabels: {app: web, tier: front}",
		"matchExpressions: [{key: app, operator: In, values: [cache, web]}]",
		"matchExpressions: [{key: app, operator: NotIn, values: [db]}]",
		"matchExpressions: [{key: tier, operator: Exists}, {key: app, operator: NotIn, values: [db]}]",
	} {
		t.Run(selector, func(t *testing.T) {
			r, db := zonedRig(t), pods.Label("app", "db")
			wary := pods.Spec("affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {" + selector + "}}]}}")
			r.add("resident", db, pods.Label("tier", "front"), boundTo("node-1"))
			r.edit("resident", web)
			r.add("first", db, claim(small, 1), wary)
			r.expect(outcomes{"first": "node-2 0@0"})
			r.edit("resident", db)
			r.add("second", db, claim(small, 1), wary)
			r.expect(outcomes{"second": "node-0 0@0"})
		})
	}
}

func TestHardSpreadWaitsForEachBinding(t *testing.T) {
	r := zonedRig(t)
	for _, name := range []string{"a", "b"} {
		r.add(name, web, claim(small, 1), pods.Spec("topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, "+byZone+"}]"))
	}
	r.expect(outcomes{"a": "node-0 0@0", "b": ""})
	r.edit("a", boundTo("node-0"))
	r.expect(outcomes{"b": "node-2 0@0"})
}

func TestSoftTaintIsAvoided(t *testing.T) {
	r := startedRig(t, a100, a100)
	r.editNode("node-0", func(node *corev1.Node) {
		node.Spec.Taints = []corev1.Taint{{Key: "busy", Effect: corev1.TaintEffectPreferNoSchedule}}
	})
	r.add("first", claim(whole, 1))
	r.add("second", claim(whole, 1))
	r.expect(outcomes{"first": "node-1 0@0", "second": "node-0 0@0"})
}

func (r *rig) addClaim(name, devices string) {
	object := pods.Claim(name, devices)
	object.UID = types.UID(name + "-claim")
	r.setClaim(object)
}

func TestSmallestProfileWinsAcrossNodes(t *testing.T) {
	r := startedRig(t, "A30-24GB", "H200-141GB")
	r.addClaim("c", `requests: [{name: a, exactly: {deviceClassName: mig.migslice.dev, selectors: [{cel: {expression: 'device.capacity["gpu.nvidia.com"].memory.compareTo(quantity("15Gi")) >= 0'}}]}}]`)
	r.add("p", pods.Using("c"))
	r.expect(outcomes{"p": "node-1 0@0"})
}

func TestSharedClaimIsPlacedAndChargedOnce(t *testing.T) {
	r := startedRig(t, a100, a100)
	r.setQuota(quotaOfWholeGPUs("2"))
	r.addClaim("c", "requests: [{name: a, exactly: {deviceClassName: 7g.40gb.migslice.dev}}]")
	r.add("first", pods.Using("c"), pods.On("node-1"))
	r.add("second", pods.Using("c"))
	r.add("elsewhere", pods.Using("c"), pods.On("node-0"))
	r.add("own", claim(whole, 1))
	r.expect(outcomes{
		"first": "node-1 0@0", "second": "node-1 0@0", "own": "node-0 0@0",
		"elsewhere": "NodeConstraints: the nodes that offer the slices of ResourceClaim c are ruled out by: a shared claim on another node on 1 node(s), node selector or affinity on 1 node(s); the pod selects by kubernetes.io/hostname",
	})
}

func TestQuotaScopes(t *testing.T) {
	r := startedRig(t, a100)
	r.setQuota(&corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "low"},
		Spec: corev1.ResourceQuotaSpec{
			Hard:   corev1.ResourceList{"requests." + api.ResourceName(small): resource.MustParse("1")},
			Scopes: []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeNotBestEffort, corev1.ResourceQuotaScopeNotTerminating},
			ScopeSelector: &corev1.ScopeSelector{MatchExpressions: []corev1.ScopedResourceSelectorRequirement{
				{ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: corev1.ScopeSelectorOpIn, Values: []string{"low"}},
			}},
		},
	})
	cpu, low := pods.Limit("cpu", "100m"), pods.Spec("priorityClassName: low")
	r.add("other-class", claim(small, 1), cpu)
	r.add("best-effort", claim(small, 1), low)
	r.add("terminating", claim(small, 1), cpu, low, pods.Spec("activeDeadlineSeconds: 9"))
	r.add("counted", claim(small, 1), cpu, low)
	r.add("over", claim(small, 1), cpu, low)
	r.expect(outcomes{
		"counted": "node-0 0@3",
		"over":    "OverQuota: ResourceQuota low allows 1 of requests.nvidia.com/mig-1g.5gb, which leaves no room for 1 more",
	})
	r.edit("counted", succeeded)
	r.expect(outcomes{"over": "node-0 0@3"})
}

func TestTrimmedPodKeepsItsScope(t *testing.T) {
	bestEffort := &corev1.ResourceQuota{Spec: corev1.ResourceQuotaSpec{Scopes: []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeBestEffort}}}
	for resources, want := range map[string]bool{
		"{}":                                     true,
		"{requests: {cpu: 1}, limits: {cpu: 1}}": false,
		"{requests: {cpu: 0}, limits: {cpu: 1}}": false,
	} {
		pod := pods.New("p", pods.Spec("containers: [{name: main, resources: "+resources+"}]"))
		trimPod(pod)
		check.Equal(t, "best effort with "+resources, want, quota.InScope(bestEffort, pod))
	}
}

func TestAllocatedClaimCountsWithoutAPod(t *testing.T) {
	r := startedRig(t, a100, a100)
	r.setQuota(quotaOfWholeGPUs("1"))
	kept := pods.Claim("kept", "{}")
	kept.Status.Allocation = allocation([]api.AllocatedDevice{{Node: "node-0", Slice: geometry.Slice{Profile: whole, Size: 8}}})
	r.setClaim(kept)
	r.add("p", claim(whole, 1))
	r.expect(outcomes{"p": "OverQuota: ResourceQuota q allows 1 of requests.nvidia.com/mig-7g.40gb, which leaves no room for 1 more"})
	r.removeClaim(kept)
	r.expect(outcomes{"p": "node-0 0@0"})
}

func TestExtendedResourceOfADeviceClass(t *testing.T) {
	r := startedRig(t, a100)
	r.add("p", claim(small, 1), pods.Limit("example.com/nic", "1"))
	r.expect(outcomes{"p": "NoCapacity: the nodes with room for 1 x 1g.5gb have too little: example.com/nic"})
	r.setClass(&resourceapi.DeviceClass{Spec: resourceapi.DeviceClassSpec{ExtendedResourceName: new("example.com/nic")}})
	r.expect(outcomes{"p": "node-0 0@0"})
}

func quotaOfWholeGPUs(count string) *corev1.ResourceQuota {
	return &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "q"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"requests." + api.ResourceName(whole): resource.MustParse(count)}},
	}
}
