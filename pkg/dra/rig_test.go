package dra

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	eventrecord "k8s.io/client-go/tools/record"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/gpumodel"
	"github.com/migslice/migslice/pkg/mig/emulator"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/gpus"
)

var (
	small  = geometry.Slice{Profile: "1g.5gb", Start: 0, Size: 1}
	half   = geometry.Slice{Profile: "3g.20gb", Start: 4, Size: 4}
	whole  = geometry.Slice{Profile: "7g.40gb", Start: 0, Size: 8}
	first  = claimRef{UID: "uid-1", Namespace: "ns", Name: "first"}
	second = claimRef{UID: "uid-2", Namespace: "ns", Name: "second"}
)

// rig is a plugin that scans only when it is told to, and whose writes to the API go
// nowhere. The end-to-end tests have the real API server.
type rig struct {
	*plugin
	t        testing.TB
	dir      string
	list     string
	machine  *emulator.Machine
	hardware *emulator.GPU
	// onStatus is called for each write of a claim's status.
	onStatus func()
}

func newRig(t testing.TB, list string) *rig {
	t.Helper()
	return (&rig{t: t, dir: t.TempDir(), list: list}).restart()
}

// restart replaces the plugin with one that knows only what the files say.
func (r *rig) restart() *rig {
	models, err := gpumodel.ParseGPUs(r.list)
	check.NoError(r.t, err)
	r.machine, err = emulator.Open(filepath.Join(r.dir, "gpus"), "node", models)
	check.NoError(r.t, err)
	r.hardware = r.machine.GPUs()[0]
	h, err := newHost(Config{
		NodeName: "node", KubeletDir: r.dir, CDIDir: filepath.Join(r.dir, "cdi"), Driver: EmulatedDriver(r.machine),
		ScanInterval: time.Nanosecond, NVMLTimeout: 30 * time.Second,
	}, func(func(context.Context)) {})
	check.NoError(r.t, err)
	h.node.Store(&corev1.Node{})
	client := &fake.Clientset{}
	client.AddReactor("patch", "resourceclaims", func(clienttesting.Action) (bool, runtime.Object, error) {
		if r.onStatus != nil {
			r.onStatus()
		}
		return true, nil, nil
	})
	r.plugin = &plugin{host: h, client: client, events: &eventrecord.FakeRecorder{}}
	r.tend(r.t.Context())
	r.t.Cleanup(func() { stop(h) })
	return r
}

// stop ends a plugin's NVML sessions, as its exit would.
func stop(h *host) {
	for _, g := range h.allGPUs() {
		g.lane.turn <- struct{}{}
		g.hardware.Close()
		<-g.lane.turn
	}
}

// scan does a round of what the plugin does by itself, and returns the first GPU's report.
func (r *rig) scan() api.GPUReport {
	r.tend(r.t.Context())
	for _, g := range r.allGPUs() {
		g.scanOnce(r.t.Context())
	}
	check.NoError(r.t, r.finishReleases())
	seen, _ := r.gpu(0).view()
	return seen.GPUReport
}

func allocated(claim claimRef, slices ...geometry.Slice) *resourceapi.ResourceClaim {
	allocation := &resourceapi.AllocationResult{}
	for _, slice := range slices {
		allocation.Devices.Results = append(allocation.Devices.Results,
			resourceapi.DeviceRequestAllocationResult{Driver: api.DriverName, Pool: "node", Device: api.DeviceName(slice)})
	}
	return &resourceapi.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{UID: claim.UID, Namespace: claim.Namespace, Name: claim.Name},
		Status:     resourceapi.ResourceClaimStatus{Allocation: allocation},
	}
}

// try prepares a claim within the kubelet's time.
func (r *rig) try(claim claimRef, slices ...geometry.Slice) error {
	ctx, cancel := context.WithTimeout(r.t.Context(), 45*time.Second)
	defer cancel()
	_, err := r.prepare(ctx, allocated(claim, slices...))
	check.NoError(r.t, ctx.Err())
	return err
}

func (r *rig) give(claim claimRef, slices ...geometry.Slice) {
	r.t.Helper()
	check.NoError(r.t, r.try(claim, slices...))
}

func (r *rig) take(claim claimRef) {
	r.t.Helper()
	check.NoError(r.t, r.unprepare(r.t.Context(), claim))
}

// makeForeign cuts a slice behind the plugin's back.
func (r *rig) makeForeign(slice geometry.Slice) {
	r.t.Helper()
	gpu := gpus.Discover(r.t, r.machine)[slice.GPU]
	defer gpu.Close()
	_, err := gpu.Ensure(slice)
	check.NoError(r.t, err)
}

func (r *rig) has(want ...geometry.Slice) {
	r.t.Helper()
	check.Equal(r.t, "slices", want, gpus.Slices(r.t, r.machine))
}

func (r *rig) instances() []emulator.Instance {
	r.t.Helper()
	instances, err := r.hardware.Instances()
	check.NoError(r.t, err)
	return instances
}

func (r *rig) checkpointPath() string {
	return filepath.Join(r.store.dir, r.hardware.UUID()+checkpointSuffix)
}

// keepsOnly checks that nothing on the disk is left of any other claim.
func (r *rig) keepsOnly(claims ...claimRef) {
	r.t.Helper()
	stored, err := r.store.load(r.hardware.UUID())
	check.NoError(r.t, err)
	var recorded []claimRef
	for _, record := range stored.Records {
		recorded = append(recorded, record.Claim)
	}
	check.Equal(r.t, "claims in the checkpoint", claims, recorded)
	specs, _ := os.ReadDir(r.CDIDir)
	check.Equal(r.t, "number of CDI specs", len(claims), len(specs))
	notes, err := r.store.names(releaseSuffix)
	check.NoError(r.t, err)
	check.Equal(r.t, "release notes", nil, notes)
}

// offered returns the starts of a profile on the first GPU, if it is offered.
func (r *rig) offered(profile geometry.Profile) []int {
	current, _ := r.currentOffer()
	if len(current.gpus) == 0 || current.gpus[0].Index != 0 || current.gpus[0].Shape(profile) == nil {
		return nil
	}
	return current.gpus[0].Shape(profile).Starts
}

// inBubble runs a test on a clock that jumps whenever all its goroutines wait.
func inBubble(t *testing.T, list string, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		// Listeners outlive their sessions for a moment.
		t.Cleanup(func() { time.Sleep(time.Minute) })
		test(t, newRig(t, list))
	})
}
