package webhook

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	coreinformers "k8s.io/client-go/informers/core/v1"
	resourceinformers "k8s.io/client-go/informers/resource/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	resourcelisters "k8s.io/client-go/listers/resource/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/inventory"
	"github.com/migslice/migslice/pkg/nodefit"
)

const (
	// ResourceSlices are indexed by each profile, alone and after the node's name.
	byProfile      = "profile"
	byNodeResource = "nodeResource"
	// Nodes are indexed by each MIG resource that a device plugin advertises.
	byStaticResource = "staticResource"
)

// watchedCluster is a [cluster] fed by informers.
type watchedCluster struct {
	client                                     kubernetes.Interface
	resourceSlices, nodes, namespaces, classes cache.SharedIndexInformer
}

func watchCluster(client kubernetes.Interface) (*watchedCluster, error) {
	c := &watchedCluster{
		client: client,
		resourceSlices: resourceinformers.NewFilteredResourceSliceInformer(client, 0, cache.Indexers{
			byProfile: indexProfiles(func(_ string, profile geometry.Profile) string { return string(profile) }),
			byNodeResource: indexProfiles(func(node string, profile geometry.Profile) string {
				return nodeResourceKey(node, api.ResourceName(profile))
			}),
		}, func(options *metav1.ListOptions) { options.FieldSelector = inventory.Selector.String() }),
		nodes:      coreinformers.NewNodeInformer(client, 0, cache.Indexers{byStaticResource: indexStaticResources}),
		classes:    resourceinformers.NewDeviceClassInformer(client, 0, nil),
		namespaces: coreinformers.NewNamespaceInformer(client, 0, nil),
	}
	return c, errors.Join(c.resourceSlices.SetTransform(inventory.Compact), c.nodes.SetTransform(trimNode))
}

func (c *watchedCluster) profiles() []geometry.Profile {
	var profiles []geometry.Profile
	for _, key := range c.resourceSlices.GetIndexer().ListIndexFuncValues(byProfile) {
		profiles = append(profiles, geometry.Profile(key))
	}
	return profiles
}

// needsStaticMIG overlooks the taints of static nodes: a cordon will pass, and
// Kueue adds tolerations later.
func (c *watchedCluster) needsStaticMIG(pod *corev1.Pod) bool {
	var wanted []corev1.ResourceName
	for _, container := range containers(pod) {
		for name, limit := range container.Resources.Limits {
			if api.IsMIGResource(name) && !limit.IsZero() {
				wanted = append(wanted, name)
			}
		}
	}
	if len(wanted) == 0 {
		return false
	}
	// An index fails only if it does not exist.
	static, _ := c.nodes.GetIndexer().ByIndex(byStaticResource, string(wanted[0]))
	if len(static) == 0 {
		return false
	}
	rules := nodefit.Of(pod)
	staticFits := func(object any) bool {
		node := object.(*corev1.Node)
		return rules.Selects(node) && !slices.ContainsFunc(wanted, func(name corev1.ResourceName) bool {
			_, advertised := node.Status.Allocatable[name]
			return !advertised
		})
	}
	dynamicFits := func(object any) bool {
		node := object.(*corev1.Node)
		return rules.Forbid(node) == "" && !slices.ContainsFunc(wanted, func(name corev1.ResourceName) bool {
			offering, _ := c.resourceSlices.GetIndexer().IndexKeys(byNodeResource, nodeResourceKey(node.Name, name))
			return len(offering) == 0
		})
	}
	return slices.ContainsFunc(static, staticFits) && !slices.ContainsFunc(c.nodes.GetStore().List(), dynamicFits)
}

func (c *watchedCluster) namespaceLabels(ctx context.Context, name string) (labels.Set, error) {
	namespace, err := corelisters.NewNamespaceLister(c.namespaces.GetIndexer()).Get(name)
	// A pod can follow its namespace faster than the watch does.
	if apierrors.IsNotFound(err) {
		namespace, err = c.client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	}
	if err != nil {
		return nil, err
	}
	return namespace.Labels, nil
}

// class is a [claimspec.Classes].
func (c *watchedCluster) class(name string) *resourceapi.DeviceClass {
	class, _ := resourcelisters.NewDeviceClassLister(c.classes.GetIndexer()).Get(name)
	return class
}

func nodeResourceKey(node string, resource corev1.ResourceName) string {
	return node + "/" + string(resource)
}

func indexProfiles(key func(node string, profile geometry.Profile) string) cache.IndexFunc {
	return func(object any) (keys []string, _ error) {
		slice := object.(*resourceapi.ResourceSlice)
		for _, profile := range inventory.Profiles(slice) {
			keys = append(keys, key(slice.Spec.Pool.Name, profile))
		}
		return keys, nil
	}
}

func indexStaticResources(object any) (keys []string, _ error) {
	for name := range object.(*corev1.Node).Status.Allocatable {
		keys = append(keys, string(name))
	}
	return keys, nil
}

// trimNode keeps only what is read above, which is a small part.
func trimNode(object any) (any, error) {
	if node, ok := object.(*corev1.Node); ok {
		node.Annotations, node.ManagedFields = nil, nil
		node.Status = corev1.NodeStatus{Allocatable: api.StaticMIG(node)}
	}
	return object, nil
}
