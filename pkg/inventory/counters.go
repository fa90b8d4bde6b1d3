package inventory

import (
	"fmt"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/migslice/migslice/pkg/geometry"
)

type counters = map[string]resourceapi.Counter

// addCounters tells Kubernetes which of the GPU's devices exclude each other. It
// adds to each device what that consumes, and returns what the GPU has. The names
// are those of NVIDIA's DRA driver, plus a limit on instances where one binds.
func (g GPU) addCounters(devices []resourceapi.Device) resourceapi.CounterSet {
	var largest Size
	for _, size := range g.Sizes {
		largest = Size{max(largest.MemoryMiB, size.MemoryMiB), max(largest.Multiprocessors, size.Multiprocessors), max(largest.CopyEngines, size.CopyEngines)}
	}
	set := resourceapi.CounterSet{Name: fmt.Sprintf("gpu-%d", g.Index), Counters: resourceCounters(largest, g.Engines)}
	next := 0
	for _, shape := range g.Shapes {
		for _, start := range shape.Starts {
			consumed := resourceCounters(g.Sizes[shape.Profile], shape.Engines)
			for slot := start; slot < start+shape.Size; slot++ {
				name := fmt.Sprintf("memory-slice-%d", slot)
				consumed[name], set.Counters[name] = counter(1), counter(1)
			}
			if shape.MaxInstances < len(shape.Starts) {
				name := "instances-" + strings.NewReplacer(".", "-", "+", "-").Replace(string(shape.Profile))
				consumed[name], set.Counters[name] = counter(1), counter(shape.MaxInstances)
			}
			devices[next].ConsumesCounters = []resourceapi.DeviceCounterConsumption{{CounterSet: set.Name, Counters: consumed}}
			next++
		}
	}
	return set
}

func resourceCounters(size Size, engines geometry.Engines) counters {
	all := counters{"memory": {Value: *resource.NewQuantity(size.MemoryMiB<<20, resource.BinarySI)}}
	for name, count := range map[string]int{
		"multiprocessors": size.Multiprocessors, "copy-engines": size.CopyEngines,
		"decoders": engines.Decoders, "encoders": engines.Encoders, "jpeg-engines": engines.JPEG, "ofa-engines": engines.OFA,
	} {
		if count > 0 {
			all[name] = counter(count)
		}
	}
	return all
}

func counter(count int) resourceapi.Counter {
	return resourceapi.Counter{Value: amount(count).Value}
}
