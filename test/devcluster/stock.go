package devcluster

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/inventory"
	"github.com/migslice/migslice/pkg/mig"
)

// profiles returns those that any of the cluster's GPUs has.
func (c *Cluster) profiles() (profiles []geometry.Profile) {
	for _, model := range slices.Concat(c.models...) {
		for _, profile := range model.Profiles {
			if !slices.Contains(profiles, profile.Name) {
				profiles = append(profiles, profile.Name)
			}
		}
	}
	return profiles
}

// createClasses gives a stock cluster the allocator's classes, each of which also
// serves its profile's limit as an extended resource.
func (c *Cluster) createClasses(ctx context.Context) error {
	names := []string{api.AnyProfileClass}
	for _, profile := range c.profiles() {
		names = append(names, api.ClassName(profile))
	}
	for _, name := range names {
		class := &resourceapi.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: inventory.ClassSpec(name)}
		if profile, ok := api.ClassProfile(name); ok {
			class.Spec.ExtendedResourceName = new(string(api.ResourceName(profile)))
		}
		if err := c.Client.Create(ctx, class); err != nil {
			return err
		}
	}
	return nil
}

// publishGPUs writes the ResourceSlices that a node's plugin would on Kubernetes 1.36 or later.
func (c *Cluster) publishGPUs(ctx context.Context, node string) error {
	var all []inventory.GPU
	for index := range c.Machines[node].GPUs() {
		gpu := mig.NewGPU(index)
		if err := gpu.Open(c.Machines[node].NVML()); err != nil {
			return err
		}
		defer gpu.Close()
		if err := gpu.ReadProfiles(klog.FromContext(ctx)); err != nil {
			return err
		}
		all = append(all, gpu.GPU)
	}
	contents, err := inventory.Slices(all, true)
	if err != nil {
		return err
	}
	var group errgroup.Group
	for i, content := range contents {
		group.Go(func() error {
			return c.Client.Create(ctx, &resourceapi.ResourceSlice{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(node, "-", i)},
				Spec: resourceapi.ResourceSliceSpec{
					Driver: api.DriverName, NodeName: &node, Pool: resourceapi.ResourcePool{Name: node, ResourceSliceCount: int64(len(contents))},
					Devices: content.Devices, SharedCounters: content.SharedCounters,
				},
			})
		})
	}
	return group.Wait()
}
