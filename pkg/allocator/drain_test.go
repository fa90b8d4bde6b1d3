package allocator

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/migslice/migslice/test/check"
)

// stream adds a 1g pod at each tick unless three wait. Each runs for some ticks.
type stream struct {
	*rig
	ticks, lifetime int
	// running has the tick at which each pod started.
	running map[types.UID]int
	waiting []types.UID
}

const tick = 10 * time.Second

func (s *stream) tick() {
	s.ticks++
	s.clock.Step(tick)
	for uid, since := range s.running {
		if s.ticks-since >= s.lifetime {
			s.end(string(uid))
			delete(s.running, uid)
		}
	}
	for _, e := range slices.Collect(maps.Values(s.drains)) {
		s.ring(e.standIn.UID)
	}
	if len(s.waiting) < 3 {
		s.waiting = append(s.waiting, s.add(fmt.Sprint("small-", s.ticks), claim(small, 1)).UID)
	}
	s.schedule()
	s.waiting = slices.DeleteFunc(s.waiting, func(uid types.UID) bool {
		if s.pods[uid].placement != nil {
			s.running[uid] = s.ticks
		}
		return s.pods[uid].placement != nil
	})
}

// streamPast starts a stream, and then adds the pod "large".
func streamPast(r *rig, lifetime int) *stream {
	s := &stream{rig: r, lifetime: lifetime, running: map[types.UID]int{}}
	for range 2 * lifetime {
		s.tick()
	}
	r.add("large", claim(whole, 1))
	return s
}

func TestStreamOfSmallPodsStarvesNobody(t *testing.T) {
	for _, lifetime := range []int{2, 5, 40, 300} {
		s := streamPast(startedRig(t, a100), lifetime)
		for since := s.ticks; s.pods["large"].placement == nil; s.tick() {
			if s.ticks-since > 2*maxOvertakes+4*lifetime {
				t.Fatalf("With pods that run for %d ticks, the large one still waits after %d", lifetime, s.ticks-since)
			}
		}
	}
}

func TestDrainGivesUpOnAPodThatNeverEnds(t *testing.T) {
	r := startedRig(t, a100)
	r.run("service", claim(small, 1))
	s := streamPast(r, 2)
	for range 200 {
		s.tick()
	}
	check.Equal(t, "small pods that wait", 0, len(s.waiting))
	r.end("service")
	for range 2 * maxOvertakes {
		s.tick()
	}
	r.expect(outcomes{"large": "node-0 0@0"})
}

func TestOneDrainForPodsThatWantTheSame(t *testing.T) {
	r := startedRig(t, "A100-40GB:2")
	r.run("one", claim(g4, 1))
	r.run("two", claim(g4, 1))
	s := streamPast(r, 2)
	r.add("large-too", claim(whole, 1))
	for range maxOvertakes + 2 {
		s.tick()
	}
	r.expect(outcomes{"large": noRoomForWhole + "; later pods are kept off node-0: gpu-1-7g40gb-0-7", "large-too": noRoomForWhole})
	check.Equal(t, "small pods that wait", 0, len(s.waiting))
}

func TestDrainStopsNoPodOfHigherPriority(t *testing.T) {
	r := startedRig(t, a100)
	r.run("service", claim(small, 1))
	s := streamPast(r, 2)
	for range maxOvertakes + 4 {
		s.tick()
	}
	r.add("urgent", claim(small, 1), priority(1))
	r.expect(outcomes{"urgent": "node-0 0@1", string(s.waiting[0]): noRoomForSmall})
}
