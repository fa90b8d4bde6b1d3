package dra

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/migslice/migslice/pkg/mig/emulator"
	"github.com/migslice/migslice/test/check"
)

const crashDirVariable, crashStepVariable, crashCallVariable = "CRASH_DIR", "CRASH_STEP", "CRASH_CALL"

// TestKillAtEveryStep has a process of its own die in Prepare or Unprepare, beside a
// claim that is prepared. A step is before or after anything that changes the GPU, the
// checkpoint or the claim; the CDI spec is written between two of those.
func TestKillAtEveryStep(t *testing.T) {
	if dir := os.Getenv(crashDirVariable); dir != "" {
		crash(t, dir, os.Getenv(crashCallVariable), os.Getenv(crashStepVariable))
		return
	}
	calls := map[string][]emulator.Call{
		"prepare":   {emulator.CreateGPUInstance, emulator.CreateComputeInstance},
		"unprepare": {emulator.DestroyComputeInstance, emulator.DestroyGPUInstance},
	}
	for call, nvmlCalls := range calls {
		steps := map[string][]emulator.Fault{"before the checkpoint": nil, "after the checkpoint": nil, "at the status": nil}
		for _, nvmlCall := range nvmlCalls {
			for _, moment := range []emulator.Moment{emulator.Before, emulator.After} {
				steps[fmt.Sprint(moment, " ", nvmlCall)] = []emulator.Fault{{Call: nvmlCall, Kill: moment, Times: 1}}
			}
		}
		for step, faults := range steps {
			// The kubelet goes on with either call: the pod may end, or another join the claim.
			for _, next := range []string{"prepare", "unprepare"} {
				t.Run(fmt.Sprintf("%s %s, then %s", call, step, next), func(t *testing.T) {
					t.Parallel()
					r := newRig(t, "A100-40GB")
					r.give(second, half)
					bystander := r.instances()[0]
					if call == "unprepare" {
						r.give(first, small)
					}
					check.NoError(t, r.hardware.SetFaults(faults...))
					child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestKillAtEveryStep$")
					child.Env = append(os.Environ(), crashDirVariable+"="+r.dir, crashCallVariable+"="+call, crashStepVariable+"="+step)
					check.Error(t, child.Run(), "signal: killed")

					r.restart().scan()
					for _, slice := range r.sliceHealth() {
						check.Equal(t, "trouble of "+slice.Claim.Name, "", slice.trouble)
					}
					if next == "prepare" {
						r.give(first, small)
						r.has(half, small)
						check.Equal(t, "number of compute instances", 1, len(r.instances()[1].Compute))
						r.keepsOnly(second, first)
					} else {
						r.take(first)
						r.has(half)
						r.keepsOnly(second)
					}
					check.Equal(t, "the other claim's slice", bystander, r.instances()[0])
				})
			}
		}
	}
}

func crash(t *testing.T, dir, call, step string) {
	r := (&rig{t: t, dir: dir, list: "A100-40GB"}).restart()
	dieAt := func(here string) {
		if here == step {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		}
	}
	write := r.store.write
	r.store.write = func(path string, data []byte) error {
		dieAt("before the checkpoint")
		defer dieAt("after the checkpoint")
		return write(path, data)
	}
	r.onStatus = func() { dieAt("at the status") }
	if call == "prepare" {
		r.give(first, small)
	} else {
		r.take(first)
	}
}
