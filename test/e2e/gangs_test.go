//go:build !installed

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

// awaitWorkloads waits until the YAML of the workloads has a text.
func (c cluster) awaitWorkloads(text string) {
	c.t.Helper()
	eventually(c, "a workload with "+text, true, func() bool { return strings.Contains(c.kubectl("get", "workloads", "-o", "json"), text) })
}

func (c cluster) podsOf(prefix string) (names []string) {
	for name := range c.states() {
		if strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	return names
}

func TestFitCheck(t *testing.T) {
	c := start(t, devcluster.Options{Nodes: []string{"A100-40GB:2"}, Kueue: true})
	timeline, err := pods.Watch(c.ctx, c.Clientset)
	check.NoError(t, err)
	oneSlot, half, whole, gangs := pods.Slices("1g.5gb", 1), pods.Slices("3g.20gb", 1), pods.Slices("7g.40gb", 1), queue("gangs")
	c.apply("kueue/priorities.yaml")
	c.apply("kueue/fit-check.yaml")

	c.run("two gangs run whole, one after the other", func(c cluster) {
		began := time.Now()
		c.apply("kueue/gangs.yaml")
		eventually(c, "both Jobs", map[string]int{"Succeeded": 6}, c.tally)
		span := func(job string) (first, last time.Time) {
			first = time.Now()
			for _, name := range c.podsOf(job) {
				bound, err := timeline.Await(c.ctx, pods.Bound, name)
				check.NoError(c.t, err)
				if bound.Before(first) {
					first = bound
				}
			}
			last, err := timeline.Await(c.ctx, pods.Ended, c.podsOf(job)...)
			check.NoError(c.t, err)
			return first, last
		}
		firstOfA, lastOfA := span("gang-a")
		firstOfB, lastOfB := span("gang-b")
		if firstOfA.Before(lastOfB) && firstOfB.Before(lastOfA) {
			c.t.Errorf("The Jobs overlap: %v to %v, and %v to %v", firstOfA, lastOfA, firstOfB, lastOfB)
		}
		created, peak := sliceHistory(c, began)
		check.Equal(c.t, "slices made, and most at once", [2]int{6, 3}, [2]int{created, peak})
		c.clearJobs()
	})

	c.run("a Job without room gives its quota to one behind it", func(c cluster) {
		c.create(pods.New("filler", pods.Slices("1g.5gb", 6)), pods.New("left", oneSlot), pods.New("right", oneSlot))
		c.await(states{"filler": "Running", "left": "Running", "right": "Running"})
		c.deletePods("filler")
		eventually(c, "one slice on each GPU", 2, func() int { return len(c.hardware()) })

		allCPU, began := pods.Limit("cpu", "4"), time.Now()
		c.create(job("large", 1, whole, allCPU, gangs, high), job("small", 1, oneSlot, allCPU, gangs, pods.Script("sleep 1")))
		eventually(c, "the small Job", true, func() bool { return c.jobStates()["small Succeeded"] == 1 })
		running, err := timeline.Await(c.ctx, pods.Running, c.podsOf("small")...)
		check.NoError(c.t, err)
		if c.t.Logf("The small Job ran after %v", running.Sub(began)); running.Sub(began) > 5*time.Second {
			c.t.Error("That is more than five seconds")
		}
		c.awaitWorkloads("0 of the 1 pod(s) of set main fit: no eligible node has room for 1 x 7g.40gb")
		check.Equal(c.t, "pods of the large Job", nil, c.podsOf("large"))

		freed := time.Now()
		c.deletePods("right")
		eventually(c, "the large Job", 1, func() int { return c.jobStates()["large Running"] })
		c.t.Logf("The large Job ran %v after a GPU was freed", time.Since(freed))
		c.clearJobs()
	})

	c.run("a pod group that had to retry is charged", func(c cluster) {
		c.create(pods.New("holder", pods.Slices("7g.40gb", 2)))
		c.await(states{"holder": "Running"})
		for i := range 2 {
			c.create(pods.New(fmt.Sprint("member-", i), half, gangs, pods.Label("kueue.x-k8s.io/pod-group-name", "group"), func(pod *corev1.Pod) {
				pod.Annotations = map[string]string{"kueue.x-k8s.io/pod-group-total-count": "2"}
			}))
		}
		c.awaitWorkloads(`"state": "Retry"`)
		c.deletePods("holder")
		c.await(states{"member-0": "Running", "member-1": "Running"})
		c.awaitUsage("gangs", "cpu=0 nvidia.com/mig-1g.5gb=0 nvidia.com/mig-3g.20gb=2 nvidia.com/mig-7g.40gb=0")
		c.clearJobs()
	})

	c.run("a reservation cuts nothing, survives a restart and serves a replacement", func(c cluster) {
		c.create(job("held", 2, whole, gangs, pods.Gate("test/hold")))
		eventually(c, "the admitted pods", map[string]int{"held SchedulingGated": 2}, c.jobStates)
		check.NoError(c.t, c.Kill("allocator")())
		c.create(pods.New("outsider", oneSlot))
		c.await(states{"outsider": api.ReasonNoCapacity})
		check.Equal(c.t, "slices", nil, c.hardware())

		release := func() {
			for name, state := range c.states() {
				if state == "SchedulingGated" {
					c.kubectl("patch", "pod", name, "-p", `{"spec":{"schedulingGates":[{"$patch":"delete","name":"test/hold"}]}}`)
				}
			}
			eventually(c, "the pods", map[string]int{"held Running": 2, "outsider NoCapacity": 1}, c.jobStates)
		}
		release()
		c.deletePods(c.podsOf("held")[0])
		eventually(c, "the replacement", map[string]int{"held Running": 1, "held SchedulingGated": 1, "outsider NoCapacity": 1}, c.jobStates)
		release()

		c.kubectl("delete", "job", "held")
		c.await(states{"outsider": "Running"})
		c.clearJobs()
	})

	c.run("a reservation shrinks as pods finish for good", func(c cluster) {
		c.create(job("pair", 2, whole, gangs, pods.Script("sleep 0.2"), pods.Gate("test/hold")))
		eventually(c, "the admitted pods", map[string]int{"pair SchedulingGated": 2}, c.jobStates)
		c.create(pods.New("outsider", whole), pods.New("other", whole))
		c.await(states{"outsider": api.ReasonNoCapacity, "other": api.ReasonNoCapacity})
		c.kubectl("patch", "pod", c.podsOf("pair")[0], "-p", `{"spec":{"schedulingGates":[{"$patch":"delete","name":"test/hold"}]}}`)
		eventually(c, "the handover of one GPU", map[string]int{"pair Succeeded": 1, "pair SchedulingGated": 1, "outsider Running": 1, "other NoCapacity": 1}, c.jobStates)
		c.clearJobs()
	})

	c.run("a preemptor does not lose its turn while slices are being freed", func(c cluster) {
		c.create(job("victim", 2, whole, gangs))
		eventually(c, "the victim", map[string]int{"victim Running": 2}, c.jobStates)
		// No pod with a slice can end without the plugin.
		resume := c.Pause("node-0")
		c.create(job("preemptor", 2, whole, gangs, high))
		c.awaitWorkloads("waiting for the slices of pods that are ending")
		c.create(pods.New("outsider", oneSlot))
		c.await(states{"outsider": api.ReasonNoCapacity})
		resume()
		eventually(c, "the preemptor", map[string]int{"preemptor Running": 2, "outsider NoCapacity": 1}, c.jobStates)
		c.clearJobs()
	})
}
