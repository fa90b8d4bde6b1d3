//go:build !installed

package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/pods"
)

// stream keeps pods in flight, and accounts for each that ends.
type stream struct {
	cluster
	witness         *witness
	random          *rand.Rand
	inFlight        map[string]*streamPod
	created, logged int
	ends            map[string]int
}

type streamPod struct {
	*corev1.Pod
	since  time.Time
	exists bool
	// doom is how long after its creation the pod is force-deleted, if ever.
	doom time.Duration
	// end is set when the pod is to be deleted.
	end string
}

// streamPatience outlasts any run of faults that can hold up one pod.
const streamPatience = 10 * time.Minute

func (s *stream) step(more bool) {
	time.Sleep(200 * time.Millisecond)
	check.NoError(s.t, s.ctx.Err())
	if s.t.Failed() {
		s.t.FailNow()
	}
	for more && len(s.inFlight) < podsInFlight {
		s.created++
		pod := s.newPod()
		s.inFlight[pod.Name] = pod
	}
	list, err := s.Clientset.CoreV1().Pods(metav1.NamespaceDefault).List(s.ctx, metav1.ListOptions{})
	if err != nil {
		return
	}
	current := map[string]*corev1.Pod{}
	for i, pod := range list.Items {
		current[pod.Name] = &list.Items[i]
	}
	for _, name := range slices.Sorted(maps.Keys(s.inFlight)) {
		if end := s.advance(s.inFlight[name], current[name]); end != "" {
			s.ends[end]++
			delete(s.inFlight, name)
		}
	}
}

func (s *stream) newPod() *streamPod {
	profiles := chaosNodes[s.random.IntN(len(chaosNodes))].profiles
	seconds, doom := 0.1+s.random.Float64(), time.Duration(0)
	if s.random.IntN(50) == 0 {
		seconds = 20
	}
	if s.random.IntN(10) == 0 {
		seconds, doom = 20, time.Duration(1+s.random.IntN(4000))*time.Millisecond
	}
	options := []pods.Option{pods.Script(fmt.Sprintf("trap '' TERM; sleep %.1f", seconds)), pods.Spec("terminationGracePeriodSeconds: 2")}
	switch profile := profiles[s.random.IntN(len(profiles))]; s.random.IntN(10) {
	case 0:
		options = append(options, pods.UsingTemplate("chaos"))
	case 1:
		options = append(options, pods.Slices(profile, 1), pods.Container("second"), pods.Script("sleep 0.1"), pods.Slices(profiles[0], 1))
	default:
		options = append(options, pods.Slices(profile, 1))
	}
	return &streamPod{Pod: pods.New(fmt.Sprint("pod-", s.created), options...), since: time.Now(), doom: doom}
}

// advance returns how the pod has ended, once it is deleted. A request that fails is
// made again in the next step.
func (s *stream) advance(pod *streamPod, now *corev1.Pod) (end string) {
	if time.Since(pod.since) > streamPatience {
		s.t.Fatalf("Pod %s is stuck: %+v", pod.Name, now)
	}
	if now == nil && !pod.exists {
		_ = s.Client.Create(s.ctx, pod.DeepCopy())
		return ""
	}
	if !pod.exists {
		pod.exists, pod.since = true, time.Now()
	}
	if now == nil {
		if pod.end == "" {
			s.t.Errorf("Pod %s has vanished", pod.Name)
		}
		return cmp.Or(pod.end, "vanished")
	}
	disruption := api.Condition(now, corev1.DisruptionTarget)
	switch {
	case pod.end != "":
	case api.Ended(now) && s.witness.hasRun(now):
		pod.end = "ran"
	case api.Ended(now):
		pod.end = "failed for an injected fault"
		if disruption.Reason != api.ReasonSliceFailed || !injectedCause.MatchString(disruption.Message) {
			s.t.Errorf("Pod %s has ended without running: %+v", pod.Name, now.Status)
		}
	case pod.doom > 0 && time.Since(pod.since) > pod.doom:
		pod.end = "force-deleted"
	default:
		return ""
	}
	_ = s.Client.Delete(s.ctx, now, client.GracePeriodSeconds(0))
	return ""
}
