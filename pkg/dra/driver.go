package dra

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"
	cdispec "tags.cncf.io/container-device-interface/specs-go"

	"github.com/migslice/migslice/pkg/mig/emulator"
)

// Driver is a node's GPU driver: NVIDIA's, or the emulator.
type Driver interface {
	NVML() nvml.Interface
	// grantAccess adds to a spec what containers need in order to use the
	// devices. spec.Devices[i] stands for devices[i].
	grantAccess(spec *cdispec.Spec, devices []preparedDevice) error
}

// EmulatedDriver returns the driver of an emulated machine.
func EmulatedDriver(machine *emulator.Machine) Driver {
	return emulatedDriver{machine}
}

type emulatedDriver struct {
	*emulator.Machine
}

// grantAccess adds nothing: an emulated GPU has no device files or libraries.
func (emulatedDriver) grantAccess(*cdispec.Spec, []preparedDevice) error {
	return nil
}
