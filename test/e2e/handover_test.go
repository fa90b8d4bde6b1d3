package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

func TestHandover(t *testing.T) {
	c := start(t, devcluster.Options{Nodes: []string{"A100-40GB"}})
	timeline, err := pods.Watch(c.ctx, c.Clientset)
	check.NoError(t, err)
	oneSlot := pods.Slices("1g.5gb", 1)

	c.create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 1000, PreemptionPolicy: new(corev1.PreemptNever)})
	c.cleanUp("priorityclass", "high")
	c.apply("handover.yaml")
	eventually(c, "a full GPU", map[string]int{"Running": 7, api.ReasonNoCapacity: 1}, c.tally)
	c.await(states{"p8": api.ReasonNoCapacity})

	// handedOver checks the order of events. The time is for the log: the race
	// detector slows it, and `make bench` measures it properly.
	handedOver := func(c cluster, holder, waiter string) {
		c.t.Helper()
		ended, err := timeline.Await(c.ctx, pods.Ended, holder)
		check.NoError(c.t, err)
		bound, err := timeline.Await(c.ctx, pods.Bound, waiter)
		check.NoError(c.t, err)
		if bound.Before(ended) {
			c.t.Errorf("%s was bound before %s ended", waiter, holder)
		}
		c.t.Logf("From the end of %s to the binding of %s: %v", holder, waiter, bound.Sub(ended))
	}

	c.run("when a holder is deleted", func(c cluster) {
		c.deletePods("p3")
		c.await(states{"p3": "", "p8": "Running"})
		handedOver(c, "p3", "p8")
		check.Equal(c.t, "holder of the freed slot", "p8", c.layout()["node-0/0 1g.5gb@5"])
	})

	c.run("when holders succeed and fail, by priority and then age, past one that does not fit", func(c cluster) {
		c.create(
			pods.New("too-large", pods.Slices("7g.40gb", 1)),
			pods.New("older-fails", oneSlot, pods.Script("sleep 0.2; exit 1")),
			pods.New("a-younger", oneSlot),
			pods.New("urgent-succeeds", oneSlot, pods.Script("sleep 0.2"), func(pod *corev1.Pod) { pod.Spec.PriorityClassName = "high" }),
		)
		eventually(c, "four waiters", map[string]int{"Running": 7, api.ReasonNoCapacity: 4}, c.tally)
		c.deletePods("p1")
		c.await(states{"urgent-succeeds": "Succeeded", "older-fails": "Failed", "a-younger": "Running", "too-large": api.ReasonNoCapacity})
		handedOver(c, "urgent-succeeds", "older-fails")
		handedOver(c, "older-fails", "a-younger")
	})

	c.run("when a holder is force-deleted", func(c cluster) {
		c.create(pods.New("last", oneSlot))
		c.await(states{"last": api.ReasonNoCapacity})
		c.kubectl("delete", "pod", "p2", "--force")
		c.await(states{"last": "Running"})
		eventually(c, "the release of the old claims", 7, func() int { return len(c.claims()) })
		check.Equal(c.t, "holder of the freed slot", "last", c.layout()["node-0/0 1g.5gb@4"])
	})

	c.run("the late release of an old claim frees nothing", func(c cluster) {
		c.create(pods.New("one-too-many", oneSlot))
		c.await(states{"one-too-many": api.ReasonNoCapacity})
		c.clear()
	})
}
