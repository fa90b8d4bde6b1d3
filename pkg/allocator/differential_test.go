package allocator

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/gpumodel"
	"github.com/migslice/migslice/pkg/inventory"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/pods"
)

// ourClasses gives the upstream allocator the classes as we publish them.
type ourClasses struct{}

func (ourClasses) List() ([]*resourceapi.DeviceClass, error) { return nil, nil }

func (ourClasses) Get(name string) (*resourceapi.DeviceClass, error) {
	return &resourceapi.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: inventory.ClassSpec(name)}, nil
}

// randomDevices writes the YAML of a claim for at most four slices.
func randomDevices(random *rand.Rand, profiles []gpumodel.Profile) string {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	distinct := random.IntN(6) == 0
	option := func() string {
		class := pick(api.AnyProfileClass, api.ClassName(profiles[random.IntN(len(profiles))].Name), api.ClassName(profiles[random.IntN(len(profiles))].Name))
		selector := pick("", "", "",
			fmt.Sprintf(`device.capacity["gpu.nvidia.com"].memory.compareTo(quantity("%dGi")) >= 0`, random.IntN(50)),
			`device.capacity["gpu.nvidia.com"].ofaEngines.compareTo(quantity("0")) > 0`,
			fmt.Sprintf(`device.attributes["gpu.migslice.dev"].start >= %d`, random.IntN(6)))
		if selector != "" {
			selector = fmt.Sprintf(", selectors: [{cel: {expression: %q}}]", selector)
		}
		return fmt.Sprintf("deviceClassName: %s, count: %d%s", class, 1+random.IntN(2), selector)
	}
	var requests []string
	for i := range 1 + random.IntN(2) {
		if random.IntN(4) == 0 {
			requests = append(requests, fmt.Sprintf("{name: r%d, firstAvailable: [{name: a, %s}, {name: b, %s}]}", i, option(), option()))
		} else {
			requests = append(requests, fmt.Sprintf("{name: r%d, exactly: {%s}}", i, option()))
		}
	}
	constraint := pick("", "", "{matchAttribute: gpu.nvidia.com/parentUUID}", "{requests: [r0], matchAttribute: gpu.nvidia.com/profile}", "{matchAttribute: gpu.migslice.dev/start}")
	if distinct {
		constraint = "{distinctAttribute: " + pick("gpu.nvidia.com/parentUUID", "gpu.nvidia.com/profile") + "}"
	}
	return fmt.Sprintf("{requests: [%s], constraints: [%s]}", strings.Join(requests, ", "), constraint)
}

// The upstream allocator knows the GPUs only by the counters that we publish.
func TestUpstreamAllocatorAgrees(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	selectors := cel.NewCache(1000, cel.Features{})
	features := structured.Features{PartitionableDevices: true, PrioritizedList: true, ConsumableCapacity: true}
	outcomes := map[bool]int{}
	for round := range 250 {
		first, second := gpumodel.BuiltIn()[random.IntN(len(gpumodel.BuiltIn()))], gpumodel.BuiltIn()[random.IntN(len(gpumodel.BuiltIn()))]
		profiles := slices.Concat(first.Profiles, second.Profiles)
		r := newRigWith(t, []firstfit.Policy{firstfit.Packed, firstfit.Lowest}[round%2], first.ID+","+second.ID)
		r.start()
		n := r.nodes["node-0"]
		allocated := sets.New[structured.DeviceID]()

		// The claims that fit stay, so the node fills up as the round goes on.
		for i := range 8 {
			name, devices := fmt.Sprint("p", i), randomDevices(random, profiles)
			claim := pods.Claim(name, devices)
			claim.UID = types.UID(name + "-claim")
			upstream, err := structured.NewAllocator(t.Context(), features, structured.AllocatedState{AllocatedDevices: allocated},
				ourClasses{}, slices.Collect(maps.Values(n.pool)), selectors)
			check.NoError(t, err)
			theirs, err := upstream.Allocate(t.Context(), n.object, []*resourceapi.ResourceClaim{claim})
			check.NoError(t, err)

			r.setClaim(claim)
			object := r.add(name, pods.Using(name))
			r.schedule()
			ours := r.pods[object.UID].placement
			if (ours != nil) != (theirs != nil) {
				t.Fatalf("On %s and %s with %v taken, for %s we give %v and upstream %v", first.ID, second.ID, allocated, devices, ours, theirs)
			}
			if outcomes[ours != nil]++; ours == nil {
				r.removePod(object)
				continue
			}
			for _, device := range ours.shares[0] {
				allocated.Insert(structured.MakeDeviceID(api.DriverName, device.Node, api.DeviceName(device.Slice)))
			}
		}
	}
	t.Logf("Fitted: %v", outcomes)
	if min(outcomes[true], outcomes[false]) < 500 {
		t.Errorf("The cases are one-sided: %v", outcomes)
	}
}
