package bench

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/test/pods"
)

var oneSlice = api.Request{Profile: profile, Count: 1}

// workload is a way to ask for one slice, or for none. The same objects go to migslice
// and to stock DRA.
type workload struct {
	id string
	// prepare creates what a batch of pods needs, and has them refer to it.
	prepare func(context.Context, driver, []*corev1.Pod) error
	options []pods.Option
}

var (
	withoutGPU   = workload{id: "plain"}
	withLimit    = workload{id: "limit", options: []pods.Option{pods.Slices(profile, 1)}}
	withTemplate = workload{id: "template", prepare: createTemplate, options: []pods.Option{pods.UsingTemplate("slice")}}
	withClaim    = workload{id: "claim", prepare: createClaims}
)

func (w workload) with(options ...pods.Option) workload {
	w.options = slices.Concat(w.options, options)
	return w
}

func (w workload) batch(ctx context.Context, d driver, round, size int) ([]*corev1.Pod, error) {
	all := batch(fmt.Sprint(w.id, "-", round), size, w.options...)
	if w.prepare == nil {
		return all, nil
	}
	return all, w.prepare(ctx, d, all)
}

func createTemplate(ctx context.Context, d driver, _ []*corev1.Pod) error {
	return client.IgnoreAlreadyExists(d.cluster.Client.Create(ctx, &resourceapi.ResourceClaimTemplate{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "slice"},
		Spec:       resourceapi.ResourceClaimTemplateSpec{Spec: oneSlice.ClaimSpec()},
	}))
}

func createClaims(ctx context.Context, d driver, all []*corev1.Pod) error {
	return inParallel(all, func(pod *corev1.Pod) error {
		pods.Using(pod.Name)(pod)
		return d.cluster.Client.Create(ctx, &resourceapi.ResourceClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, Spec: oneSlice.ClaimSpec(),
		})
	})
}

func priorityClass(name string, value int) string {
	return fmt.Sprintf("apiVersion: scheduling.k8s.io/v1\nkind: PriorityClass\nmetadata: {name: %s}\nvalue: %d", name, value)
}

// queue admits up to a million slices. Its spec gets the line of YAML too.
func queue(more string) string {
	return fmt.Sprintf(`---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: bench}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: fit}, spec: {controllerName: %s}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: bench}
spec:
  namespaceSelector: {}
  %s
  resourceGroups:
  - coveredResources: [%[3]s]
    flavors: [{name: bench, resources: [{name: %[3]s, nominalQuota: 1M}]}]
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: bench}, spec: {clusterQueue: bench}}
`, api.CheckController, more, api.ResourceName(profile))
}

const queueLabel = "kueue.x-k8s.io/queue-name"
