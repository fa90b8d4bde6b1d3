//go:build !installed

package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/doctor"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/kueue"
	"github.com/migslice/migslice/pkg/mig/emulator"
	"github.com/migslice/migslice/pkg/status"
	"github.com/migslice/migslice/pkg/why"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/gpus"
	"github.com/migslice/migslice/test/pods"
)

// TestCLI's steps build on each other: the cluster goes from healthy to broken.
func TestCLI(t *testing.T) {
	c := start(t, devcluster.Options{Nodes: []string{"A100-40GB:4", "A30-24GB:2"}, Kueue: true, PluginArgs: []string{"--scan-interval=500ms"}})
	c.kubectl("apply", "-f", "examples/kueue/queues.yaml", "-f", "test/e2e/testdata/teams.yaml")
	c.awaitGPUs("node-0", "Ready", "Ready", "Ready", "Ready")
	c.awaitGPUs("node-1", "Ready", "Ready")
	c.run("doctor on a healthy cluster", testHealthyDoctor)
	c.run("status", testStatus)
	if t.Failed() {
		return
	}
	c.run("why", testWhy)
	c.run("completion", testCompletion)
	c.run("the manual", testManual)
	c.run("drain", testDrain)
	c.run("why a pod has failed", testWhyFailed)
	c.run("doctor on a broken cluster", testBrokenDoctor)
}

// migslice runs a command line, which must end with the exit status given.
func (c cluster) migslice(exit int, line string) string {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	command := c.migsliceCommand(ctx, line)
	output, err := command.CombinedOutput()
	if command.ProcessState.ExitCode() != exit {
		c.t.Fatalf("kubectl migslice %s: %v; want exit status %d\n%s", line, err, exit, output)
	}
	return string(output)
}

// follower is a command that goes on running.
type follower struct {
	cluster
	lines *bufio.Scanner
	wait  func() error
}

// follow starts a command line, which is killed when the test ends.
func (c cluster) follow(line string) follower {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	command := c.migsliceCommand(ctx, line)
	output, err := command.StdoutPipe()
	check.NoError(c.t, err)
	command.Stderr = command.Stdout
	check.NoError(c.t, command.Start())
	wait := func() error {
		_, _ = io.Copy(io.Discard, output)
		return command.Wait()
	}
	c.t.Cleanup(func() {
		cancel()
		_ = wait()
	})
	return follower{c, bufio.NewScanner(output), wait}
}

// expect reads up to a line that has the text.
func (f follower) expect(text string) {
	f.t.Helper()
	var seen []string
	for f.lines.Scan() {
		if seen = append(seen, f.lines.Text()); strings.Contains(f.lines.Text(), text) {
			return
		}
	}
	f.t.Fatalf("The command ended without %q, after:\n%s", text, strings.Join(seen, "\n"))
}

func in(namespace string) pods.Option {
	return func(pod *corev1.Pod) { pod.Namespace = namespace }
}

func (c cluster) overview() status.Overview {
	c.t.Helper()
	overview, err := status.Read(c.ctx, c.Clientset, metav1.NamespaceAll)
	check.NoError(c.t, err)
	return overview
}

// awaitSlice returns the only slice of a profile, once there is just one.
func (c cluster) awaitSlice(profile geometry.Profile) status.Slice {
	c.t.Helper()
	var found []status.Slice
	eventually(c, "the slices of "+string(profile), 1, func() int {
		found = slices.DeleteFunc(c.overview().Slices, func(slice status.Slice) bool { return slice.Profile != profile })
		return len(found)
	})
	return found[0]
}

func (c cluster) keepsSecrets(output string) {
	c.t.Helper()
	if secret := regexp.MustCompile(`team-b|llm|serve-`).FindString(output); secret != "" {
		c.t.Errorf("%q of another namespace is named in:\n%s", secret, output)
	}
}

func testHealthyDoctor(c cluster) {
	var unusual []string
	for _, finding := range c.findings(doctor.Note, doctor.Unchecked, doctor.Problem) {
		unusual = append(unusual, fmt.Sprint(finding.Severity, " ", finding.Check))
	}
	// Kueue has no Deployment here to read its version and configuration from.
	check.Equal(c.t, "findings", []string{"Unchecked kueue", "Unchecked mappings"}, unusual)
	check.Contains(c.t, c.migslice(0, "doctor"), "converts a trial pod", "on for 6 GPUs", "No problems found")
	check.Contains(c.t, c.migslice(0, "doctor --as alice"), "Unchecked", `User "alice" cannot`)
}

func testStatus(c cluster) {
	watch := c.follow("status --watch")
	watch.expect("Fits now")
	machine := c.Machines["node-0"]
	_, err := gpus.Discover(c.t, machine)[1].Create(geometry.Slice{GPU: 1, Profile: "2g.10gb", Start: 0, Size: 2})
	check.NoError(c.t, err)
	check.NoError(c.t, machine.GPUs()[2].SetCondition(emulator.Condition{NeedsReset: true}))
	check.Equal(c.t, "output", "node-0 GPU 3 cordoned\n", c.migslice(0, "cordon node-0 "+machine.GPUs()[3].UUID()))
	c.awaitGPUs("node-0", "Ready", "Ready Foreign", "Unhealthy", "Cordoned")
	watch.expect("node-0 GPU 3: Cordoned")

	c.create(pods.New("llm", in("team-b"), pods.Slices("7g.40gb", 1)))
	c.awaitSlice("7g.40gb")
	c.create(pods.New("train", in("team-a"), pods.Slices("3g.20gb", 1)), pods.New("big", in("team-a"), pods.Slices("7g.40gb", 1)))
	c.awaitSlice("3g.20gb")
	c.awaitSlice("2g.12gb")
	eventually(c, "the allocator's word on the waiter", true, func() bool {
		waiting := c.overview().Waiting
		return len(waiting) == 1 && waiting[0].Reason != status.ReasonPending
	})
	watch.expect("[#foreign 2g.10gb |........|........|train 3g.20gb ==")

	picture := c.migslice(0, "status node-0")
	check.Contains(c.t, picture, `
  0 [llm 7g.40gb ===========================================================]
  1 [#foreign 2g.10gb |........|........|train 3g.20gb =====================]
  2 [xxxxxxxx|xxxxxxxx|xxxxxxxx|xxxxxxxx|xxxxxxxx|xxxxxxxx|xxxxxxxx|xxxxxxxx]
  3 [////////|////////|////////|////////|////////|////////|////////|////////]
`, "12 in use (=), 2 foreign (#), 2 free (.), 8 unhealthy (x), 8 not offered (/)", "GPU 2: Unhealthy: the driver asks for a reset", "team-a      big")
	check.Equal(c.t, "whether a pipe gets colour", false, strings.Contains(picture, "\x1b"))
	check.Equal(c.t, "what fits", status.Fits{"1g.5gb": 2, "1g.5gb+me": 1, "1g.10gb": 1, "2g.10gb": 1, "3g.20gb": 0, "4g.20gb": 0, "7g.40gb": 0},
		decode[status.Overview](c, "status node-0").Fits)

	own := c.migslice(0, "status -n team-a --as alice")
	check.Contains(c.t, own, "The GPUs are left out", "train", "big")
	c.keepsSecrets(own)
	check.Contains(c.t, c.migslice(1, "status --as alice"), "name a namespace with -n")
}

func testWhy(c cluster) {
	waiter := c.overview().Waiting[0]
	for user, details := range map[string]string{"": "fits in the cluster now: ", "--as alice": "Details  slices of this namespace: train (3g.20gb)"} {
		answer := c.migslice(0, "why big -n team-a "+user)
		check.Contains(c.t, answer, "Waiting: "+waiter.Reason, waiter.Message, details, "What to do")
		c.keepsSecrets(answer)
	}
	check.Contains(c.t, c.migslice(1, "why llm -n team-b --as alice"), "forbidden")

	c.create(pods.New("greedy", in("team-a"), pods.Label(kueue.QueueLabel, "mig"), pods.Slices("1g.5gb", 4)))
	// Bob reads Kueue's reason from the Workload, and Alice from its events.
	for _, question := range []string{"greedy --as bob", "greedy --as alice", "job/sweep --as bob", "job/sweep --as alice"} {
		var answer why.Answer
		eventually(c, "Kueue's stage for "+question, kueue.StageNoQuota, func() kueue.Stage {
			answer = decode[why.Answer](c, "why -n team-a "+question)
			return answer.Kueue.Stage
		})
		check.Equal(c.t, "reason", api.ReasonQueued, answer.Reason)
		check.Contains(c.t, answer.Kueue.Message, "insufficient quota for nvidia.com/mig-1g.5gb")
		check.Contains(c.t, answer.Advice[0].Text, "more than the queue's whole quota")
	}
	check.NoError(c.t, c.Client.Delete(c.ctx, pods.New("greedy", in("team-a"))))
}

func testCompletion(c cluster) {
	links := c.t.TempDir()
	check.NoError(c.t, os.Symlink(filepath.Join(checkout(c.t), *programs, "kubectl-migslice"), filepath.Join(links, "kubectl_complete-migslice")))
	command := c.Kubectl(c.ctx, "__complete", "migslice", "why", "-n", "team-a", "job/")
	command.Env = append(command.Env, "PATH="+links+string(os.PathListSeparator)+filepath.Join(checkout(c.t), *programs))
	output, err := command.Output()
	check.NoError(c.t, err)
	check.Contains(c.t, string(output), "job/sweep\n")
	check.Contains(c.t, c.migslice(0, "__complete uncordon node-0 3"), "3\tNVIDIA A100", "Cordoned")
}

// manualCommand matches a command of a code block, and the output that is shown after it.
var manualCommand = regexp.MustCompile("(?m)^(?:kubectl migslice ([^#\n]*)|\\$ kubectl migslice (.*)\n((?:[^$`\n].*\n|\n)*))")

// testManual runs the manual's commands in order. One must fail only if it is shown failing.
func testManual(c cluster) {
	for _, page := range []string{"cli.md", "operations.md"} {
		text, err := os.ReadFile(filepath.Join(checkout(c.t), "docs", page))
		check.NoError(c.t, err)
		commands := manualCommand.FindAllStringSubmatch(string(text), -1)
		if len(commands) == 0 {
			c.t.Errorf("%s has no command", page)
		}
		for _, match := range commands {
			line := match[1] + match[2]
			switch _, failure, fails := strings.Cut(match[3], "Error: "); {
			case strings.Contains(line, "--watch"):
				c.follow(line).expect("Fits now")
			case fails:
				check.Contains(c.t, c.migslice(1, line), failure)
			default:
				c.migslice(0, line)
			}
		}
	}
}

func testDrain(c cluster) {
	check.Contains(c.t, c.migslice(0, "drain node-0 0 --force --dry-run"), "evicting pod team-b/llm (dry run)")
	check.Contains(c.t, c.migslice(1, "drain node-0 0"), "node-0 GPU 0 cordoned", "no controller would recreate pod team-b/llm; --force")
	check.Equal(c.t, "pod that was not to be evicted", "llm", c.awaitSlice("7g.40gb").Pod)

	c.awaitGPUs("node-1", "Ready", "Ready")
	before := c.awaitSlice("2g.12gb")
	gpu := fmt.Sprint("node-1 ", before.GPU)
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team-b", Name: "serve"},
		Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt(1)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "serve"}}},
	}
	c.create(budget)
	eventually(c, "the budget's healthy pods", 1, func() int32 {
		check.NoError(c.t, c.Client.Get(c.ctx, client.ObjectKeyFromObject(budget), budget))
		return budget.Status.CurrentHealthy
	})
	check.Contains(c.t, c.migslice(1, "drain --timeout=2s "+gpu), "stays cordoned")
	drain := c.follow("drain " + gpu)
	drain.expect("would violate the pod's disruption budget")
	check.Equal(c.t, "slice under a budget", before, c.awaitSlice("2g.12gb"))

	check.NoError(c.t, c.Client.Delete(c.ctx, budget))
	drain.expect("drained")
	check.NoError(c.t, drain.wait())
	left, err := c.Machines["node-1"].GPUs()[before.GPU].Instances()
	check.NoError(c.t, err)
	check.Equal(c.t, "slices of the drained GPU", nil, left)
	check.Equal(c.t, "GPU of the successor", 1-before.GPU, c.awaitSlice("2g.12gb").GPU)

	c.create(pods.New("whole", pods.Slices("4g.24gb", 1)))
	eventually(c, "the pod's condition", corev1.ConditionFalse, func() corev1.ConditionStatus {
		return api.Condition(c.pod("whole"), api.AllocatedCondition).Status
	})
	check.Contains(c.t, c.migslice(0, "uncordon "+gpu), "uncordoned")
	c.await(states{"whole": "Running"})
}

func testWhyFailed(c cluster) {
	check.NoError(c.t, c.Machines["node-0"].GPUs()[1].Reset())
	eventually(c, "the state of the pod on the GPU", why.Failed, func() why.State { return decode[why.Answer](c, "why train -n team-a").State })
	check.Contains(c.t, c.migslice(0, "why train -n team-a --as alice"), "Failed: "+api.ReasonSliceFailed, "no longer exists")
}

func testBrokenDoctor(c cluster) {
	check.NoError(c.t, c.Machines["node-0"].GPUs()[3].SetMIG(false))
	c.kubectl("delete", "validatingadmissionpolicybinding", "migslice-one-writer")
	c.kubectl("create", "quota", "devices", "-n", "team-a", "--hard=1g.5gb.migslice.dev.deviceclass.resource.k8s.io/devices=3")
	c.kubectl("label", "node", "node-1", "nvidia.com/gpu.deploy.mig-manager=true", "nvidia.com/gpu.deploy.device-plugin=true")
	check.NoError(c.t, c.ReconfigureKueue(kueue.Config([]geometry.Profile{"1g.5gb"})))
	c.create(pods.New("unmapped", pods.Label(kueue.QueueLabel, "mig"), pods.Slices("2g.10gb", 1)))
	c.Kill("webhook")
	c.Kill("allocator")
	// The Lease of a killed allocator takes its time to run out.
	c.kubectl("patch", "lease", "-n", devcluster.Namespace, api.AllocatorName, "-p", `{"spec":{"leaseDurationSeconds":1}}`)

	eventually(c, "the checks that fail", []string{"webhook", "policies", "leader", "mig-mode", "gpus", "rivals", "rivals", "mappings", "quotas"}, func() (checks []string) {
		for _, finding := range c.findings(doctor.Problem) {
			checks = append(checks, finding.Check)
		}
		return checks
	})
	check.Contains(c.t, c.migslice(1, "doctor"), "failed calling webhook", "refuses nothing: migslice-one-writer", "Lease was last renewed",
		"MIG mode is off: node-0 GPU 3", "unhealthy: node-0 GPU 2", "2g.10gb.migslice.dev", "team-a/devices", "Fix: ", "Error: found 9 problems")
}
