package allocator

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/kueue"
)

const recallInterval = 10 * time.Minute

// answer is what our admission check has to say to a workload.
type answer struct {
	state   kueueapi.CheckState
	message string
	// recall ends the pause of a workload that was told to retry.
	recall bool
}

func (s *state) setCheck(check *kueueapi.AdmissionCheck) {
	if check.Spec.ControllerName != api.CheckController {
		return
	}
	s.queues.checks[check.UID] = check
	s.agenda.routine(check.UID, 0)
	for _, w := range s.queues.workloads {
		s.reviewWorkload(w)
	}
}

func (s *state) removeCheck(check *kueueapi.AdmissionCheck) {
	delete(s.queues.checks, check.UID)
}

// checkOf returns the state of our check on a workload, or nil.
func (s *state) checkOf(w *workload) *kueueapi.AdmissionCheckState {
	for _, check := range s.queues.checks {
		for i, state := range w.Status.AdmissionChecks {
			if string(state.Name) == check.Name {
				return &w.Status.AdmissionChecks[i]
			}
		}
	}
	return nil
}

// isSetAside reports whether a workload has given up its quota on our word, and
// waits to be recalled.
func isSetAside(w *workload, check *kueueapi.AdmissionCheckState) bool {
	return check != nil && check.State == kueueapi.CheckStateRetry && w.Status.Admission == nil &&
		!meta.IsStatusConditionTrue(w.Status.Conditions, kueueapi.WorkloadFinished)
}

// dueAnswer recalls a workload now and then even without room, since Kueue may have
// another flavor for it by then.
func (s *state) dueAnswer(w *workload) answer {
	if check := s.checkOf(w); isSetAside(w, check) && !w.answer.recall {
		left := recallInterval - s.clock.Since(check.LastTransitionTime.Time)
		if w.answer.recall = left <= 0; left > 0 {
			s.agenda.routine(w.UID, left)
		}
	}
	return w.answer
}

// reviewWorkload moves a workload on after a change to it.
func (s *state) reviewWorkload(w *workload) {
	if !s.started {
		return
	}
	s.queues.open.Delete(w)
	check := s.checkOf(w)
	switch {
	case check == nil || !kueue.HoldsQuota(w.Workload) || check.State == kueueapi.CheckStateRetry:
		s.dropSeats(w)
		if !isSetAside(w, check) {
			return
		}
	case check.State == kueueapi.CheckStateReady:
		if w.seats == nil {
			s.restoreSeats(w)
		}
		s.shrink(w)
		return
	}
	s.queues.open.Insert(w)
	w.fresh, s.changes.any = true, true
}

// openWorkloads returns, in the order of their turns, those that are worth a look.
func (s *state) openWorkloads(since changes) []*workload {
	gained := since.nodes || since.residents || len(since.roomier)+len(since.quotas) > 0
	open := slices.DeleteFunc(s.queues.open.UnsortedList(), func(w *workload) bool { return !w.fresh && !gained })
	slices.SortFunc(open, func(a, b *workload) int {
		return cmp.Or(cmp.Compare(b.priority(), a.priority()), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return open
}

func (w *workload) priority() int32 {
	return ptr.Deref(w.Spec.Priority, 0)
}

// answerCheck gives an open workload its turn.
func (s *state) answerCheck(w *workload) {
	next, before := w.answer, w.seats
	// Slices that have not come yet may never, and others may have come instead.
	if s.awaitsSlices(w) {
		before = slices.Clone(before)
		s.without(nil, func() { s.dropSeats(w) })
	}
	switch {
	case w.Status.Admission == nil:
		next.recall = next.recall || s.wouldFit(w)
	case kueue.Admitted(w.Workload) && w.seats == nil:
		// The check was added to its queue later, and its pods have their slices.
		w.seats = []*seat{}
	case len(kueue.Uncharged(w.Workload)) > 0:
		next = answer{state: kueueapi.CheckStateRetry, message: unchargedMessage(kueue.Uncharged(w.Workload))}
	case w.seats == nil && next.state != kueueapi.CheckStateRetry:
		if why := s.reserve(w); why != "" {
			next = answer{state: kueueapi.CheckStateRetry, message: why}
		}
	}
	if w.seats != nil {
		next = answer{state: kueueapi.CheckStateReady, message: fmt.Sprintf("slices are reserved for %d pod(s)", len(w.seats))}
		if s.awaitsSlices(w) {
			next = answer{state: kueueapi.CheckStatePending, message: "waiting for the slices of pods that are ending"}
		}
	}
	if encodeSeats(before) != encodeSeats(w.seats) {
		for _, t := range before {
			s.gainedRoom(t.node)
		}
		for _, t := range w.seats {
			s.doubtEarmarks(t.node)
		}
	}
	if w.fresh || next != w.answer {
		s.agenda.urgent(w.UID)
	}
	w.answer, w.fresh = next, false
}

func (s *state) awaitsSlices(w *workload) bool {
	return slices.ContainsFunc(w.seats, func(t *seat) bool { return t.occupant == nil && !s.isVacant(t) })
}

// wouldFit is false for a workload that Kueue cannot charge, which no room would help.
func (s *state) wouldFit(w *workload) (fit bool) {
	charged := w.DeepCopy()
	charged.Status.Admission = w.admission
	if w.admission != nil && len(kueue.Uncharged(charged)) > 0 {
		return false
	}
	s.without(nil, func() {
		seats, why := s.findSeats(w)
		for _, t := range seats {
			s.clear(t)
		}
		fit = why == ""
	})
	return fit
}

// reserve seats all pods of a workload or says why not. Slices that are about to
// be freed count, or a preemptor would lose the room that was made for it.
func (s *state) reserve(w *workload) (why string) {
	s.without(nil, func() { w.seats, why = s.findSeats(w) })
	if why == "" {
		return ""
	}
	var ending []*pod
	for _, p := range s.pods {
		if p.chargedTo == "" || p.isStandIn || p.seat != nil {
			continue
		}
		if other := s.workloadOf(p); p.DeletionTimestamp != nil || other != nil && kueue.Evicted(other.Workload) {
			ending = append(ending, p)
		}
	}
	if len(ending) > 0 {
		s.without(ending, func() { w.seats, why = s.findSeats(w) })
	}
	return why
}

// findSeats places the pods with the largest slices first. It keeps all or none.
func (s *state) findSeats(w *workload) (seats []*seat, why string) {
	type podSet struct {
		kueueapi.PodSet
		model pod
	}
	var sets []podSet
	for _, set := range w.Spec.PodSets {
		if model := s.modelOf(w, set); len(model.demand.claims) > 0 {
			sets = append(sets, podSet{set, model})
		}
	}
	slices.SortStableFunc(sets, func(a, b podSet) int { return b.model.demand.largest().Compare(a.model.demand.largest()) })

	seats = []*seat{}
	for _, set := range sets {
		count := kueue.PodsLeft(w.Workload, w.admission, set.PodSet)
		for i := range count {
			t := s.newSeat(w, set.Name, set.model)
			outcome := s.chooseByRight(t.standIn, anywhere)
			if outcome.stage != fits {
				why = fmt.Sprintf("%d of the %d pod(s) of set %s fit: %s", i, count, set.Name, s.explain(t.standIn, outcome).message)
				for _, t := range seats {
					s.clear(t)
				}
				return nil, why
			}
			t.node, t.shares = outcome.node, outcome.shares
			s.keep(t)
			seats = append(seats, t)
		}
	}
	return seats, ""
}
