// Package allocator places the claims of MIG pods.
//
// Informers feed one in-memory state. A pass over that state places the waiting
// pods and holds their slices at once; workers then write each decision to the
// API, many at a time.
package allocator

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

const (
	// workers is enough to keep pace with those who create pods, even while the API server
	// is busy. Gated pods that pile up slow the scheduler down.
	workers = 128

	firstRetryDelay = 10 * time.Millisecond
	maxRetryDelay   = 5 * time.Second
)

type allocator struct {
	writer writer
	events events.EventRecorder
	queue  podQueue
	// wake asks for a pass. Requests that come during one are served together.
	wake chan struct{}

	mutex sync.Mutex
	state *state
}

// allocate runs until ctx ends. Only the leader may call it.
func allocate(ctx context.Context, informers cache.Informers, writer writer, recorder events.EventRecorder, config Config) error {
	queue := podQueue{notices: priorityqueue.New[topic]("notices"), PriorityQueue: priorityqueue.New("pods", func(options *priorityqueue.Opts[types.UID]) {
		options.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[types.UID](firstRetryDelay, maxRetryDelay)
	})}
	a := &allocator{writer: writer, events: recorder, queue: queue, wake: make(chan struct{}, 1), state: newState(clock.RealClock{}, queue, config.Namespace, config.Options)}

	var group sync.WaitGroup
	defer group.Wait()
	defer queue.ShutDown()
	defer queue.notices.ShutDown()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	// The reservations of an earlier leader must be known before a pod is placed.
	kueueKnown, settled := context.WithTimeout(ctx, kueuePatience)
	defer settled()
	group.Go(func() {
		if err := a.watchKueue(ctx, informers, settled); err != nil {
			fail(fmt.Errorf("watch Kueue: %w", err))
		}
	})
	if err := connect(ctx, informers, a.clusterFeeds()...); err != nil {
		return fmt.Errorf("watch the cluster: %w", err)
	}
	<-kueueKnown.Done()
	a.update((*state).start)
	metrics.Registry.MustRegister(a.collectors()...)
	klog.FromContext(ctx).Info("Allocating")

	group.Go(func() { a.paceNotices(ctx) })
	for range workers {
		group.Go(func() { a.work(ctx) })
	}
	for {
		select {
		case <-a.wake:
			a.update((*state).schedule)
		case <-ctx.Done():
			if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) {
				return cause
			}
			return nil
		}
	}
}

// update is the only way to the state.
func (a *allocator) update(change func(*state)) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	change(a.state)
	if a.state.changes.any {
		select {
		case a.wake <- struct{}{}:
		default:
		}
	}
}

// withPod is update for one pod. It does nothing if the pod has ended.
func (a *allocator) withPod(uid types.UID, change func(*state, *pod)) {
	a.update(func(s *state) {
		if p := s.pods[uid]; p != nil {
			change(s, p)
		}
	})
}

func (a *allocator) work(ctx context.Context) {
	for {
		uid, priority, shutdown := a.queue.GetWithPriority()
		if shutdown {
			return
		}
		if err := errors.Join(a.visit(ctx, uid), a.visitKueue(ctx, uid), a.visitSpent(ctx, uid)); err == nil {
			a.queue.Forget(uid)
		} else if ctx.Err() == nil {
			if !apierrors.IsConflict(err) {
				klog.FromContext(ctx).Error(err, "Will try again", "uid", uid)
			}
			a.queue.AddWithOpts(priorityqueue.AddOpts{RateLimited: true, Priority: &priority}, uid)
		}
		a.queue.Done(uid)
	}
}

// podQueue is the workers' [agenda].
type podQueue struct {
	priorityqueue.PriorityQueue[types.UID]
	notices priorityqueue.PriorityQueue[topic]
}

func (q podQueue) urgent(pod types.UID) {
	q.AddWithOpts(priorityqueue.AddOpts{Priority: new(1)}, pod)
}

func (q podQueue) routine(pod types.UID, after time.Duration) {
	q.AddWithOpts(priorityqueue.AddOpts{After: after}, pod)
}

func (q podQueue) notice(t topic, after time.Duration, priority int) {
	q.notices.AddWithOpts(priorityqueue.AddOpts{After: after, Priority: &priority}, t)
}
