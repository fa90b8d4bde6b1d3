package dra

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/mig/emulator"
	"github.com/migslice/migslice/test/check"
)

func isHopeless(err error) bool {
	_, hopeless := errors.AsType[hopelessError](err)
	return hopeless
}

func TestPrepareWaitsForTheOldHolder(t *testing.T) {
	inBubble(t, "A100-40GB", func(t *testing.T, r *rig) {
		r.give(first, small)
		err := r.try(second, whole)
		check.Error(t, err, "another claim has gpu-0-1g5gb-0-0")
		check.Equal(t, "whether the claim is given up", false, isHopeless(err))

		done := make(chan error)
		go func() { done <- r.try(second, whole) }()
		synctest.Wait()
		r.has(small)
		released := time.Now()
		r.take(first)
		check.NoError(t, <-done)
		check.Equal(t, "time spent on timers", 0, time.Since(released))
		r.has(whole)
	})
}

func TestPrepareChecksTheAllocation(t *testing.T) {
	inBubble(t, "A100-40GB", func(t *testing.T, r *rig) {
		for message, result := range map[string]resourceapi.DeviceRequestAllocationResult{
			"allocated on node elsewhere":                    {Pool: "elsewhere", Device: "gpu-0-1g5gb-0-0"},
			"gpu-1-1g5gb-0-0 on node node: open the GPU":     {Pool: "node", Device: "gpu-1-1g5gb-0-0"},
			"1g5gb-7-7 on node node: the GPU has no such de": {Pool: "node", Device: "gpu-0-1g5gb-7-7"},
			"1g5gb-0-3 on node node: the GPU has no such de": {Pool: "node", Device: "gpu-0-1g5gb-0-3"},
			`"../x" is not a device of gpu`:                  {Pool: "node", Device: "../x"},
		} {
			claim := allocated(first)
			result.Driver = api.DriverName
			claim.Status.Allocation.Devices.Results = append(claim.Status.Allocation.Devices.Results, result)
			results, err := r.PrepareResourceClaims(t.Context(), []*resourceapi.ResourceClaim{claim})
			check.NoError(t, err)
			check.Error(t, results[first.UID].Err, message)
		}
		r.has()
	})
}

func TestForeignSlicesAreLeftAlone(t *testing.T) {
	inBubble(t, "A100-40GB", func(t *testing.T, r *rig) {
		// A failed attempt must not leave a claim on the place.
		check.NoError(t, r.hardware.SetFaults(emulator.Fault{Call: emulator.CreateGPUInstance, Return: nvml.ERROR_UNKNOWN, Times: maxAttempts}))
		check.Error(t, r.try(first, small), "ERROR_UNKNOWN")
		r.makeForeign(small)

		err := r.try(first, small)
		check.Error(t, err, "a slice that migslice did not make")
		check.Equal(t, "whether the claim is given up", true, isHopeless(err))
		r.take(first)
		r.scan()
		r.has(small)
		check.Equal(t, "starts of 2g", []int{2, 4}, r.offered("2g.10gb"))
	})
}

func TestForeignSliceThatWinsARaceIsLeftAlone(t *testing.T) {
	inBubble(t, "A100-40GB", func(t *testing.T, r *rig) {
		check.NoError(t, r.hardware.SetFaults(emulator.Fault{Call: emulator.CreateGPUInstance, Delay: time.Second, Times: 1}))
		done := make(chan error)
		go func() { done <- r.try(first, small) }()
		synctest.Wait()
		r.makeForeign(small)
		check.Error(t, <-done, "a slice that migslice did not make")
		r.take(first)
		r.has(small)
	})
}

func TestComputeInstanceAndRollbackFail(t *testing.T) {
	inBubble(t, "A100-40GB", func(t *testing.T, r *rig) {
		check.NoError(t, r.hardware.SetFaults(
			emulator.Fault{Call: emulator.CreateComputeInstance, Return: nvml.ERROR_UNKNOWN, Times: 1},
			emulator.Fault{Call: emulator.DestroyGPUInstance, Return: nvml.ERROR_UNKNOWN, Times: 1},
		))
		r.give(first, small)
		r.has(small)
		check.Equal(t, "serial of the GPU instance", 1, r.instances()[0].Serial)
		check.Equal(t, "number of compute instances", 1, len(r.instances()[0].Compute))
	})
}

func TestStuckSlice(t *testing.T) {
	inBubble(t, "A100-40GB", func(t *testing.T, r *rig) {
		r.give(first, small)
		check.NoError(t, r.hardware.SetFaults(emulator.Fault{Call: emulator.DestroyGPUInstance, Profile: small.Profile, Return: nvml.ERROR_IN_USE}))
		r.take(first)
		check.Equal(t, "withheld places", []api.Withheld{{Slice: small, Reason: api.WithheldStuck}}, r.restart().scan().Withheld)
		r.give(second, half)
		r.take(second)
		check.Equal(t, "whether a claim on the slot is given up", true, isHopeless(r.try(second, whole)))

		// A claim that was given the slot too early need not wait for a scan.
		time.AfterFunc(10*time.Second, func() { check.NoError(t, r.hardware.SetFaults()) })
		r.give(second, whole)
		r.scan()
		r.keepsOnly(second)
	})
}

func TestFailingPlace(t *testing.T) {
	inBubble(t, "A100-40GB", func(t *testing.T, r *rig) {
		pair := geometry.Slice{Profile: "2g.10gb", Start: 2, Size: 2}
		check.NoError(t, r.hardware.SetFaults(emulator.Fault{Call: emulator.CreateComputeInstance, Start: &pair.Start, Return: nvml.ERROR_UNKNOWN}))
		check.Equal(t, "whether the claim is given up", true, isHopeless(r.try(first, pair)))
		r.take(first)
		time.Sleep(time.Second)
		r.restart().scan()
		for profile, starts := range map[geometry.Profile][]int{"1g.5gb": {0, 1, 2, 3, 4, 5, 6}, "2g.10gb": {0, 4}, "3g.20gb": {4}, "7g.40gb": nil} {
			check.Equal(t, "starts of "+string(profile), starts, r.offered(profile))
		}

		check.NoError(t, r.hardware.SetFaults())
		time.Sleep(time.Second)
		check.Equal(t, "withheld places", nil, r.scan().Withheld)
		r.has()
		r.keepsOnly()
	})
}

func TestHungGPU(t *testing.T) {
	inBubble(t, "A100-40GB:2", func(t *testing.T, r *rig) {
		r.scan()
		check.NoError(t, r.hardware.SetCondition(emulator.Condition{Hung: true}))
		done := make(chan error)
		go func() { done <- r.try(first, small) }()
		synctest.Wait()

		began, other := time.Now(), small
		other.GPU = 1
		r.give(second, other)
		r.take(second)
		check.Equal(t, "time that the other GPU waited", 0, time.Since(began))

		check.Error(t, <-done, "NVML does not answer")
		check.Equal(t, "starts", nil, r.offered(small.Profile))
		r.take(first)
		// The call that was left behind goes on, and must make nothing.
		check.NoError(t, r.hardware.SetCondition(emulator.Condition{}))
		time.Sleep(time.Second)
		check.Equal(t, "state", api.GPUReady, r.scan().State)
		r.has()
	})
}

func TestUnprepareWhileTheGPUIsLost(t *testing.T) {
	r := newRig(t, "A100-40GB")
	r.give(first, small)
	check.NoError(t, r.hardware.SetCondition(emulator.Condition{Lost: true}))
	r.take(first)
	check.Contains(t, r.restart().scan().Message, "GPU_IS_LOST")
	check.NoError(t, r.hardware.SetCondition(emulator.Condition{}))
	r.scan()
	r.has()
	r.keepsOnly()
}

func TestFaultOutlivesThePlugin(t *testing.T) {
	inBubble(t, "A100-40GB", func(t *testing.T, r *rig) {
		r.give(first, small)
		for _, xid := range []uint64{13, 31, 43, 45, 68, 109} {
			check.NoError(t, r.hardware.RaiseXID(xid))
		}
		time.Sleep(time.Second)
		check.Equal(t, "state after application errors", api.GPUReady, r.scan().State)
		check.NoError(t, errors.Join(r.hardware.RaiseXID(48), r.hardware.SetCondition(emulator.Condition{NeedsReset: true})))
		time.Sleep(time.Second)
		r.scan()
		r.restart().take(first)
		time.Sleep(time.Second)
		check.Equal(t, "message", "fatal error XID 48", r.scan().Message)
		check.NoError(t, r.hardware.Reset())
		check.Equal(t, "state after a reset", api.GPUReady, r.scan().State)

		// An idle GPU has no listener.
		check.NoError(t, r.hardware.SetCondition(emulator.Condition{NeedsReset: true}))
		check.Equal(t, "message", "the driver asks for a reset of the GPU", r.scan().Message)
	})
}

func TestPlaceOfALostSliceIsNotOurs(t *testing.T) {
	r := newRig(t, "A100-40GB")
	r.give(first, small)
	check.NoError(t, r.hardware.Reset())
	r.scan()
	check.Contains(t, r.sliceHealth()[0].trouble, "no longer exists")
	r.makeForeign(small)
	r.take(first)
	r.has(small)
	r.keepsOnly()
}
