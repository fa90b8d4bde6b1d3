package e2e

import (
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/mig/emulator"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

func TestKueueDemo(t *testing.T) {
	c := start(t, devcluster.Options{Nodes: []string{"A100-40GB:2"}, Kueue: true})
	for _, queues := range []string{"queues.yaml", "queues-v1beta1.yaml"} {
		c.run(queues, func(c cluster) {
			began := time.Now()
			before, err := c.Clientset.CoreV1().Pods(metav1.NamespaceDefault).List(c.ctx, metav1.ListOptions{})
			check.NoError(c.t, err)
			since := metav1.ListOptions{ResourceVersion: before.ResourceVersion}
			podEvents, err := c.Clientset.CoreV1().Pods(metav1.NamespaceDefault).Watch(c.ctx, since)
			check.NoError(c.t, err)
			defer podEvents.Stop()
			claimEvents, err := c.Clientset.ResourceV1().ResourceClaims(metav1.NamespaceDefault).Watch(c.ctx, since)
			check.NoError(c.t, err)
			defer claimEvents.Stop()

			c.apply("kueue/" + queues)
			c.apply("kueue/pods.yaml")
			eventually(c, "the first wave", map[string]int{"Running": 3, "SchedulingGated": 4}, c.tally)
			eventually(c, "the end of all pods", map[string]int{"Succeeded": 7}, c.tally)
			c.awaitNothingLeft()
			eventually(c, "the template's deletion", nil, c.templates)

			created, peak := sliceHistory(c, began)
			check.Equal(c.t, "number of slices ever made", 7, created)
			check.Equal(c.t, "most slices at any moment", 3, peak)
			// A slice is made only for an allocated claim, and etcd numbers all
			// writes in one sequence.
			admitted := firstRevisions(c, podEvents, 7, func(pod *corev1.Pod) (string, bool) {
				return pod.Name, len(api.OtherGates(pod)) == 0
			})
			allocated := firstRevisions(c, claimEvents, 7, func(claim *resourceapi.ResourceClaim) (string, bool) {
				return claim.OwnerReferences[0].Name, claim.Status.Allocation != nil
			})
			for pod, revision := range allocated {
				if revision < admitted[pod] {
					c.t.Errorf("%s got its slice at revision %d, before Kueue admitted it at %d", pod, revision, admitted[pod])
				}
			}
			c.clear()
			c.kubectl("delete", "-f", "examples/kueue/"+queues)
		})
	}

	c.run("a template in use comes back, and a dry run makes none", func(c cluster) {
		queued := pods.Label("kueue.x-k8s.io/queue-name", "absent")
		check.NoError(c.t, c.Client.Create(c.ctx, pods.New("dry", queued, pods.Slices("3g.20gb", 1)), client.DryRunAll))
		c.create(pods.New("queued", queued, pods.Slices("2g.10gb", 2)))
		check.Equal(c.t, "templates", []string{"migslice.2x.2g.10gb"}, c.templates())
		c.kubectl("delete", "resourceclaimtemplate", "migslice.2x.2g.10gb", "--wait=false")
		eventually(c, "the template's return", []string{"migslice.2x.2g.10gb"}, c.templates)
		check.Equal(c.t, "reason", "Queued", c.statusJSON().Waiting[0].Reason)
		c.awaitEvent("queued", api.ReasonQueued, "Kueue has not admitted the pod")
		check.Equal(c.t, "condition", api.ReasonQueued, api.Condition(c.pod("queued"), api.AllocatedCondition).Reason)
	})
}

func (c cluster) templates() (names []string) {
	c.t.Helper()
	var templates resourceapi.ResourceClaimTemplateList
	check.NoError(c.t, c.Client.List(c.ctx, &templates))
	for _, template := range templates.Items {
		names = append(names, template.Name)
	}
	return names
}

// sliceHistory replays what the GPUs recorded since a time when they were empty.
func sliceHistory(c cluster, since time.Time) (created, peak int) {
	c.t.Helper()
	var events []emulator.Event
	for _, gpu := range c.machines()[c.node].GPUs() {
		history, err := gpu.History()
		check.NoError(c.t, err)
		events = append(events, history...)
	}
	slices.SortFunc(events, func(a, b emulator.Event) int { return a.Time.Compare(b.Time) })
	existing := 0
	for _, event := range events {
		switch {
		case event.Time.Before(since):
		case event.Created:
			created, existing = created+1, existing+1
			peak = max(peak, existing)
		default:
			existing--
		}
	}
	return created, peak
}

// firstRevisions reads a watch until count keys have met a condition, and returns
// the revision at which each first did.
func firstRevisions[T client.Object](c cluster, events watch.Interface, count int, meets func(T) (key string, met bool)) map[string]int {
	c.t.Helper()
	revisions := map[string]int{}
	for len(revisions) < count {
		select {
		case event := <-events.ResultChan():
			object, ok := event.Object.(T)
			if !ok {
				c.t.Fatalf("The watch broke: %v", event)
			}
			if key, met := meets(object); met && revisions[key] == 0 {
				var err error
				revisions[key], err = strconv.Atoi(object.GetResourceVersion())
				check.NoError(c.t, err)
			}
		case <-time.After(patience):
			c.t.Fatalf("Only %v met the condition", revisions)
		}
	}
	return revisions
}
