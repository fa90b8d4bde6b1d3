package dra

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/mig/emulator"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/gpus"
)

var (
	small  = geometry.Slice{Profile: "1g.5gb", Start: 0, Size: 1}
	whole  = geometry.Slice{Profile: "7g.40gb", Start: 0, Size: 8}
	first  = claimRef{UID: "uid-1", Namespace: "ns", Name: "first"}
	second = claimRef{UID: "uid-2", Namespace: "ns", Name: "second"}
)

// rig is a node with one A100-40GB.
type rig struct {
	t       *testing.T
	machine *emulator.Machine
	dir     string
}

func newRig(t *testing.T) rig {
	return rig{t, gpus.Machine(t, "A100-40GB"), t.TempDir()}
}

// open sees the GPU as a newly started plugin does.
func (r rig) open() *gpu {
	return newGPU(gpus.Discover(r.t, r.machine)[0], r.dir, "boot")
}

func (r rig) has(want ...geometry.Slice) {
	r.t.Helper()
	check.Equal(r.t, "slices", want, gpus.Slices(r.t, r.machine))
}

func TestSlicesOutliveThePlugin(t *testing.T) {
	r := newRig(t)
	made, err := r.open().create(t.Context(), first, small)
	check.NoError(t, err)
	found, err := r.open().create(t.Context(), first, small)
	check.NoError(t, err)
	check.Equal(t, "instance", made, found)
	check.NoError(t, r.open().destroy(t.Context(), second.UID))
	r.has(small)
	check.NoError(t, r.open().destroy(t.Context(), first.UID))
	r.has()
}

func TestPrepareWaitsForTheOldHolder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		g := r.open()
		_, err := g.create(t.Context(), first, small)
		check.NoError(t, err)

		call, cancel := context.WithTimeout(t.Context(), 45*time.Second)
		defer cancel()
		_, err = g.create(call, second, whole)
		check.Error(t, err, "claim ns/first has gpu-0-1g5gb-0-0")
		check.NoError(t, call.Err())

		done := make(chan error)
		go func() {
			_, err := g.create(t.Context(), second, whole)
			done <- err
		}()
		synctest.Wait()
		r.has(small)
		released := time.Now()
		check.NoError(t, g.destroy(t.Context(), first.UID))
		check.NoError(t, <-done)
		check.Equal(t, "time spent on timers", 0, time.Since(released))
		r.has(whole)
	})
}

func TestForeignSlicesAreLeftAlone(t *testing.T) {
	r := newRig(t)
	g := r.open()
	// A failed attempt must not leave a claim on the place.
	check.NoError(t, r.machine.GPUs()[0].SetFaults(emulator.Fault{Call: emulator.CreateGPUInstance, Return: nvml.ERROR_UNKNOWN, Times: 1}))
	_, err := g.create(t.Context(), first, small)
	check.Error(t, err, "ERROR_UNKNOWN")
	_, err = g.Ensure(small)
	check.NoError(t, err)

	_, err = g.create(t.Context(), first, small)
	check.Error(t, err, "a slice that migslice did not make")
	check.NoError(t, g.destroy(t.Context(), first.UID))
	r.has(small)

	offered, _, err := g.offer(t.Context())
	check.NoError(t, err)
	devices, err := offered.Devices()
	check.NoError(t, err)
	check.Equal(t, "number of devices clear of slot 0", 18, len(devices))
}

func TestCheckpointFormat(t *testing.T) {
	r := newRig(t)
	g := r.open()
	_, err := g.Ensure(small)
	check.NoError(t, err)
	for content, message := range map[string]string{`{"version":1,"rec`: "unexpected end", `{"version":2}`: "it has version 2"} {
		check.NoError(t, os.WriteFile(g.checkpoint.path, []byte(content), 0o600))
		check.Error(t, g.destroy(t.Context(), first.UID), message)
		r.has(small)
	}
	const version1 = `{"version":1,"bootID":"boot","records":[{"claim":{"uid":"uid-1","namespace":"ns","name":"first"},"slice":{"gpu":0,"profile":"1g.5gb","start":0,"size":1}}]}`
	check.NoError(t, os.WriteFile(g.checkpoint.path, []byte(version1), 0o600))
	check.NoError(t, g.destroy(t.Context(), first.UID))
	r.has()
}

func TestPrepareChecksTheAllocation(t *testing.T) {
	r := newRig(t)
	config := Config{NodeName: "node", KubeletDir: r.dir, CDIDir: filepath.Join(r.dir, "cdi"), Driver: EmulatedDriver(r.machine)}
	p, err := newPlugin(nil, config, nil)
	check.NoError(t, err)
	p.discover(t.Context())
	for message, result := range map[string]resourceapi.DeviceRequestAllocationResult{
		"allocated on node elsewhere":   {Pool: "elsewhere", Device: "gpu-0-1g5gb-0-0"},
		"no device gpu-1-1g5gb-0-0":     {Pool: "node", Device: "gpu-1-1g5gb-0-0"},
		"no device gpu-0-1g5gb-7-7":     {Pool: "node", Device: "gpu-0-1g5gb-7-7"},
		"no device gpu-0-1g5gb-0-3":     {Pool: "node", Device: "gpu-0-1g5gb-0-3"},
		`"../x" is not a device of gpu`: {Pool: "node", Device: "../x"},
	} {
		result.Driver = api.DriverName
		results, err := p.PrepareResourceClaims(t.Context(), []*resourceapi.ResourceClaim{{
			ObjectMeta: metav1.ObjectMeta{UID: "uid"},
			Status: resourceapi.ResourceClaimStatus{Allocation: &resourceapi.AllocationResult{
				Devices: resourceapi.DeviceAllocationResult{Results: []resourceapi.DeviceRequestAllocationResult{result}},
			}},
		}})
		check.NoError(t, err)
		check.Error(t, results[types.UID("uid")].Err, message)
	}
	r.has()
}

func TestOfferFollowsTheNode(t *testing.T) {
	machine := gpus.Machine(t, "A100-40GB:2")
	check.NoError(t, machine.GPUs()[1].SetMIG(false))
	p, err := newPlugin(nil, Config{KubeletDir: t.TempDir(), CDIDir: t.TempDir(), Driver: NVIDIADriver(DriverPaths{Root: t.TempDir()})}, nil)
	check.NoError(t, err)
	node := &corev1.Node{}
	offers := func(count int, notes ...string) {
		t.Helper()
		current := p.currentOffer(t.Context(), node)
		check.Equal(t, "number of GPUs", count, len(current.gpus))
		check.Equal(t, "notes", notes, current.notes)
	}

	offers(0, "no usable NVIDIA driver: ERROR_LIBRARY_NOT_FOUND")
	p.driver = EmulatedDriver(machine)
	offers(1, "GPU 1: MIG mode is off or not supported")
	check.NoError(t, machine.GPUs()[1].SetMIG(true))
	offers(2)

	const static = "a device plugin advertises MIG slices on this node"
	capacity := func(name corev1.ResourceName, count string) {
		node.Status.Capacity = corev1.ResourceList{name: resource.MustParse(count)}
	}
	capacity("nvidia.com/mig-1g.5gb", "7")
	offers(0, static)
	capacity("nvidia.com/mig-1g.5gb", "0")
	offers(2)
	node.Labels = map[string]string{"nvidia.com/gpu.deploy.device-plugin": "true"}
	offers(0, static)
	capacity("nvidia.com/gpu", "1")
	offers(2)
	_, err = gpus.Discover(t, machine)[0].Ensure(small)
	check.NoError(t, err)
	offers(0, static)
}

func TestRecordsOfAnEarlierBootAreVoid(t *testing.T) {
	r := newRig(t)
	_, err := r.open().create(t.Context(), first, small)
	check.NoError(t, err)
	// After a reboot, a slice in the same place can only be someone else's.
	rebooted := r.open()
	rebooted.checkpoint.bootID = "next boot"
	check.NoError(t, rebooted.destroy(t.Context(), first.UID))
	r.has(small)
	check.NoError(t, rebooted.Destroy(small))
	_, err = rebooted.create(t.Context(), second, whole)
	check.NoError(t, err)
}

func TestUnprepareFailsWhileTheGPUIsOutOfReach(t *testing.T) {
	r := newRig(t)
	config := Config{KubeletDir: r.dir, CDIDir: t.TempDir(), Driver: EmulatedDriver(r.machine)}
	p, err := newPlugin(nil, config, nil)
	check.NoError(t, err)
	p.discover(t.Context())
	_, err = p.knownGPUs()[0].create(t.Context(), first, small)
	check.NoError(t, err)

	withoutDriver, err := newPlugin(nil, config, nil)
	check.NoError(t, err)
	check.Error(t, withoutDriver.unprepare(t.Context(), first), "which NVML does not show")
}
