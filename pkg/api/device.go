package api

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/migslice/migslice/pkg/geometry"
)

// A device's name must be a DNS label, in which "+me" and "-me" have to differ.
var (
	profileToLabel = strings.NewReplacer("g.", "g", "+me.all", "-me-all", "-me", "-no-me", "+", "-")
	labelToDotted  = strings.NewReplacer("-me-all", ".me.all", "-no-me", "-me", "-", ".")
	deviceName     = regexp.MustCompile(`^gpu-(\d{1,3})-(\d+g)(\d+gb[a-z-]*)-(\d\d?)-(\d\d?)$`)
)

// DeviceName names a slice within its node's pool: "gpu-0-3g20gb-4-7" covers
// slots 4 to 7 of GPU 0. The name says all of that so that an allocation can be
// understood when its device is no longer published.
func DeviceName(slice geometry.Slice) string {
	return fmt.Sprintf("gpu-%d-%s-%d-%d", slice.GPU, profileToLabel.Replace(string(slice.Profile)), slice.Start, slice.Start+slice.Size-1)
}

// ParseDeviceName is the inverse of [DeviceName].
func ParseDeviceName(name string) (geometry.Slice, error) {
	if match := deviceName.FindStringSubmatch(name); match != nil {
		gpu, _ := strconv.Atoi(match[1])
		profile, err := geometry.ParseProfile(match[2] + "." + labelToDotted.Replace(match[3]))
		first, _ := strconv.Atoi(match[4])
		last, _ := strconv.Atoi(match[5])
		if err == nil && first <= last && last < geometry.MaxSlots {
			return geometry.Slice{GPU: gpu, Profile: profile, Start: first, Size: last - first + 1}, nil
		}
	}
	return geometry.Slice{}, fmt.Errorf("%q is not a device of %s", name, DriverName)
}

// AllocatedDevice is one of our devices in a claim's allocation.
type AllocatedDevice struct {
	geometry.Slice
	// Node is the device's pool, which is named after its node.
	Node    string
	Request string
}

// AllocatedDevices returns our devices among those allocated to a claim.
func AllocatedDevices(claim *resourceapi.ResourceClaim) ([]AllocatedDevice, error) {
	if claim.Status.Allocation == nil {
		return nil, nil
	}
	var devices []AllocatedDevice
	for _, result := range claim.Status.Allocation.Devices.Results {
		if result.Driver != DriverName {
			continue
		}
		slice, err := ParseDeviceName(result.Device)
		if err != nil {
			return nil, err
		}
		devices = append(devices, AllocatedDevice{Slice: slice, Node: result.Pool, Request: result.Request})
	}
	return devices, nil
}

const (
	// DeviceReady is the condition that an entry in a claim's status.devices has, as
	// False and in place of data, when the plugin has given up on the slice.
	DeviceReady = "Ready"
	// ReasonSliceFailed is the reason of that condition, and of the failed pods.
	ReasonSliceFailed = "SliceFailed"
)

// SliceFailure returns why the plugin has given up on a slice of the claim, if it has.
func SliceFailure(claim *resourceapi.ResourceClaim) string {
	for _, device := range claim.Status.Devices {
		if device.Driver == DriverName && meta.IsStatusConditionFalse(device.Conditions, DeviceReady) {
			return meta.FindStatusCondition(device.Conditions, DeviceReady).Message
		}
	}
	return ""
}

// DeviceStatus is the data of an entry in a claim's status.devices. The data
// is there while the slice exists on the GPU.
type DeviceStatus struct {
	geometry.Slice
	ParentUUID        string `json:"parentUUID"`
	GPUInstanceID     int    `json:"gpuInstanceID"`
	ComputeInstanceID int    `json:"computeInstanceID"`
	UUID              string `json:"uuid"`
}
