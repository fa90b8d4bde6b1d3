package allocator

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/migslice/migslice/pkg/api"
)

const (
	// The limit on notices is per second. Each is a write of the condition, and of an
	// event if the reason is new.
	noticeRate, noticeBurst = 50, 200
	// maxEventNote is the API's limit.
	maxEventNote = 1024
)

// paceNotices hands pods to the workers to be told why they wait. It writes nothing
// itself, so that the writes for a pod never cross.
func (a *allocator) paceNotices(ctx context.Context) {
	limiter := flowcontrol.NewTokenBucketRateLimiter(noticeRate, noticeBurst)
	for {
		t, shutdown := a.queue.notices.Get()
		if shutdown {
			return
		}
		var spent bool
		a.update(func(s *state) { spent = s.attend(t) })
		a.queue.notices.Done(t)
		if spent && limiter.Wait(ctx) != nil {
			return
		}
	}
}

// tell says on a pod why it waits.
func (a *allocator) tell(ctx context.Context, p pod, why obstacle) error {
	if err := a.writer.reportWaiting(ctx, p.Pod, why, p.earmark.nomination()); err != nil {
		a.withPod(p.UID, func(_ *state, live *pod) { live.notice.granted = true })
		return err
	}
	if why.reason != api.Condition(p.Pod, api.AllocatedCondition).Reason {
		eventType := corev1.EventTypeWarning
		if why.reason == api.ReasonQueued || why.reason == api.ReasonGated || p.earmark.nomination() != "" {
			eventType = corev1.EventTypeNormal
		}
		note := strings.ToValidUTF8(why.message[:min(len(why.message), maxEventNote)], "")
		a.events.Eventf(p.Pod, nil, eventType, why.reason, "Allocate", "%s", note)
	}
	return nil
}
