//go:build !installed

package e2e

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/dra"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/devcluster/kubelet"
	"github.com/migslice/migslice/test/pods"
)

var (
	chaosSeed = flag.Uint64("chaos.seed", 1, "seed of the pods and of each sequence of faults; timing still varies")
	chaosPods = flag.Int("chaos.pods", 500, "least number of pods")
)

// podsInFlight is more than fit at once.
const podsInFlight = 100

// chaosNodes have the whole GPUs by which the test ends, and the profiles that it asks for.
var chaosNodes = []struct {
	gpus     string
	whole    []geometry.Profile
	profiles []geometry.Profile
}{
	{"A100-40GB:3", []geometry.Profile{"7g.40gb", "7g.40gb", "7g.40gb"}, []geometry.Profile{"1g.5gb", "1g.5gb", "2g.10gb", "3g.20gb"}},
	{"A100-40GB:2,A30-24GB", []geometry.Profile{"7g.40gb", "7g.40gb", "4g.24gb"}, []geometry.Profile{"1g.5gb", "1g.6gb", "4g.20gb", "7g.40gb"}},
	{"H100-80GB-SXM:3", []geometry.Profile{"7g.80gb", "7g.80gb", "7g.80gb"}, []geometry.Profile{"1g.10gb", "1g.10gb", "1g.20gb", "3g.40gb"}},
	{"RTX-PRO-6000-Blackwell-96GB:3", []geometry.Profile{"4g.96gb", "4g.96gb", "4g.96gb"}, []geometry.Profile{"1g.24gb", "2g.48gb"}},
}

// injectedCause matches the reasons for which a pod may be failed.
var injectedCause = regexp.MustCompile(`ERROR_UNKNOWN|GPU_IS_LOST|XID 79|asks for a reset|no longer exists|did not make|ERROR_INSUFFICIENT_RESOURCES|does not answer`)

// TestChaos runs a stream of pods while one track of faults hits the control plane, and
// one each node. It goes on until every kind of fault has struck.
func TestChaos(t *testing.T) {
	t.Logf("Seed %d", *chaosSeed)
	witness, network := newWitness(t), &faultyNetwork{}
	options := devcluster.Options{
		Resilient: true, LiftRateLimits: true, Intercept: network.intercept,
		PluginArgs: []string{"--scan-interval=1s", "--nvml-timeout=15s"},
		Kubelets:   kubelet.Behaviour{PrepareRetryDelay: 2 * time.Second, OnRun: witness.onRun},
	}
	for _, node := range chaosNodes {
		options.Nodes = append(options.Nodes, node.gpus)
	}
	c := start(t, options)
	witness.machines = c.Machines
	c.create(template("chaos", `requests: [{name: a, exactly: {deviceClassName: mig.migslice.dev, count: 2}}]`))

	storm := &storm{cluster: c, witness: witness, network: network}
	raging, calm := context.WithCancel(c.ctx)
	var tracks, firstRounds sync.WaitGroup
	defer tracks.Wait()
	defer calm()
	for i, faults := range storm.tracks() {
		firstRounds.Add(1)
		tracks.Go(func() { storm.rage(raging, rand.New(rand.NewPCG(*chaosSeed, uint64(i+1))), faults, firstRounds.Done) })
	}
	tracks.Go(func() { witness.watchAllocations(raging, c.Clientset) })
	struck := make(chan struct{})
	go func() { firstRounds.Wait(); close(struck) }()

	s := &stream{cluster: c, witness: witness, random: rand.New(rand.NewPCG(*chaosSeed, 0)), inFlight: map[string]*streamPod{}, ends: map[string]int{}}
	for began := time.Now(); s.created < *chaosPods || !isClosed(struck); s.step(true) {
		if s.created/1000 > s.logged {
			s.logged++
			t.Logf("%d pods after %v", s.created, time.Since(began).Round(time.Second))
		}
	}
	calm()
	tracks.Wait()
	for len(s.inFlight) > 0 {
		s.step(false)
	}
	t.Logf("%d pods: %v", s.created, s.ends)
	t.Logf("Faults: %v", storm.counts)
	checkAllIsWell(c)
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

// checkAllIsWell ends by filling every GPU, which a leaked hold would prevent.
func checkAllIsWell(c cluster) {
	eventually(c, "the pods' deletion", nil, c.states)
	c.awaitNothingLeft()
	want := states{}
	for i, node := range chaosNodes {
		name := fmt.Sprint("node-", i)
		c.awaitGPUs(name, slices.Repeat([]string{"Ready"}, len(node.whole))...)
		eventually(c, "the files of claims on "+name, nil, func() []string {
			specs, _ := filepath.Glob(filepath.Join(c.CDIDir(name), "*.json"))
			files, _ := filepath.Glob(filepath.Join(dra.DataDir(c.KubeletDir(name)), "[^.]*"))
			return append(specs, slices.DeleteFunc(files, func(path string) bool {
				content, _ := os.ReadFile(path)
				return filepath.Ext(path) != ".released" && !bytes.Contains(content, []byte(`"claim"`))
			})...)
		})
		for gpu, profile := range node.whole {
			pod := pods.New(fmt.Sprint("whole-", i, "-", gpu), pods.On(name), pods.Slices(profile, 1))
			eventually(c, "the creation of a pod", nil, func() error { return client.IgnoreAlreadyExists(c.Client.Create(c.ctx, pod)) })
			want[pod.Name] = "Running"
		}
	}
	c.await(want)
}
