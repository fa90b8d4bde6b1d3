package webhook

import (
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourceinformers "k8s.io/client-go/informers/resource/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/inventory"
)

const byProfile = "profile"

// offers follows which profiles the cluster has.
type offers struct {
	informer cache.SharedIndexInformer
}

func newOffers(client kubernetes.Interface) (offers, error) {
	informer := resourceinformers.NewFilteredResourceSliceInformer(client, 0,
		cache.Indexers{byProfile: profileKeys},
		func(options *metav1.ListOptions) { options.FieldSelector = inventory.Selector.String() })
	return offers{informer}, informer.SetTransform(keepDeviceNames)
}

func (o offers) profiles() []geometry.Profile {
	var profiles []geometry.Profile
	for _, key := range o.informer.GetIndexer().ListIndexFuncValues(byProfile) {
		profiles = append(profiles, geometry.Profile(key))
	}
	return profiles
}

func profileKeys(object any) ([]string, error) {
	var keys []string
	for _, profile := range inventory.Profiles(object.(*resourceapi.ResourceSlice)) {
		keys = append(keys, string(profile))
	}
	return keys, nil
}

// keepDeviceNames drops the attributes, which are nearly all of the memory.
func keepDeviceNames(object any) (any, error) {
	if slice, ok := object.(*resourceapi.ResourceSlice); ok {
		for i, device := range slice.Spec.Devices {
			slice.Spec.Devices[i] = resourceapi.Device{Name: device.Name}
		}
	}
	return object, nil
}
