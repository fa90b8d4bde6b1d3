package pods

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/migslice/migslice/pkg/api"
)

// Milestone is a point in a pod's life.
type Milestone string

// The milestones that a [Timeline] records.
const (
	Waiting Milestone = "waiting for slices"
	Bound   Milestone = "bound"
	Running Milestone = "running"
	Ended   Milestone = "ended"
)

// Timeline records when one watch first showed each pod at each milestone. A pod goes
// by its name and its host name, which for those of an indexed Job is known beforehand.
type Timeline struct {
	mutex   sync.Mutex
	moments map[timelineKey]*moment
}

type timelineKey struct {
	pod       string
	milestone Milestone
}

type moment struct {
	reached chan struct{}
	at      time.Time
}

// Watch follows the pods of the default namespace until ctx ends.
func Watch(ctx context.Context, client kubernetes.Interface) (*Timeline, error) {
	t := &Timeline{moments: map[timelineKey]*moment{}}
	informer := coreinformers.NewPodInformer(client, metav1.NamespaceDefault, 0, nil)
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { t.observe(object, false) },
		UpdateFunc: func(_, object any) { t.observe(object, false) },
		DeleteFunc: func(object any) { t.observe(object, true) },
	}); err != nil {
		return nil, err
	}
	go informer.RunWithContext(ctx)
	if !cache.WaitFor(ctx, "", informer.HasSyncedChecker()) {
		return nil, context.Cause(ctx)
	}
	return t, nil
}

func (t *Timeline) observe(object any, deleted bool) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return
	}
	now := time.Now()
	for milestone, reached := range map[Milestone]bool{
		Waiting: api.Condition(pod, api.AllocatedCondition).Status == corev1.ConditionFalse,
		Bound:   pod.Spec.NodeName != "",
		Running: pod.Status.Phase == corev1.PodRunning,
		Ended:   deleted || api.Ended(pod),
	} {
		for _, name := range []string{pod.Name, cmp.Or(pod.Spec.Hostname, pod.Name)} {
			if m := t.moment(name, milestone); reached && m.at.IsZero() {
				m.at = now
				close(m.reached)
			}
		}
	}
}

func (t *Timeline) moment(pod string, milestone Milestone) *moment {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	key := timelineKey{pod, milestone}
	if t.moments[key] == nil {
		t.moments[key] = &moment{reached: make(chan struct{})}
	}
	return t.moments[key]
}

// Await returns when the last of the pods reached the milestone.
func (t *Timeline) Await(ctx context.Context, milestone Milestone, pods ...string) (time.Time, error) {
	var latest time.Time
	for _, pod := range pods {
		m := t.moment(pod, milestone)
		select {
		case <-m.reached:
			if m.at.After(latest) {
				latest = m.at
			}
		case <-ctx.Done():
			return time.Time{}, fmt.Errorf("wait for pod %s to be %s: %w", pod, milestone, context.Cause(ctx))
		}
	}
	return latest, nil
}
