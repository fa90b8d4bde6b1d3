//go:build !installed

package e2e

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

var streamDuration = flag.Duration("stream", 2*time.Minute, "how long TestStreamOfJobs keeps its queue overfull")

func queue(name string) pods.Option {
	return pods.Label("kueue.x-k8s.io/queue-name", name)
}

var high = pods.Label("kueue.x-k8s.io/priority-class", "high")

// job returns a Job with that many pods at once. It gets the labels of the options.
func job(name string, count int32, options ...pods.Option) *batchv1.Job {
	pod := pods.New(name, options...)
	return &batchv1.Job{ObjectMeta: pod.ObjectMeta, Spec: batchv1.JobSpec{Parallelism: &count, Completions: &count, Template: corev1.PodTemplateSpec{Spec: pod.Spec}}}
}

// jobStates counts pods under keys such as "name Running".
func (c cluster) jobStates() map[string]int {
	c.t.Helper()
	counts := map[string]int{}
	for name, state := range c.states() {
		counts[strings.Split(name, "-")[0]+" "+state]++
	}
	return counts
}

func (c cluster) clearJobs() {
	c.t.Helper()
	check.NoError(c.t, c.Client.DeleteAllOf(c.ctx, &batchv1.Job{}, client.InNamespace(metav1.NamespaceDefault), client.PropagationPolicy(metav1.DeletePropagationBackground)))
	check.NoError(c.t, c.Client.DeleteAllOf(c.ctx, &corev1.Pod{}, client.InNamespace(metav1.NamespaceDefault)))
	// Kueue keeps the pods of an unfinished group until its Workload goes.
	eventually(c, "the workloads' deletion", false, func() bool {
		return strings.Contains(c.kubectl("delete", "workloads", "--all", "--wait=false"), "deleted")
	})
	c.clear()
}

func (c cluster) awaitUsage(clusterQueue, want string) {
	c.t.Helper()
	eventually(c, "the usage of "+clusterQueue, want, func() string {
		return strings.TrimSpace(c.kubectl("get", "clusterqueue", clusterQueue, "-o", `jsonpath={range .status.flavorsUsage[*].resources[*]}{.name}={.total} {end}`))
	})
}

func TestKueueWorkloadKinds(t *testing.T) {
	c := start(t, devcluster.Options{Nodes: []string{"A100-40GB", "A100-40GB"}})
	oneSlot := pods.Slices("1g.5gb", 1)

	c.run("Kueue is installed later, and at first charges nothing", func(c cluster) {
		c.create(pods.New("before", oneSlot, queue("mig")))
		c.await(states{"before": "Running"})
		c.clear()
		check.NoError(c.t, c.InstallKubeRay())
		check.NoError(c.t, c.InstallKueue())
		c.apply("kueue/queues.yaml")
		c.create(pods.New("free", oneSlot, queue("mig")), job("job", 1, oneSlot, queue("mig")))
		c.waitsFor("free", api.ReasonUncharged, c.kubectl("migslice", "kueue-config", "1g.5gb"))
		eventually(c, "the Job, which needs no mapping", map[string]int{"job Running": 1, "free Uncharged": 1}, c.jobStates)
		check.Equal(c.t, "number of slices", 1, len(c.hardware()))
		c.clearJobs()
		check.NoError(c.t, c.ReconfigureKueue(c.kubectl("migslice", "kueue-config")))
	})

	c.run("Jobs and pods draw on one quota, once each", func(c cluster) {
		c.apply("kueue/jobs.yaml")
		eventually(c, "the Jobs", map[string]int{"single Running": 1, "indexed Running": 2}, c.jobStates)
		c.create(pods.New("plain", oneSlot, queue("mig")))
		c.awaitUsage("mig", "nvidia.com/mig-1g.5gb=3")
		check.Equal(c.t, "state", "SchedulingGated", c.states()["plain"])
		check.Contains(c.t, c.kubectl("get", "job", "single", "-o", "jsonpath={.spec.template.spec.containers[0].resources}"), `{"limits":{"nvidia.com/mig-1g.5gb":"1"}}`)

		c.kubectl("delete", "job", "single")
		eventually(c, "the pod", map[string]int{"plain Running": 1, "indexed Running": 2}, c.jobStates)
		c.awaitUsage("mig", "nvidia.com/mig-1g.5gb=3")
		c.clearJobs()
	})

	for example, want := range map[string]map[string]int{
		"pod-group.yaml": {"Running": 3}, "deployment.yaml": {"Running": 3, "SchedulingGated": 1}, "statefulset.yaml": {"Running": 3}, "raycluster.yaml": {"Running": 4},
	} {
		c.run(example, func(c cluster) {
			c.apply("kueue/" + example)
			eventually(c, "the pods", want, c.tally)
			c.awaitUsage("mig", "nvidia.com/mig-1g.5gb=3")
			check.Equal(c.t, "number of slices", 3, len(c.layout()))
			c.kubectl("delete", "-f", "examples/kueue/"+example, "--wait=false")
			c.clearJobs()
		})
	}

	c.run("the first pod in a new namespace meets no missing template", func(c cluster) {
		c.kubectl("create", "namespace", "new")
		c.kubectl("apply", "-n", "new", "-f", "examples/kueue/queues.yaml")
		pod := pods.New("first", oneSlot, queue("mig"))
		pod.Namespace = "new"
		eventually(c, "the service account", nil, func() error { return c.Client.Create(c.ctx, pod) })
		c.kubectl("wait", "-n", "new", "pod/first", "--for=jsonpath={.status.phase}=Running", "--timeout=2m")
		log, err := os.ReadFile(c.LogDir() + "/kueue.log")
		check.NoError(c.t, err)
		check.Equal(c.t, "Kueue's complaints", 0, strings.Count(string(log), "ResourceClaimTemplate.resource.k8s.io"))
		c.kubectl("delete", "-n", "new", "pod", "first")
	})

	c.run("usage of each resource", func(c cluster) {
		c.kubectl("patch", "node", "node-0", "--subresource=status", "--type=merge", "-p", `{"status":{"capacity":{"nvidia.com/gpu":"1"},"allocatable":{"nvidia.com/gpu":"1"}}}`)
		c.apply("kueue/all-resources.yaml")
		c.create(
			pods.New("pod", queue("all"), oneSlot, pods.Slices("2g.10gb", 1), pods.Init("init", oneSlot), pods.Limit("cpu", "1"), pods.Limit("nvidia.com/gpu", "1")),
			job("job", 2, queue("all"), oneSlot, pods.Limit("cpu", "500m"), pods.Limit("memory", "1Gi")),
		)
		eventually(c, "the pods", map[string]int{"pod Running": 1, "job Running": 2}, c.jobStates)
		c.awaitUsage("all", "cpu=2 memory=2Gi nvidia.com/gpu=1 nvidia.com/mig-1g.5gb=3 nvidia.com/mig-2g.10gb=1")
		c.clearJobs()
	})

	c.run("slices land on the admitted flavor's nodes", func(c cluster) {
		c.kubectl("label", "node", "node-1", "capacity=on-demand")
		c.kubectl("label", "node", "node-0", "capacity=spot")
		c.kubectl("taint", "node", "node-0", "spot=:NoSchedule")
		c.apply("kueue/flavors.yaml")
		c.create(job("job", 1, oneSlot, queue("flavors")), pods.New("pod", oneSlot, queue("flavors")))
		eventually(c, "the on-demand pods", map[string]int{"node-1": 2}, c.running)
		c.create(job("late", 1, oneSlot, queue("flavors")), pods.New("later", oneSlot, queue("flavors")))
		eventually(c, "the spot pods", map[string]int{"node-0": 2, "node-1": 2}, c.running)
		check.Equal(c.t, "places", []string{"node-0/0 1g.5gb@4", "node-0/0 1g.5gb@6", "node-1/0 1g.5gb@4", "node-1/0 1g.5gb@6"}, c.places())
		c.clearJobs()
	})

	c.run("topology-aware scheduling admits nothing", func(c cluster) {
		c.kubectl("apply", "-f", "test/e2e/testdata/topology.yaml")
		c.create(job("job", 1, oneSlot, queue("topology")))
		eventually(c, "Kueue's reason", true, func() bool {
			return strings.Contains(c.kubectl("get", "workloads", "-o", "jsonpath={.items[*].status.conditions[*].message}"), `topology "hosts" doesn't allow to fit`)
		})
	})
}

func TestKueuePreemption(t *testing.T) {
	c := start(t, devcluster.Options{Nodes: []string{"A100-40GB"}, Kueue: true})
	oneSlot, whole := pods.Slices("1g.5gb", 1), pods.Slices("7g.40gb", 1)
	c.apply("kueue/priorities.yaml")

	c.run("by WorkloadPriorityClass", func(c cluster) {
		c.create(job("low", 7, oneSlot, queue("priorities")))
		eventually(c, "the low Job", map[string]int{"low Running": 7}, c.jobStates)
		c.create(pods.New("high", oneSlot, queue("priorities"), high))
		eventually(c, "the preemptor", map[string]int{"high Running": 1}, c.jobStates)
		c.deletePods("high")
		eventually(c, "the low Job's return", map[string]int{"low Running": 7}, c.jobStates)
	})

	c.run("suspending and resuming", func(c cluster) {
		// Kueue would resume a Job that it has admitted, so it is the Workload that is stopped.
		workload := strings.TrimSpace(c.kubectl("get", "workloads", "-o", "name", "-l", "kueue.x-k8s.io/job-uid="+c.kubectl("get", "job", "low", "-o", "jsonpath={.metadata.uid}")))
		c.kubectl("patch", workload, "--type=merge", "-p", `{"spec":{"active":false}}`)
		c.awaitNothingLeft()
		check.Equal(c.t, "suspension", "true", c.kubectl("get", "job", "low", "-o", "jsonpath={.spec.suspend}"))
		c.kubectl("patch", workload, "--type=merge", "-p", `{"spec":{"active":true}}`)
		eventually(c, "the Job's return", map[string]int{"low Running": 7}, c.jobStates)
		c.clearJobs()
	})

	c.run("Kueue's priority orders admitted waiters", func(c cluster) {
		c.create(pods.New("holder", whole))
		c.await(states{"holder": "Running"})
		c.create(job("older", 1, whole, queue("priorities")))
		eventually(c, "the first waiter", map[string]int{"holder Running": 1, "older NoCapacity": 1}, c.jobStates)
		c.create(job("urgent", 1, whole, queue("priorities"), high))
		eventually(c, "both waiters", map[string]int{"holder Running": 1, "older NoCapacity": 1, "urgent NoCapacity": 1}, c.jobStates)
		c.deletePods("holder")
		eventually(c, "the winner", map[string]int{"older NoCapacity": 1, "urgent Running": 1}, c.jobStates)
		c.clearJobs()
	})

	c.run("a PriorityClass evicts no pod that Kueue admitted", func(c cluster) {
		c.create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "urgent"}, Value: 1000})
		c.cleanUp("priorityclass", "urgent")
		c.create(job("admitted", 6, oneSlot, queue("priorities")), pods.New("plain", oneSlot, queue("priorities")))
		eventually(c, "Kueue's pods", map[string]int{"admitted Running": 6, "plain Running": 1}, c.jobStates)
		c.create(pods.New("urgent", oneSlot, pods.Spec("priorityClassName: urgent")))
		eventually(c, "the waiter", map[string]int{"admitted Running": 6, "plain Running": 1, "urgent NoCapacity": 1}, c.jobStates)
		c.clearJobs()
	})

	shared, err := os.ReadFile("../../examples/kueue/shared-quota-config.yaml")
	check.NoError(t, err)
	check.NoError(t, c.ReconfigureKueue(string(shared), "waitForPodsReady: {timeout: 10s, blockAdmission: false, requeuingStrategy: {backoffBaseSeconds: 1}}"))
	c.apply("kueue/cohort.yaml")

	c.run("an owner reclaims what was borrowed, and cuts it anew", func(c cluster) {
		c.create(job("borrowed", 4, oneSlot, queue("borrower")))
		eventually(c, "the Job", map[string]int{"borrowed Running": 4}, c.jobStates)
		c.create(pods.New("extra-1", oneSlot, queue("borrower")), pods.New("extra-2", oneSlot, queue("borrower")))
		eventually(c, "the limit", map[string]int{"borrowed Running": 4, "extra Running": 1, "extra SchedulingGated": 1}, c.jobStates)
		c.awaitUsage("borrower", "example.com/slices=5")
		c.create(job("owner", 1, whole, queue("owner")))
		eventually(c, "the owner", map[string]int{"owner Running": 1, "extra SchedulingGated": 1}, c.jobStates)
		check.Equal(c.t, "places", []string{"node-0/0 7g.40gb@0"}, c.places())
		c.clearJobs()
	})

	c.run("waitForPodsReady evicts a Job that gets only some slices", func(c cluster) {
		c.create(pods.New("holder", pods.Slices("1g.5gb", 6)))
		c.await(states{"holder": "Running"})
		c.create(job("pair", 2, oneSlot, queue("owner")))
		eventually(c, "the eviction", true, func() bool {
			return strings.Contains(c.kubectl("get", "workloads", "-o", "jsonpath={.items[*].status.schedulingStats}"), "PodsReadyTimeout")
		})
		c.deletePods("holder")
		eventually(c, "the Job", map[string]int{"pair Running": 2}, c.jobStates)
		c.clearJobs()
	})
}

func TestStreamOfJobs(t *testing.T) {
	c := start(t, devcluster.Options{Nodes: []string{"A100-40GB:2"}, Kueue: true})
	c.apply("kueue/queues.yaml")
	const quota, backlog = 3, 20
	unfinished := func() (count int) {
		var jobs batchv1.JobList
		check.NoError(t, c.Client.List(c.ctx, &jobs))
		for _, job := range jobs.Items {
			if job.Status.CompletionTime == nil {
				count++
			}
		}
		return count
	}
	began, created, peak := time.Now(), 0, 0
	for time.Since(began) < *streamDuration {
		for range backlog - unfinished() {
			next := job(fmt.Sprint("job", created), int32(1+created%quota), pods.Slices("1g.5gb", 1), pods.Script("sleep 0.2"), queue("mig"))
			next.Spec.TTLSecondsAfterFinished = new(int32(0))
			c.create(next)
			created++
		}
		eventually(c, "progress", true, func() bool { return unfinished() < backlog })
		peak = max(peak, recentPeak(c))
	}
	eventually(c, "the end of the backlog", 0, func() int {
		peak = max(peak, recentPeak(c))
		return unfinished()
	})
	t.Logf("%d Jobs in %v", created, time.Since(began).Round(time.Second))
	check.Equal(t, "most slices at any moment", quota, peak)
	c.awaitNothingLeft()
	c.awaitUsage("mig", "nvidia.com/mig-1g.5gb=0")
}

// recentPeak returns the most slices that existed at once during the events that
// the GPUs still remember. With the lowest first, the second GPU must have none.
func recentPeak(c cluster) (peak int) {
	c.t.Helper()
	gpus := c.machines()[c.node].GPUs()
	second, err := gpus[1].History()
	check.NoError(c.t, err)
	check.Equal(c.t, "events on the second GPU", nil, second)
	events, err := gpus[0].History()
	check.NoError(c.t, err)
	for _, event := range events {
		peak = max(peak, event.Instances)
	}
	return peak
}
