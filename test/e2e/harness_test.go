// Package e2e tests migslice from end to end. By default each test starts a
// development cluster (`make test-e2e`). With the build tag "installed" the tests
// take turns on the cluster of $KUBECONFIG (`make test-installed`).
package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/inventory"
	"github.com/migslice/migslice/pkg/status"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/devcluster"
)

const (
	patience     = 2 * time.Minute
	pollInterval = 50 * time.Millisecond
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	m.Run()
}

// cluster is the cluster under test. Its methods fail the test on an error.
type cluster struct {
	backend
	Clientset kubernetes.Interface
	Client    client.Client
	// node is the name of the first node with GPUs. In places it reads "node-0".
	node string

	t   *testing.T
	ctx context.Context
}

func checkout(t *testing.T) string {
	t.Helper()
	root, err := filepath.Abs("../..")
	check.NoError(t, err)
	return root
}

// run is t.Run for steps that share the cluster.
func (c cluster) run(name string, test func(cluster)) {
	c.t.Run(name, func(t *testing.T) {
		c.t = t
		test(c)
	})
}

// eventually waits until get returns want.
func eventually[T any](c cluster, what string, want T, get func() T) {
	c.t.Helper()
	var diff string
	err := wait.PollUntilContextTimeout(c.ctx, pollInterval, patience, true, func(context.Context) (bool, error) {
		diff = check.Diff(want, get())
		return diff == "", nil
	})
	if err != nil {
		c.t.Fatalf("Gave up on %s (-want +got):\n%s", what, diff)
	}
}

func (c cluster) kubectl(args ...string) string {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.ctx, 2*patience)
	defer cancel()
	output, err := c.Kubectl(ctx, args...).CombinedOutput()
	if err != nil {
		c.t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}

// refused runs a kubectl command that must fail, and returns what it printed.
func (c cluster) refused(args ...string) string {
	c.t.Helper()
	output, err := c.Kubectl(c.ctx, args...).CombinedOutput()
	if err == nil {
		c.t.Fatalf("kubectl %s succeeded:\n%s", strings.Join(args, " "), output)
	}
	return string(output)
}

func (c cluster) apply(example string) string {
	c.t.Helper()
	return c.kubectl("apply", "-f", "examples/"+example)
}

func (c cluster) create(objects ...client.Object) {
	c.t.Helper()
	for _, object := range objects {
		check.NoError(c.t, c.Client.Create(c.ctx, object))
	}
}

// cleanUp deletes what kubectl's arguments name when the test ends.
func (c cluster) cleanUp(args ...string) {
	c.t.Cleanup(func() { c.kubectl(append([]string{"delete", "--ignore-not-found"}, args...)...) })
}

func (c cluster) deletePods(names ...string) {
	c.t.Helper()
	for _, name := range names {
		check.NoError(c.t, c.Clientset.CoreV1().Pods(metav1.NamespaceDefault).Delete(c.ctx, name, metav1.DeleteOptions{}))
	}
}

// clear deletes all pods and checks that nothing of theirs stays.
func (c cluster) clear() {
	c.t.Helper()
	check.NoError(c.t, c.Client.DeleteAllOf(c.ctx, &corev1.Pod{}, client.InNamespace(metav1.NamespaceDefault)))
	eventually(c, "the pods' deletion", nil, c.states)
	c.awaitNothingLeft()
}

func (c cluster) awaitNothingLeft() {
	c.t.Helper()
	eventually(c, "the slices' destruction", nil, c.hardware)
	eventually(c, "the claims' deletion", 0, func() int { return len(c.claims()) })
}

func (c cluster) pod(name string) *corev1.Pod {
	c.t.Helper()
	pod, err := c.Clientset.CoreV1().Pods(metav1.NamespaceDefault).Get(c.ctx, name, metav1.GetOptions{})
	check.NoError(c.t, err)
	return pod
}

func (c cluster) claims() []resourceapi.ResourceClaim {
	c.t.Helper()
	claims, err := c.Clientset.ResourceV1().ResourceClaims(metav1.NamespaceAll).List(c.ctx, metav1.ListOptions{})
	check.NoError(c.t, err)
	return claims.Items
}

// states maps each pod to its phase or, while it has no slices, to the reason. A pod behind
// the gates of others is SchedulingGated, whether or not it has been told so yet.
type states = map[string]string

func (c cluster) states() states {
	c.t.Helper()
	pods, err := c.Clientset.CoreV1().Pods(metav1.NamespaceDefault).List(c.ctx, metav1.ListOptions{})
	check.NoError(c.t, err)
	all := states{}
	for _, pod := range pods.Items {
		all[pod.Name] = string(pod.Status.Phase)
		if allocated := api.Condition(&pod, api.AllocatedCondition); allocated.Status == corev1.ConditionFalse &&
			allocated.Reason != api.ReasonQueued && allocated.Reason != api.ReasonGated {
			all[pod.Name] = allocated.Reason
		} else if len(pod.Spec.SchedulingGates) > 0 {
			all[pod.Name] = corev1.PodReasonSchedulingGated
		}
	}
	return all
}

// await waits for the states of the named pods, whatever those of others.
func (c cluster) await(want states) {
	c.t.Helper()
	eventually(c, "the pods' states", want, func() states {
		all, named := c.states(), states{}
		for name := range want {
			named[name] = all[name]
		}
		return named
	})
}

// tally counts the pods in each state.
func (c cluster) tally() map[string]int {
	c.t.Helper()
	counts := map[string]int{}
	for _, state := range c.states() {
		counts[state]++
	}
	return counts
}

func (c cluster) place(node string, slice geometry.Slice) string {
	if node == c.node {
		node = "node-0"
	}
	return fmt.Sprintf("%s/%d %s@%d", node, slice.GPU, slice.Profile, slice.Start)
}

// hardware maps the place of each slice on the emulated GPUs to its MIG UUID.
func (c cluster) hardware() map[string]string {
	c.t.Helper()
	instances, err := devcluster.Instances(c.machines())
	check.NoError(c.t, err)
	uuids := map[string]string{}
	for _, instance := range instances {
		uuids[c.place(instance.Node, instance.Slice)] = ""
		for _, compute := range instance.Compute {
			uuids[c.place(instance.Node, instance.Slice)] += compute.UUID
		}
	}
	return uuids
}

// layout maps places to the pods that have a slice there.
type layout = map[string]string

// layout reads the claims, and checks that the GPUs say the same. The cluster
// must be at rest.
func (c cluster) layout() layout {
	c.t.Helper()
	report, err := status.Read(c.ctx, c.Clientset, metav1.NamespaceAll)
	check.NoError(c.t, err)
	pods, uuids := layout{}, map[string]string{}
	for _, slice := range report.Slices {
		pods[c.place(slice.Node, slice.Slice)] += slice.Pod
		uuids[c.place(slice.Node, slice.Slice)] = slice.UUID
	}
	check.Equal(c.t, "slices in the claims, against those on the GPUs", c.hardware(), uuids)
	return pods
}

func (c cluster) statusJSON(args ...string) (report status.Report) {
	c.t.Helper()
	check.NoError(c.t, json.Unmarshal([]byte(c.kubectl(append([]string{"migslice", "status", "-o", "json"}, args...)...)), &report))
	return report
}

// report returns what a node's plugin says of its GPUs.
func (c cluster) report(name string) api.NodeReport {
	c.t.Helper()
	node, err := c.Clientset.CoreV1().Nodes().Get(c.ctx, name, metav1.GetOptions{})
	check.NoError(c.t, err)
	report, err := api.ReportOf(node)
	check.NoError(c.t, err)
	return report
}

// awaitGPUs waits until a node's GPUs are in the states given, each followed by the
// reasons of its withheld places, and until just the Ready ones are on offer.
func (c cluster) awaitGPUs(node string, want ...string) {
	c.t.Helper()
	eventually(c, "the GPUs of "+node, want, func() (got []string) {
		offered := c.offer(node)
		for _, gpu := range c.report(node).GPUs {
			state := string(gpu.State)
			i := slices.IndexFunc(offered, func(other geometry.GPU) bool { return other.Index == gpu.Index })
			if (i >= 0) != (gpu.State == api.GPUReady) {
				state += " but not in the ResourceSlices"
			}
			for _, place := range gpu.Withheld {
				if state += " " + string(place.Reason); i >= 0 && slices.Contains(ptr.Deref(offered[i].Shape(place.Profile), geometry.Shape{}).Starts, place.Start) {
					state += " but offered"
				}
			}
			got = append(got, state)
		}
		return got
	})
}

func (c cluster) offer(node string) []geometry.GPU {
	c.t.Helper()
	var published resourceapi.ResourceSliceList
	check.NoError(c.t, c.Client.List(c.ctx, &published, client.MatchingFields{"spec.nodeName": node}))
	pool := inventory.Pool{}
	for _, slice := range published.Items {
		pool[slice.Name] = &slice
	}
	return pool.GPUs()
}

// events returns the messages of an object's events with a reason.
func (c cluster) events(name, reason string) (messages string) {
	c.t.Helper()
	var events corev1.EventList
	check.NoError(c.t, c.Client.List(c.ctx, &events, client.MatchingFields{"involvedObject.name": name, "reason": reason}))
	for _, event := range events.Items {
		messages += event.Message + "\n"
	}
	return messages
}

func (c cluster) awaitEvent(name, reason, part string) {
	c.t.Helper()
	eventually(c, fmt.Sprintf("an event %s of %s with %q", reason, name, part), true, func() bool { return strings.Contains(c.events(name, reason), part) })
}

// awaitSliceFailure checks that a pod has failed as a disruption, for a cause.
func (c cluster) awaitSliceFailure(name, cause string) {
	c.t.Helper()
	eventually(c, "the phase of "+name, corev1.PodFailed, func() corev1.PodPhase { return c.pod(name).Status.Phase })
	disruption := api.Condition(c.pod(name), corev1.DisruptionTarget)
	check.Equal(c.t, "reason of the disruption", api.ReasonSliceFailed, disruption.Reason)
	check.Contains(c.t, disruption.Message, cause)
	c.awaitEvent(name, api.ReasonSliceFailed, cause)
}
