package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

const (
	podsPerNode = 20
	zones       = 5
	zoneLabel   = corev1.LabelTopologyZone
)

// mix averages 2.3 slots, so that its pods fill 73% of the cluster.
var mix = []geometry.Profile{"1g.5gb", "1g.5gb", "1g.5gb", "1g.5gb", "1g.5gb", "1g.5gb", "1g.10gb", "2g.10gb", "2g.10gb", "3g.20gb", "4g.20gb", "7g.40gb"}

// feature is timed on a cluster of some number of nodes, with an input in proportion.
type feature struct {
	name string
	time func(d driver, ctx context.Context, nodes int) (time.Duration, error)
}

// features run in this order, on one cluster.
var features = []feature{
	{"bind 20 pods of mixed shapes per node", driver.fill},
	{"admit one pod (dry run)", driver.admit},
	{"bind a pod per node, with affinity and spread", driver.spread},
	{"bind a claim with a selector per 5 nodes", driver.selectors},
	{"bind a gang of a pod per 5 nodes, with the fit check", driver.gang},
	{"bind a preemptor per 10 nodes", driver.preempt},
	{"kubectl migslice status", func(d driver, ctx context.Context, _ int) (time.Duration, error) {
		return d.kubectl(ctx, "", "migslice", "status")
	}},
	{"kubectl migslice why", driver.why},
	{"kubectl migslice simulate, 200 requests per node", driver.simulate},
	{"restart the allocator, to its first binding", driver.restart},
}

// scale times each feature at half of the usual size and at ten times that.
func (s Suite) scale(ctx context.Context) error {
	// Below 20 nodes, packing leaves some zone without room for the pods that must spread.
	sizes := []int{max(s.Nodes/2, 20), 10 * max(s.Nodes/2, 20)}
	s.heading("Milliseconds on %d and %d nodes without plugins, rate limits lifted, and their ratio", sizes[0], sizes[1])
	small := map[string]time.Duration{}
	for _, nodes := range sizes {
		if err := s.on(ctx, nodes, devcluster.Options{NoPlugins: true, LiftRateLimits: true}, func(ctx context.Context, d driver) error {
			var peak float64
			for _, f := range features {
				took, err := f.time(d, ctx, nodes)
				if err != nil {
					return fmt.Errorf("%s: %w", f.name, err)
				}
				usage, err := d.cluster.Usage()
				if err != nil {
					return err
				}
				if peak = max(peak, usage["allocator"].PeakMiB); nodes == sizes[0] {
					small[f.name] = took
				} else {
					fmt.Fprintf(s.Out, "  %-58s %9.1f %9.1f %6.1f\n", f.name, milliseconds(small[f.name]), milliseconds(took), float64(took)/float64(small[f.name]))
				}
			}
			if nodes == sizes[1] {
				s.judge("the allocator's peak memory on the larger cluster, MiB", peak, target{most: 250})
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

func (d driver) fill(ctx context.Context, nodes int) (time.Duration, error) {
	for i := range nodes {
		label := fmt.Appendf(nil, `{"metadata":{"labels":{%q:"zone-%d"}}}`, zoneLabel, i%zones)
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", i)}}
		if err := d.cluster.Client.Patch(ctx, node, client.RawPatch(types.MergePatchType, label)); err != nil {
			return 0, err
		}
	}
	random := rand.New(rand.NewPCG(uint64(nodes), 0))
	all := batch("fill", podsPerNode*nodes, func(pod *corev1.Pod) {
		wanted := pods.Slices(mix[random.IntN(len(mix))], 1)
		options := []pods.Option{wanted, pods.Limit(corev1.ResourceCPU, "500m"), pods.Limit(corev1.ResourceMemory, "2Gi"), pods.Label("app", "fill")}
		switch random.IntN(4) {
		case 0:
			options = append(options, pods.Init("download", wanted))
		case 1:
			options = append(options, pods.Sidecar("proxy"))
		}
		for _, option := range options {
			option(pod)
		}
	})
	return d.launchAndSettle(ctx, all)
}

func (d driver) admit(ctx context.Context, _ int) (time.Duration, error) {
	var times []time.Duration
	for _, pod := range batch("dry", 100, pods.Slices("2g.10gb", 1), pods.Container("second"), pods.Slices(profile, 2)) {
		start := time.Now()
		if err := d.cluster.Client.Create(ctx, pod, client.DryRunAll); err != nil {
			return 0, err
		}
		times = append(times, time.Since(start))
	}
	return median(times), nil
}

func (d driver) spread(ctx context.Context, nodes int) (time.Duration, error) {
	return d.launchAndSettle(ctx, batch("spread", nodes, pods.Slices(profile, 1), pods.Label("app", "spread"), pods.Spec(fmt.Sprintf(`
affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: %s, operator: NotIn, values: [zone-0]}]}]}}}
topologySpreadConstraints: [{maxSkew: 2, topologyKey: %[1]s, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: spread}}}]`, zoneLabel))))
}

func (d driver) selectors(ctx context.Context, nodes int) (time.Duration, error) {
	all := batch("selecting", nodes/5)
	if err := inParallel(all, func(pod *corev1.Pod) error {
		pods.Using(pod.Name)(pod)
		return d.cluster.Client.Create(ctx, pods.Claim(pod.Name, `requests: [{name: a, exactly: {deviceClassName: mig.migslice.dev,
  selectors: [{cel: {expression: 'device.capacity["gpu.nvidia.com"].memory.compareTo(quantity("8Gi")) >= 0'}}]}}]`))
	}); err != nil {
		return 0, err
	}
	return d.launchAndSettle(ctx, all)
}

// gang installs Kueue only now, so that it is no burden on the features before it.
func (d driver) gang(ctx context.Context, nodes int) (time.Duration, error) {
	if err := d.cluster.InstallKueue(); err != nil {
		return 0, err
	}
	if err := d.apply(ctx, queue("admissionChecksStrategy: {admissionChecks: [{name: fit}]}")); err != nil {
		return 0, err
	}
	if _, err := d.kubectl(ctx, "", "wait", "clusterqueue/bench", "--for=condition=Active", "--timeout=5m"); err != nil {
		return 0, err
	}
	size, start := int32(nodes/5), time.Now()
	if err := d.cluster.Client.Create(ctx, &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "gang", Labels: map[string]string{queueLabel: "bench"}},
		Spec: batchv1.JobSpec{
			Parallelism: &size, Completions: &size, CompletionMode: new(batchv1.IndexedCompletion),
			Template: corev1.PodTemplateSpec{Spec: pods.New("", pods.Slices(profile, 1)).Spec},
		},
	}); err != nil {
		return 0, err
	}
	end, err := d.timeline.Await(ctx, pods.Bound, names(batch("gang", int(size)))...)
	return end.Sub(start), err
}

// preempt asks for whole GPUs on the first nodes, which packing has filled.
func (d driver) preempt(ctx context.Context, nodes int) (time.Duration, error) {
	if err := d.apply(ctx, priorityClass("high", 100)); err != nil {
		return 0, err
	}
	all := batch("preemptor", nodes/10, pods.Slices("7g.40gb", 1), pods.Spec("priorityClassName: high"))
	for i, pod := range all {
		pods.On(fmt.Sprint("node-", 10+i))(pod)
	}
	return d.launchAndSettle(ctx, all)
}

func (d driver) why(ctx context.Context, _ int) (time.Duration, error) {
	if _, err := d.launch(ctx, pods.Waiting, pods.New("waiter", pods.Slices("7g.40gb", 9))); err != nil {
		return 0, err
	}
	return d.kubectl(ctx, "", "migslice", "why", "waiter")
}

func (d driver) simulate(ctx context.Context, nodes int) (time.Duration, error) {
	random := rand.New(rand.NewPCG(uint64(nodes), 1))
	var trace strings.Builder
	fmt.Fprintln(&trace, "arrival_s,profile,duration_s")
	var arrival float64
	for range 200 * nodes {
		arrival += random.ExpFloat64() * 3600 / 24 / float64(nodes)
		fmt.Fprintf(&trace, "%.3f,%s,%.0f\n", arrival, mix[random.IntN(len(mix))], 1+random.ExpFloat64()*3600)
	}
	path := filepath.Join(d.cluster.LogDir(), "trace.csv")
	if err := os.WriteFile(path, []byte(trace.String()), 0o600); err != nil {
		return 0, err
	}
	return d.kubectl(ctx, "", "migslice", "simulate", "--trace", path, "--gpus", fmt.Sprint("A100-40GB:", 8*nodes))
}

// restart leaves out the wait for the dead leader's lease, which does not depend on size.
func (d driver) restart(ctx context.Context, _ int) (time.Duration, error) {
	restart := d.cluster.Kill("allocator")
	if _, err := d.kubectl(ctx, "", "delete", "lease", "-n", devcluster.Namespace, api.AllocatorName); err != nil {
		return 0, err
	}
	if err := restart(); err != nil {
		return 0, err
	}
	return d.launch(ctx, pods.Bound, pods.New("after-restart", pods.Slices(profile, 1)))
}
