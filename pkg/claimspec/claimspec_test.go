package claimspec_test

import (
	"testing"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/migslice/migslice/pkg/claimspec"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/pods"
)

// parse takes a class's name for its selector.
func parse(devices string) (*claimspec.Spec, field.ErrorList) {
	return claimspec.Parse(pods.Claim("c", devices).Spec, field.NewPath("spec"), func(name string) *resourceapi.DeviceClass {
		return &resourceapi.DeviceClass{Spec: resourceapi.DeviceClassSpec{Selectors: []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{Expression: name}}}}}
	})
}

func TestWhichClassesAreOurs(t *testing.T) {
	for class, ours := range map[string]bool{
		`1g.5gb.migslice.dev`:                             true,
		`mig.migslice.dev`:                                true,
		`device.driver == "gpu.migslice.dev"`:             true,
		`"gpu.migslice.dev"==device.driver`:               true,
		`device.driver in ["a", "gpu.migslice.dev"]`:      true,
		`device.attributes["gpu.migslice.dev"].size == 1`: true,
		`device.driver != "gpu.migslice.dev"`:             false,
		`device.driver == "gpu.nvidia.com"`:               false,
		`device.driver == "gpu.migslice.dev.example.com"`: false,
	} {
		spec, errs := parse("requests: [{name: a, exactly: {deviceClassName: '" + class + "'}}]")
		check.NoError(t, errs.ToAggregate())
		check.Equal(t, "owner of "+class, ours, spec != nil)
	}
}

func TestRefusals(t *testing.T) {
	const class = "deviceClassName: mig.migslice.dev"
	for path, devices := range map[string]string{
		"requests[0].exactly.allocationMode":            "requests: [{name: a, exactly: {" + class + ", allocationMode: All}}]",
		"requests[0].exactly.adminAccess":               "requests: [{name: a, exactly: {" + class + ", adminAccess: true}}]",
		"requests[0].exactly.capacity":                  "requests: [{name: a, exactly: {" + class + ", capacity: {requests: {memory: 1Gi}}}}]",
		"requests[0].firstAvailable[1].deviceClassName": "requests: [{name: a, firstAvailable: [{name: a, " + class + "}, {name: b, deviceClassName: other}]}]",
		"requests: Too many":                            "requests: [{name: a, exactly: {" + class + ", count: 9999999999}}]",
		"config[0]":                                     "{requests: [{name: a, exactly: {" + class + "}}], config: [{opaque: {driver: gpu.migslice.dev, parameters: {}}}]}",
	} {
		_, errs := parse(devices)
		check.Error(t, errs.ToAggregate(), "spec.devices."+path)
	}
}
