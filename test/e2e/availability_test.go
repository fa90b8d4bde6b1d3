//go:build installed

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/pods"
)

// keepCreating sends MIG pods through admission until stop is called, which
// checks that every one was converted.
func (c cluster) keepCreating() (stop func()) {
	done := make(chan struct{})
	var group sync.WaitGroup
	var failures []error
	attempts := 0
	group.Go(func() {
		for running := true; running; attempts++ {
			pod := pods.New("probe", oneSlot)
			if err := c.Client.Create(c.ctx, pod, client.DryRunAll); err != nil {
				failures = append(failures, err)
			} else if len(api.PodClaims(pod)) != 1 {
				failures = append(failures, errors.New("a pod was not converted"))
			}
			select {
			case <-done:
				running = false
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	finish := sync.OnceFunc(func() {
		close(done)
		group.Wait()
	})
	c.t.Cleanup(finish)
	return func() {
		c.t.Helper()
		finish()
		c.t.Logf("%d of %d pod creations failed", len(failures), attempts)
		check.NoError(c.t, errors.Join(failures...))
	}
}

// sigkill ends the process of one of our pods without warning.
func (c cluster) sigkill(pod corev1.Pod) {
	c.t.Helper()
	c.onNode(fmt.Sprintf(`kill -9 $(grep -ls 'HOSTNAME=%s' /proc/[0-9]*/environ | cut -d/ -f3)`, pod.Name))
}

func (c cluster) awaitRestart(before corev1.Pod) {
	c.t.Helper()
	eventually(c, "the restart of "+before.Name, true, func() bool {
		var pod corev1.Pod
		check.NoError(c.t, c.Client.Get(c.ctx, client.ObjectKeyFromObject(&before), &pod))
		return pod.Status.ContainerStatuses[0].RestartCount > before.Status.ContainerStatuses[0].RestartCount
	})
	c.awaitRollout()
}

// leader returns the leading allocator.
func (c cluster) leader() corev1.Pod {
	c.t.Helper()
	holder := c.kubectl("get", "lease", "-n", namespace, api.AllocatorName, "-o", "jsonpath={.spec.holderIdentity}")
	for _, pod := range c.programs("allocator") {
		if strings.HasPrefix(holder, pod.Name+"_") {
			return pod
		}
	}
	c.t.Fatalf("The lease is held by %q", holder)
	return corev1.Pod{}
}

func TestAllocatorFailover(t *testing.T) {
	c := start(t, oneGPU)
	timeline, err := pods.Watch(t.Context(), c.Clientset)
	check.NoError(t, err)
	// A pod that is placed shows that there is a leader.
	c.create(pods.New("before", oneSlot))
	c.await(states{"before": "Running"})
	boundWithin := func(name string, limit time.Duration, since time.Time) {
		c.create(pods.New(name, oneSlot))
		c.await(states{name: "Running"})
		bound, err := timeline.Await(c.ctx, pods.Bound, name)
		check.NoError(t, err)
		t.Logf("The pod %s was bound after %v", name, bound.Sub(since).Round(time.Millisecond))
		if bound.Sub(since) > limit {
			t.Errorf("That is more than %v", limit)
		}
	}

	leader, killed := c.leader(), time.Now()
	c.sigkill(leader)
	boundWithin("after-a-kill", 20*time.Second, killed)
	c.awaitRestart(leader)

	leader, stopped := c.leader(), time.Now()
	check.NoError(t, c.Client.Delete(c.ctx, &leader))
	// The pod must not come so early that the old leader still serves it.
	eventually(c, "the release of the lease", false, func() bool {
		lease, err := c.Clientset.CoordinationV1().Leases(namespace).Get(c.ctx, api.AllocatorName, metav1.GetOptions{})
		check.NoError(t, err)
		return strings.HasPrefix(*lease.Spec.HolderIdentity, leader.Name)
	})
	boundWithin("after-a-stop", 3*time.Second, stopped)
	check.Equal(t, "layout", layout{"node-0/0 1g.5gb@6": "before", "node-0/0 1g.5gb@4": "after-a-kill", "node-0/0 1g.5gb@5": "after-a-stop"}, c.layout())
}

func TestWebhookFailures(t *testing.T) {
	c := start(t, oneGPU)

	c.run("killing a replica fails no creation", func(c cluster) {
		stop := c.keepCreating()
		for _, replica := range c.programs("webhook") {
			c.sigkill(replica)
			c.awaitRestart(replica)
		}
		stop()
	})

	c.run("only MIG pods depend on the webhook", func(c cluster) {
		c.create(pods.New("running", oneSlot))
		c.await(states{"running": "Running"})
		c.kubectl("scale", "-n", namespace, "statefulset", api.WebhookName, "--replicas=0")
		defer func() {
			c.kubectl("scale", "-n", namespace, "statefulset", api.WebhookName, "--replicas=2")
			c.awaitRollout()
		}()
		eventually(c, "the webhook's end", 0, func() int { return len(c.programs("webhook")) })

		check.Contains(c.t, c.refused("apply", "-f", "examples/pod.yaml"), "limits.migslice.dev")
		c.create(pods.New("plain", pods.Slices("1g.5gb", 0)))
		c.await(states{"plain": "Running"})
		claim := &resourceapi.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "nic"}, Spec: api.Request{Count: 1}.ClaimSpec()}
		claim.Spec.Devices.Requests[0].Exactly.DeviceClassName = "nic.example.com"
		check.NoError(c.t, c.Client.Create(c.ctx, claim, client.DryRunAll))
		check.NoError(c.t, c.Client.Create(c.ctx, pods.New("with-nic", func(pod *corev1.Pod) {
			pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "nic", ResourceClaimName: new("nic")}}
		}), client.DryRunAll))
		c.kubectl("label", "pod", "running", "touched=true")
		c.clear()
	})
}
