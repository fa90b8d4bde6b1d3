package allocator

import (
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/migslice/migslice/pkg/claimspec"
	"github.com/migslice/migslice/pkg/kueue"
)

// line is the waiters that are so alike that what stops the first stops them all.
// A pass thus costs the same however many wait behind it.
type line struct {
	key string
	// pods are in the order of their turns.
	pods []*pod
	// verdict is the outcome of the last look at all nodes. It is nil when a pod has
	// come or changed since.
	verdict *verdict
	wording
	// search is nil until room could not be made for the first pod.
	search       *failedSearch
	noMovesUntil time.Time
}

// nodeRules is the part of a pod that says where it may run.
type nodeRules struct {
	Selector    map[string]string
	Affinity    *corev1.Affinity
	Tolerations []corev1.Toleration
	Spreads     []corev1.TopologySpreadConstraint
}

func nodeRulesOf(p *pod) nodeRules {
	return nodeRules{p.Spec.NodeSelector, p.Spec.Affinity, p.Spec.Tolerations, p.Spec.TopologySpreadConstraints}
}

// likeness is all that placing a pod depends on, up to the rules of other pods about it.
type likeness struct {
	Namespace, Workload, PodSet string
	Priority                    int32
	PriorityClass               string
	PodPriority                 *int32
	PreemptionPolicy            *corev1.PreemptionPolicy
	QOS                         corev1.PodQOSClass
	HasDeadline                 bool
	Claims                      []*claimspec.Spec
	Requests                    amounts
	Rules                       nodeRules
	Labels                      map[string]string
}

// keyOf spells a value for use as the key of a map.
func keyOf[T likeness | rivalry](value T) string {
	// Both types always encode.
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

// lineKey is the pod's UID if it is like no other.
func (s *state) lineKey(p *pod) string {
	if p.apart || p.Spec.NodeName != "" || p.setbacks.pause > 0 || p.rules.UsesHostPorts() || usesVolumeClaims(p.Pod) || len(s.landingsOf(p)) > 0 {
		return string(p.UID)
	}
	l := likeness{
		Namespace: p.Namespace, Priority: s.priorityOf(p), PriorityClass: p.Spec.PriorityClassName, PodPriority: p.Spec.Priority, PreemptionPolicy: p.Spec.PreemptionPolicy,
		QOS: p.Status.QOSClass, HasDeadline: p.Spec.ActiveDeadlineSeconds != nil, Requests: p.requests, Rules: nodeRulesOf(p),
	}
	// Only a workload with an admission check can have seats.
	if w := s.workloadOf(p); w != nil && len(w.Status.AdmissionChecks) > 0 {
		l.Workload, l.PodSet = w.Name, p.Labels[kueue.PodSetLabel]
	}
	for _, needed := range p.demand.claims {
		claim := s.claimOf(p, needed)
		if needed.generated == nil && (!needed.spec.Plain() || owningPod(claim) != p.UID || claim.Status.Allocation != nil) {
			return string(p.UID)
		}
		l.Claims = append(l.Claims, needed.spec)
	}
	if p.rules.MindsOthers() {
		l.Labels = p.Labels
	}
	return keyOf(l)
}

// enqueue has the pod look at every node in the next pass.
func (s *state) enqueue(p *pod) {
	if p.line == nil {
		defer s.planEarlyClaims(p)
		p.waiting = waiting{since: s.clock.Now()}
		// The delay starts anew for a pod that has just been admitted.
		s.untold.remove(p.Namespace, p)
	}
	if key, priority := s.lineKey(p), s.priorityOf(p); p.line == nil || key != p.line.key || priority != p.priority {
		s.leaveLine(p)
		p.priority = priority
		s.joinLine(p, key)
		s.notify(p)
	} else if p.hasNews() && !p.line.changed {
		s.notify(p)
	}
	s.wake(p)
}

// wake voids what was found out about a waiter.
func (s *state) wake(p *pod) {
	if l := p.line; l != nil {
		if l.verdict, s.changes.any = nil, true; l.key == string(p.UID) {
			l.search = nil
		}
	}
}

func (s *state) dequeue(p *pod) {
	s.leaveLine(p)
	s.dropEarmark(p.earmark)
	p.apart = false
}

// setApart gives a waiter a line of its own, and reports whether it has left one.
func (s *state) setApart(p *pod) bool {
	if p.apart = true; p.line.key == string(p.UID) {
		return false
	}
	s.leaveLine(p)
	s.joinLine(p, string(p.UID))
	return true
}

func (s *state) joinLine(p *pod, key string) {
	l := s.lines[key]
	if l == nil {
		l = &line{key: key}
		s.lines[key] = l
	}
	i, _ := slices.BinarySearchFunc(l.pods, p, compareTurns)
	l.pods, p.line = slices.Insert(l.pods, i, p), l
	s.waiterCount++
}

func (s *state) leaveLine(p *pod) {
	l := p.line
	if l == nil {
		return
	}
	if l.pods[0] == p {
		l.pods[0], l.pods = nil, l.pods[1:]
	} else {
		i, _ := slices.BinarySearchFunc(l.pods, p, compareTurns)
		l.pods = slices.Delete(l.pods, i, i+1)
	}
	s.waiterCount--
	if p.line = nil; len(l.pods) == 0 {
		delete(s.lines, l.key)
	}
}

// waiters returns them all, in no order.
func (s *state) waiters() (all []*pod) {
	for _, l := range s.lines {
		all = append(all, l.pods...)
	}
	return all
}
