package status

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/screen"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/pods"
)

func TestOneGPUWithoutAReport(t *testing.T) {
	c := &cluster{t: t}
	c.node("node-0", "A100-40GB")
	c.run("ns", "p1", "node-0", "gpu-0-1g5gb-0-0")
	c.run("ns", "server-7d9f8-abcde", "node-0", "gpu-0-1g5gb-1-1")
	shared := c.run("ns", "train", "node-0", "gpu-0-3g20gb-4-7")
	shared.Status.ReservedFor = append(shared.Status.ReservedFor, resourceapi.ResourceClaimConsumerReference{Name: "eval"})
	c.pending("big", full)
	check.Equal(t, "picture", `node-0  Test GPU
  0 [p1 =====|ser~bcde|........|........|train 3g.20gb =====================]

NODE     GPU   PROFILE   SLOTS   NAMESPACE   POD
node-0   0     1g.5gb    0       ns          p1
node-0   0     1g.5gb    1       ns          server-7d9f8-abcde
node-0   0     3g.20gb   4-7     ns          train,eval

GPUs      1 on 1 node
Slots     6 in use (=), 2 free (.)
Fits now  2 x 1g.5gb, 1 x 1g.5gb+me, 1 x 1g.10gb, 1 x 2g.10gb, 0 x 3g.20gb,
          0 x 4g.20gb, 0 x 7g.40gb

NAMESPACE   WAITING   REASON       MESSAGE
default     big       NoCapacity   no eligible node has room for 1 x 7g.40gb
`, c.draw(Query{}, View{}))
}

func TestEveryKindOfSlot(t *testing.T) {
	c := &cluster{t: t}
	withheld := func(reason api.WithheldReason, start int) api.Withheld {
		return api.Withheld{Slice: geometry.Slice{Profile: "2g.10gb", Start: start, Size: 2}, Reason: reason}
	}
	node := c.node("node-0", "A100-40GB:5",
		api.GPUReport{State: api.GPUReady, Withheld: []api.Withheld{withheld(api.WithheldForeign, 0), withheld(api.WithheldStuck, 2), withheld(api.WithheldFailing, 4)}},
		api.GPUReport{State: api.GPUUnhealthy, Message: "Xid\x1b[2J\n79"}, api.GPUReport{State: api.GPUMIGOff})
	node.Annotations[api.CordonPrefix+"GPU-3"] = ""
	c.run("ns", "victim", "node-0", "gpu-1-1g5gb-0-0")
	c.run("ns", "last", "node-0", "gpu-4-1g5gb-6-6")
	c.allocate("default", "new", "node-0", "gpu-4-2g10gb-0-1")
	c.pending("new", placed)
	c.allocate("default", "ended", "node-0", "gpu-4-2g10gb-2-3")
	check.Contains(t, c.draw(Query{}, View{}), `
  0 [#foreign 2g.10gb |!stuck 2g.10gb !!|????????|????????|........|........]
  1 [victim =|xxxxxxxx|xxxxxxxx|xxxxxxxx|xxxxxxxx|xxxxxxxx|xxxxxxxx|xxxxxxxx]
  2 [////////|////////|////////|////////|////////|////////|////////|////////]
  3 [////////|////////|////////|////////|////////|////////|////////|////////]
  4 [new 2g.10gb +++++|........|........|........|........|last ===|________]
`, `
Slots     2 in use (=), 2 foreign (#), 2 stuck (!), 2 starting (+), 6 free (.),
          7 unhealthy (x), 16 not offered (/), 2 failing (?), 1 unusable (_)
Fits now  5 x 1g.5gb, 2 x 1g.5gb+me, 3 x 1g.10gb, 2 x 2g.10gb, 0 x 3g.20gb,
          0 x 4g.20gb, 0 x 7g.40gb
Notes     node-0 GPU 0: Foreign 2g.10gb at 0-1
          node-0 GPU 0: Stuck 2g.10gb at 2-3
          node-0 GPU 0: Failing 2g.10gb at 4-5
          node-0 GPU 1: Unhealthy: Xid [2J 79
          node-0 GPU 2: MIGOff
          node-0 GPU 3: Cordoned
`)
}

func TestFits(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*cluster, *corev1.Node)
		want   Fits
	}{
		"empty": {func(*cluster, *corev1.Node) {}, Fits{"1g.6gb": 4, "1g.6gb+me": 1, "2g.12gb": 2, "2g.12gb+me": 1, "4g.24gb": 1}},
		"the media engines are taken": {func(c *cluster, _ *corev1.Node) { c.run("ns", "p", "n", "gpu-0-1g6gb-me-0-0") },
			Fits{"1g.6gb": 3, "1g.6gb+me": 0, "2g.12gb": 1, "2g.12gb+me": 0, "4g.24gb": 0}},
		"a user's own claim holds without a pod": {func(c *cluster, _ *corev1.Node) { c.allocate("ns", "p", "n", "gpu-0-4g24gb-0-3").OwnerReferences = nil },
			Fits{"1g.6gb": 0, "1g.6gb+me": 0, "2g.12gb": 0, "2g.12gb+me": 0, "4g.24gb": 0}},
		"the node is cordoned": {func(_ *cluster, node *corev1.Node) { node.Spec.Unschedulable = true },
			Fits{"1g.6gb": 0, "1g.6gb+me": 0, "2g.12gb": 0, "2g.12gb+me": 0, "4g.24gb": 0}},
	} {
		t.Run(name, func(t *testing.T) {
			c := &cluster{t: t}
			test.change(c, c.node("n", "A30-24GB"))
			check.Equal(t, "fits", test.want, c.build(Query{}).Fits)
		})
	}
}

func TestBadReportsAreDrawnAround(t *testing.T) {
	for _, report := range []string{
		`{`,
		`{"gpus":[{"index":0,"state":"Ready","slots":-1,"withheld":[{"start":-1,"size":1},{"start":1,"size":9223372036854775807}]}]}`,
		`{"gpus":[{"index":1,"state":"Unhealthy"},{"index":2,"state":"Newer","slots":1000000000,"withheld":[{"start":0,"size":1,"reason":"Newer"}]}]}`,
	} {
		c := &cluster{t: t}
		c.node("n", "A30-24GB").Annotations[api.GPUsAnnotation] = report
		check.Contains(t, c.draw(Query{}, View{}), "4 free (.)", "1 x 4g.24gb")
	}
}

func TestQuery(t *testing.T) {
	c := &cluster{t: t}
	c.node("a", "A30-24GB")
	c.node("b", "A30-24GB")
	c.run("mine", "own", "a", "gpu-0-2g12gb-0-1")
	c.run("theirs", "secret", "b", "gpu-0-4g24gb-0-3")
	c.pending("secret-waiter", full)

	mine := c.build(Query{Namespace: "mine"})
	check.Equal(t, "what fits beside everybody's slices", 1, mine.Fits["2g.12gb"])
	if all := string(c.encode(mine)) + c.draw(Query{Namespace: "mine"}, View{}); strings.Contains(all, "secret") || strings.Contains(all, "theirs") {
		t.Errorf("Another namespace is named in:\n%s", all)
	}

	b := c.build(Query{Nodes: []string{"b"}})
	check.Equal(t, "GPUs, slices and room of one node", []int{1, 1, 0}, []int{len(b.GPUs), len(b.Slices), b.Fits["1g.6gb"]})
	_, err := Query{Nodes: []string{"c"}}.Build(c.Snapshot)
	check.Error(t, err, `no node named "c"`)

	c.Denied.OtherNamespaces = true
	check.Equal(t, "picture for a namespace's user", `The GPUs are left out, as you may not see the whole cluster.

NODE   GPU   PROFILE   SLOTS   NAMESPACE   POD
a      0     2g.12gb   0-1     mine        own
`, c.draw(Query{Namespace: "mine"}, View{}))
	check.Contains(t, c.draw(Query{Home: "empty"}, View{}), "No slices exist in namespace empty.")
}

func TestGPUWithoutItsPlugin(t *testing.T) {
	c := &cluster{t: t}
	c.node("n", "A30-24GB", api.GPUReport{State: api.GPUReady})
	c.ResourceSlices = nil
	check.Contains(t, c.draw(Query{}, View{}), "0 free (.), 4 not offered (/)", "n GPU 0: in no ResourceSlice")
}

func TestNodesWithoutGPUs(t *testing.T) {
	c := &cluster{t: t}
	for _, name := range []string{"b", "a"} {
		c.Nodes = append(c.Nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{api.GPUsAnnotation: `{"problem":"no driver"}`}}})
	}
	check.Contains(t, c.draw(Query{Nodes: []string{"b"}}, View{}), "No node offers a GPU", "no GPU on b: no driver")
	c.node("n", "A30-24GB")
	check.Contains(t, c.draw(Query{}, View{}), "1 on 1 node", "no GPU on a, b: no driver")
}

func TestWaiters(t *testing.T) {
	c := &cluster{t: t, Snapshot: Snapshot{Denied: Denied{ResourceSlices: true}, Pods: []*corev1.Pod{pods.New("no-gpu")}}}
	c.pending("placed", placed)
	c.pending("new", corev1.PodCondition{}, pods.Gate(api.Gate))
	c.pending("gated", corev1.PodCondition{}, pods.Gate("example.com/hold"))
	c.pending("queued", corev1.PodCondition{}, pods.Gate("kueue.x-k8s.io/admission"))
	c.pending("full", corev1.PodCondition{Status: corev1.ConditionFalse, Reason: api.ReasonNoCapacity, Message: "a\x1b[2J\tb\nc"})
	var table screen.Page
	c.build(Query{}).Draw(&table, View{})
	check.Equal(t, "table", `The GPUs are left out, as you may not see the whole cluster.

No slices exist.

NAMESPACE   WAITING   REASON       MESSAGE
default     full      NoCapacity   a [2J b c
default     gated     Gated        held by scheduling gate example.com/hold
default     new       Pending      the pod's claims, its admission by Kueue or its turn are still to come
default     queued    Queued       Kueue has not admitted the pod
`, table.String())
}

func TestEmptyListsAreNotNull(t *testing.T) {
	c := &cluster{t: t}
	check.Equal(t, "JSON", `{"slices":[],"waiting":[],"gpus":[],"fits":{}}`, string(c.encode(c.build(Query{}))))
	check.Contains(t, c.draw(Query{}, View{}), "No node offers a GPU")
	c.Denied.ResourceSlices = true
	check.Equal(t, "JSON without the GPUs", `{"slices":[],"waiting":[]}`, string(c.encode(c.build(Query{}))))
}

func TestManyGPUs(t *testing.T) {
	c := large(t, 10, 30)
	c.pending("queued", corev1.PodCondition{}, pods.Gate("kueue.x-k8s.io/admission"))
	check.Equal(t, "picture", `node-000 =======_ =======_ =======_ =======_ =======_ =======_ =======_ =======_
  and 8 more like it, up to node-008
node-009 ........ ........ ........ ........ ........ ........ ........ ........

GPUs      80 on 10 nodes
Slots     504 in use (=), 64 free (.), 72 unusable (_)
Fits now  56 x 1g.5gb, 8 x 1g.5gb+me, 32 x 1g.10gb, 24 x 2g.10gb, 16 x 3g.20gb,
          8 x 4g.20gb, 8 x 7g.40gb

WAITING   REASON       FOR EXAMPLE
30        NoCapacity   default/w0: no eligible node has room for 1 x 7g.40gb
1         Queued       default/queued: Kueue has not admitted the pod
`, c.draw(Query{}, View{}))
	check.Contains(t, c.draw(Query{}, View{Full: true}), "  7 [p-8-49 =|", "default     p-8-55", "default     w29")

	for _, height := range []int{100, 20, 9, 3} {
		picture := c.draw(Query{}, View{Full: height == 100, Height: height})
		if lines := strings.Count(picture, "\n"); lines > height {
			t.Errorf("%d lines are drawn where there is room for %d", lines, height)
		}
		check.Contains(t, picture, "80 on 10 nodes", "Fits now")
	}
}
