package devcluster

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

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

// publishGPUs writes the ResourceSlices and the report that a node's plugin would on Kubernetes 1.36 or later.
func (c *Cluster) publishGPUs(ctx context.Context, node string) error {
	var all []inventory.GPU
	var report api.NodeReport
	for index := range c.Machines[node].GPUs() {
		gpu := mig.NewGPU(index)
		if err := gpu.Open(c.Machines[node].NVML()); err != nil {
			return err
		}
		defer gpu.Close()
		if err := gpu.ReadProfiles(klog.FromContext(ctx)); err != nil {
			return err
		}
		all, report.GPUs = append(all, gpu.GPU), append(report.GPUs, gpu.Report())
	}
	contents, err := inventory.Slices(all, true)
	if err != nil {
		return err
	}
	annotation, err := json.Marshal(report)
	if err != nil {
		return err
	}
	owner := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, api.GPUsAnnotation, annotation)
	if err := c.Client.Patch(ctx, owner, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return err
	}
	owners := []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node, UID: owner.UID, Controller: new(true)}}
	var group errgroup.Group
	for i, content := range contents {
		group.Go(func() error {
			return c.Client.Create(ctx, &resourceapi.ResourceSlice{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(node, "-", i), OwnerReferences: owners},
				Spec: resourceapi.ResourceSliceSpec{
					Driver: api.DriverName, NodeName: &node, Pool: resourceapi.ResourcePool{Name: node, ResourceSliceCount: int64(len(contents))},
					Devices: content.Devices, SharedCounters: content.SharedCounters,
				},
			})
		})
	}
	return group.Wait()
}
