package inventory

import (
	"fmt"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/migslice/migslice/pkg/api"
)

// ClassSpec selects the devices of one of our DeviceClasses.
func ClassSpec(name string) resourceapi.DeviceClassSpec {
	expression := fmt.Sprintf("device.driver == %q", api.DriverName)
	if profile, ok := api.ClassProfile(name); ok {
		expression += fmt.Sprintf(" && device.attributes[%q].profile == %q", NVIDIADomain, profile)
	}
	return resourceapi.DeviceClassSpec{Selectors: []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{Expression: expression}}}}
}
