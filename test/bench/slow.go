package bench

import (
	"context"
	"time"

	"github.com/migslice/migslice/pkg/mig/emulator"
	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/devcluster/kubelet"
	"github.com/migslice/migslice/test/pods"
)

const createTime, destroyTime = 200 * time.Millisecond, time.Second

// slowGPUs fills and empties one node whose GPUs take their time.
func (s Suite) slowGPUs(ctx context.Context) error {
	s.heading("Seconds to start and end %d pods on 8 GPUs that take %v to create a slice and %v to destroy it", slotsPerNode, createTime, destroyTime)
	var took [2]time.Duration
	var usage map[string]devcluster.Usage
	for i, name := range []string{"one lock per node", "migslice"} {
		if err := s.on(ctx, 1, devcluster.Options{Kubelets: kubelet.Behaviour{Serialize: i == 0}}, func(ctx context.Context, d driver) error {
			for _, gpu := range d.cluster.Machines["node-0"].GPUs() {
				if err := gpu.SetFaults(
					emulator.Fault{Call: emulator.CreateGPUInstance, Delay: createTime}, emulator.Fault{Call: emulator.DestroyGPUInstance, Delay: destroyTime},
				); err != nil {
					return err
				}
			}
			all := batch("slow", slotsPerNode, pods.Slices(profile, 1))
			starting, err := d.launch(ctx, pods.Running, all...)
			if err != nil {
				return err
			}
			ending, err := d.remove(ctx, all...)
			if err == nil {
				usage, err = d.cluster.Usage()
			}
			took[i] = starting + ending
			return err
		}); err != nil {
			return err
		}
		s.figure(name, took[i].Seconds())
	}
	s.judge("one lock per node / migslice", float64(took[0])/float64(took[1]), target{least: 4})
	s.judge("the plugin's peak memory, MiB", usage["kubelet-plugin"].PeakMiB, target{most: 60})
	return nil
}
