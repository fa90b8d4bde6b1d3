package allocator

import (
	"math/bits"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/migslice/migslice/pkg/api"
)

const (
	// noticeDelay is how long a pod waits before it is told why, so that one that is soon
	// on its way costs no write. It is also the least time between two wordings of a line.
	noticeDelay = time.Second
	// retellDelay, for each pod of a line, is the least time between two changes of what
	// all of them are told.
	retellDelay = 100 * time.Millisecond
	// afterFirstNotices is a priority below that of any pod that has not been told.
	afterFirstNotices = -bits.UintSize
)

// topic is the key of a line, or the UID of a pod. For a line of one they are the same.
type topic string

// notice is how far a pod is with being told why it waits.
type notice struct {
	// quietUntil is the end of its delay.
	quietUntil time.Time
	// granted means that the rate limit allows it one write.
	granted bool
}

// wording is a line's verdict in words. It is made when the rate limit allows, and not
// in a pass, whose cost must not depend on the pods that wait.
type wording struct {
	obstacle obstacle
	wordedAt time.Time
	stale    bool
	// changed means that it has changed since it was last passed on to all pods.
	changed bool
	toldAt  time.Time
}

// why returns the pod's obstacle. It is empty if there is nothing to say yet.
func (p *pod) why() obstacle {
	if p.line == nil {
		return p.obstacle
	}
	return p.earmark.amend(p.line.obstacle)
}

// hasNews reports whether the pod's condition does not yet give its obstacle.
func (p *pod) hasNews() bool {
	condition, why := api.Condition(p.Pod, api.AllocatedCondition), p.why()
	return p.placement == nil && why != obstacle{} && why != obstacle{condition.Reason, condition.Message}
}

// isPressing reports whether a waiter's status must be right at once: for the scheduler,
// which heeds a nomination, or since it still says that the pod has slices.
func (p *pod) isPressing() bool {
	return p.Status.NominatedNodeName != "" || p.earmark.nomination() != "" || api.Condition(p.Pod, api.AllocatedCondition).Status == corev1.ConditionTrue
}

func (s *state) setObstacle(p *pod, why obstacle) {
	if p.obstacle = why; p.hasNews() {
		s.notify(p)
	}
}

// notify has a pod told its obstacle in due course.
func (s *state) notify(p *pod) {
	if p.isPressing() && p.hasNews() {
		s.agenda.routine(p.UID, 0)
		return
	}
	now := s.clock.Now()
	if !s.untold[p.Namespace].Has(p) {
		s.untold.add(p.Namespace, p)
		p.notice.quietUntil = now.Add(noticeDelay)
	}
	s.agenda.notice(topic(p.UID), p.notice.quietUntil.Sub(now), s.noticePriority(p))
}

// noticePriority puts a namespace with many pods to tell after those with few.
func (s *state) noticePriority(p *pod) int {
	return -bits.Len(uint(len(s.untold[p.Namespace])))
}

// outdate has a line worded anew in due course.
func (s *state) outdate(l *line) {
	if p := l.pods[0]; l.key == string(p.UID) && p.isPressing() {
		s.word(l)
		l.changed = false
		s.notify(p)
	} else if !l.stale {
		l.stale = true
		s.agenda.notice(topic(l.key), noticeDelay, afterFirstNotices)
	}
}

// word needs a line with a verdict.
func (s *state) word(l *line) {
	why := s.diagnose(l.pods[0], l.verdict)
	l.changed = l.changed || why != l.obstacle
	l.obstacle, l.wordedAt, l.stale = why, s.clock.Now(), false
}

// attend does what is due for a topic. It reports whether that took, or granted, any
// of the work that the rate limit is for.
func (s *state) attend(t topic) (spent bool) {
	l, p := s.lines[string(t)], s.pods[types.UID(t)]
	if l == nil && p != nil {
		l = p.line
	}
	if l != nil && l.stale {
		if left := noticeDelay - s.clock.Since(l.wordedAt); l.verdict == nil || left > 0 {
			s.agenda.notice(topic(l.key), noticeDelay, afterFirstNotices)
		} else {
			s.word(l)
			spent = true
		}
	}
	if l != nil {
		s.retell(l)
	}
	if p == nil {
		return spent
	}
	if left := p.notice.quietUntil.Sub(s.clock.Now()); left > 0 && s.untold[p.Namespace].Has(p) {
		s.agenda.notice(t, left, s.noticePriority(p))
		return spent
	}
	if s.untold.remove(p.Namespace, p); p.hasNews() {
		p.notice.granted = true
		s.agenda.routine(p.UID, 0)
	}
	return spent || p.notice.granted
}

// retell passes a new wording on to the pods of a line.
func (s *state) retell(l *line) {
	if !l.changed {
		return
	}
	if left := time.Duration(len(l.pods))*retellDelay - s.clock.Since(l.toldAt); left > 0 {
		s.agenda.notice(topic(l.key), left, afterFirstNotices)
		return
	}
	l.changed, l.toldAt = false, s.clock.Now()
	for _, p := range l.pods {
		// The untold have their turn coming.
		if p.hasNews() && !s.untold[p.Namespace].Has(p) {
			s.agenda.notice(topic(p.UID), 0, afterFirstNotices)
		}
	}
}

// takeNews returns what may be written to a pod now, which is empty if nothing.
func (p *pod) takeNews() (news obstacle) {
	if p.hasNews() && (p.notice.granted || p.isPressing()) {
		news = p.why()
	}
	p.notice.granted = false
	return news
}
