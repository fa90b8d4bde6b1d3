//go:build !installed

package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/mig"
	"github.com/migslice/migslice/pkg/mig/emulator"
)

// storm injects the faults of [TestChaos].
type storm struct {
	cluster
	witness *witness
	network *faultyNetwork

	mutex  sync.Mutex
	counts map[string]int
}

const (
	apiServerKilled = "API server killed"
	// backoffReset is how long client-go's watches need to forget a failure. Without that
	// rest they back off so far that kube-controller-manager never catches up.
	backoffReset = 2 * time.Minute
)

// faults are named. Each heals before it returns.
type faults = map[string]func(*rand.Rand) error

func (s *storm) tracks() []faults {
	s.counts = map[string]int{}
	all := []faults{s.controlPlaneFaults()}
	for i := range chaosNodes {
		all = append(all, s.nodeFaults(fmt.Sprint("node-", i)))
	}
	return all
}

// rage goes through a track's faults in random order, again and again.
func (s *storm) rage(ctx context.Context, random *rand.Rand, track faults, roundDone func()) {
	roundDone = sync.OnceFunc(roundDone)
	defer roundDone()
	for names := slices.Sorted(maps.Keys(track)); ; {
		for _, i := range random.Perm(len(names)) {
			if linger(random, 6*time.Second); ctx.Err() != nil {
				return
			}
			klog.FromContext(ctx).Info("Injecting a fault", "fault", names[i])
			if err := track[names[i]](random); err != nil {
				s.t.Errorf("Fault %q: %v", names[i], err)
			}
			s.mutex.Lock()
			s.counts[names[i]]++
			s.mutex.Unlock()
		}
		if roundDone(); track[apiServerKilled] != nil {
			select {
			case <-time.After(backoffReset):
			case <-ctx.Done():
			}
		}
	}
}

// linger sleeps for between half of a time and all of it.
func linger(random *rand.Rand, longest time.Duration) {
	time.Sleep(longest/2 + time.Duration(random.Int64N(int64(longest/2))))
}

// insist outlasts the faults of other tracks.
func (s *storm) insist(step func() error) error {
	var last error
	err := wait.PollUntilContextTimeout(s.ctx, pollInterval, patience, true, func(context.Context) (bool, error) {
		last = step()
		return last == nil, nil
	})
	return errors.Join(last, err)
}

func (s *storm) kill(name string, random *rand.Rand) error {
	restart := s.Kill(name)
	linger(random, 2*time.Second)
	return restart()
}

// leads goes by an allocator's log.
func (s *storm) leads(name string) error {
	log, err := os.ReadFile(filepath.Join(s.LogDir(), name+".log"))
	if bytes.LastIndex(log, []byte(`"Allocating"`)) < bytes.LastIndex(log, []byte(`"Starting" version`)) {
		return errors.New(name + " does not lead")
	}
	return err
}

func (s *storm) allocators() (leader, standby string, err error) {
	leader, standby = "allocator", "allocator-2"
	err = s.insist(func() error {
		leader, standby = standby, leader
		if s.leads(standby) == nil {
			return errors.New("a former leader has not left")
		}
		return s.leads(leader)
	})
	return leader, standby, err
}

func (s *storm) controlPlaneFaults() faults {
	disturb := func(how disturbance) func(*rand.Rand) error {
		return func(random *rand.Rand) error {
			s.network.current.Store(&how)
			linger(random, 6*time.Second)
			s.network.current.Store(nil)
			return nil
		}
	}
	return faults{
		"leader killed": func(random *rand.Rand) error {
			leader, _, err := s.allocators()
			return errors.Join(err, s.kill(leader, random))
		},
		"leader paused": func(random *rand.Rand) error {
			leader, standby, err := s.allocators()
			defer s.Pause(leader)()
			err = errors.Join(err, s.insist(func() error { return s.leads(standby) }))
			linger(random, time.Second)
			return err
		},
		"webhook killed": func(random *rand.Rand) error { return s.kill("webhook", random) },
		apiServerKilled:  func(random *rand.Rand) error { return s.kill("kube-apiserver", random) },
		"API outage":     disturb(outage),
		"429s":           disturb(throttling),
		"lost replies":   disturb(lostReplies),
	}
}

func (s *storm) nodeFaults(node string) faults {
	machine := s.Machines[node]
	pick := func(random *rand.Rand) *emulator.GPU { return machine.GPUs()[random.IntN(len(machine.GPUs()))] }
	calls := []emulator.Call{emulator.CreateGPUInstance, emulator.CreateComputeInstance, emulator.DestroyComputeInstance, emulator.DestroyGPUInstance}
	inject := func(random *rand.Rand, fault emulator.Fault) error {
		gpu := pick(random)
		fault.Call = calls[random.IntN(len(calls))]
		err := gpu.SetFaults(fault)
		linger(random, 5*time.Second)
		return errors.Join(err, gpu.SetFaults())
	}
	suffer := func(random *rand.Rand, gpu *emulator.GPU, condition emulator.Condition) error {
		err := gpu.SetCondition(condition)
		linger(random, 4*time.Second)
		return errors.Join(err, gpu.SetCondition(emulator.Condition{}))
	}
	return faults{
		"plugin killed": func(random *rand.Rand) error { return s.kill(node, random) },
		"plugin killed in a call": func(random *rand.Rand) error {
			return inject(random, emulator.Fault{Kill: []emulator.Moment{emulator.Before, emulator.After}[random.IntN(2)], Times: 1})
		},
		"NVML error": func(random *rand.Rand) error {
			return inject(random, emulator.Fault{Return: nvml.ERROR_UNKNOWN, Times: 1 + random.IntN(4)})
		},
		"NVML in use": func(random *rand.Rand) error { return inject(random, emulator.Fault{Return: nvml.ERROR_IN_USE}) },
		"NVML slow":   func(random *rand.Rand) error { return inject(random, emulator.Fault{Delay: 500 * time.Millisecond}) },
		"GPU hung":    func(random *rand.Rand) error { return suffer(random, pick(random), emulator.Condition{Hung: true}) },
		"GPU lost":    func(random *rand.Rand) error { return suffer(random, pick(random), emulator.Condition{Lost: true}) },
		"fatal XID and reset": func(random *rand.Rand) error {
			gpu := pick(random)
			return errors.Join(gpu.RaiseXID(79), suffer(random, gpu, emulator.Condition{NeedsReset: true}), s.witness.reset(gpu))
		},
		"foreign slice": func(random *rand.Rand) error { return makeForeignSlice(machine, random) },
		"reboot":        func(*rand.Rand) error { return s.Reboot(node) },
		"node deleted": func(random *rand.Rand) error {
			err := s.insist(func() error {
				return client.IgnoreNotFound(s.Client.Delete(s.ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}))
			})
			linger(random, 3*time.Second)
			return errors.Join(err, s.insist(func() error { return s.Rejoin(s.ctx, node) }))
		},
	}
}

// makeForeignSlice checks that a slice with media engines, which no pod asks for by
// name, is left alone. If the GPU has no room or no MIG mode, nothing happens.
func makeForeignSlice(machine *emulator.Machine, random *rand.Rand) error {
	gpu := mig.NewGPU(random.IntN(len(machine.GPUs())))
	if err := gpu.Open(machine.NVML()); err != nil {
		return err
	}
	defer gpu.Close()
	if gpu.ReadProfiles(klog.Logger{}) != nil {
		return nil // The plugin has yet to restore the mode.
	}
	shape := &gpu.Shapes[slices.IndexFunc(gpu.Shapes, func(shape geometry.Shape) bool { return strings.HasSuffix(string(shape.Profile), "+me") })]
	for _, start := range shape.Starts {
		if made, err := gpu.Create(gpu.Slice(shape, start)); err == nil {
			linger(random, 4*time.Second)
			if existing, err := gpu.Slices(); !slices.Contains(existing, made.Slice) {
				return errors.Join(err, errors.New("it was destroyed"))
			}
			return gpu.Destroy(made.Slice)
		}
	}
	return nil
}
