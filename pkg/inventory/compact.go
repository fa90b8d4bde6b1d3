package inventory

import (
	"crypto/sha256"
	"maps"
	"path"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/utils/lru"
)

const (
	// distinctGPUs bounds the lists of devices that are shared. There is one for each
	// model, index and driver version, and for each way in which places are withheld.
	distinctGPUs = 256
	// movedPrefix starts the annotation for an attribute. No stored object can have such a key.
	movedPrefix = "/"
)

// ownAttributes are those in which GPUs of one model differ, apart from their index.
var ownAttributes = []resourceapi.QualifiedName{attributeParentUUID, attributePCIBusID}

var sharedDevices = lru.New(distinctGPUs)

// NamesOneGPU reports whether an attribute, given without its domain, can differ between
// devices that [Compact] shares.
func NamesOneGPU(name string) bool {
	return slices.ContainsFunc(ownAttributes, func(own resourceapi.QualifiedName) bool { return path.Base(string(own)) == name })
}

// Compact is an informer's transform that shrinks one of our ResourceSlices, each of
// which takes over 100 kB. It drops the counters, moves the attributes that name the
// GPU to the annotations, and shares the devices with like GPUs.
func Compact(object any) (any, error) {
	slice, ok := object.(*resourceapi.ResourceSlice)
	if !ok {
		return object, nil
	}
	// An informer can pass an object through its transform again.
	if _, compact := slice.Annotations[movedPrefix]; compact {
		return slice, nil
	}
	slice.ManagedFields, slice.Spec.SharedCounters = nil, nil
	slice.Annotations = map[string]string{movedPrefix: ""}
	for i := range slice.Spec.Devices {
		device := &slice.Spec.Devices[i]
		device.ConsumesCounters = nil
		for _, name := range ownAttributes {
			value := device.Attributes[name].StringValue
			if value != nil && i == 0 {
				slice.Annotations[movedPrefix+string(name)] = *value
			}
			if value != nil && *value == slice.Annotations[movedPrefix+string(name)] {
				delete(device.Attributes, name)
			}
		}
	}
	content, err := (&resourceapi.ResourceSliceSpec{Devices: slice.Spec.Devices}).Marshal()
	if err != nil {
		return nil, err
	}
	key := sha256.Sum256(content)
	if devices, known := sharedDevices.Get(key); known {
		slice.Spec.Devices = devices.([]resourceapi.Device)
	} else {
		sharedDevices.Add(key, slice.Spec.Devices)
	}
	return slice, nil
}

// Attribute returns one of a device's attributes, whether or not its slice is compact.
func Attribute(slice *resourceapi.ResourceSlice, device *resourceapi.Device, name resourceapi.QualifiedName) resourceapi.DeviceAttribute {
	attribute, kept := device.Attributes[name]
	if value, moved := slice.Annotations[movedPrefix+string(name)]; moved && !kept {
		return text(value)
	}
	return attribute
}

// Attributes is [Attribute] for all of them.
func Attributes(slice *resourceapi.ResourceSlice, device *resourceapi.Device) map[resourceapi.QualifiedName]resourceapi.DeviceAttribute {
	all := make(map[resourceapi.QualifiedName]resourceapi.DeviceAttribute, len(device.Attributes)+len(ownAttributes))
	maps.Copy(all, device.Attributes)
	for _, name := range ownAttributes {
		if attribute := Attribute(slice, device, name); attribute.StringValue != nil {
			all[name] = attribute
		}
	}
	return all
}
