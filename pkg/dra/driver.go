package dra

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"sigs.k8s.io/yaml"
	cdispec "tags.cncf.io/container-device-interface/specs-go"

	"github.com/migslice/migslice/pkg/version"

	"github.com/migslice/migslice/pkg/mig"
	"github.com/migslice/migslice/pkg/mig/emulator"
)

// Driver is a node's GPU driver: NVIDIA's, or the emulator.
type Driver interface {
	// library returns the same NVML each time that it succeeds.
	library() (nvml.Interface, error)
	// bootID differs from one boot of the node to the next.
	bootID() (string, error)
	// grantAccess adds to a spec what containers need in order to use the
	// devices. spec.Devices[i] stands for devices[i].
	grantAccess(spec *cdispec.Spec, devices []preparedDevice) error
}

// Discover writes what NVML reports, as YAML, and changes nothing.
func Discover(driver Driver, out io.Writer) error {
	library, err := driver.library()
	if err != nil {
		return err
	}
	gpus, err := mig.Describe(library)
	if err != nil {
		return err
	}
	text, err := yaml.Marshal(struct {
		Version string            `json:"migslice"`
		GPUs    []mig.Description `json:"gpus"`
	}{version.String(), gpus})
	if err == nil {
		_, err = out.Write(text)
	}
	return err
}

func kernelBootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
}

// EmulatedDriver returns the driver of an emulated machine.
func EmulatedDriver(machine *emulator.Machine) Driver {
	return emulatedDriver{machine, machine.NVML()}
}

type emulatedDriver struct {
	machine *emulator.Machine
	nvml    nvml.Interface
}

func (d emulatedDriver) library() (nvml.Interface, error) {
	return d.nvml, nil
}

// bootID changes with a reboot of the emulated machine, and of the real one.
func (d emulatedDriver) bootID() (string, error) {
	id, kernelErr := kernelBootID()
	reboots, err := d.machine.Reboots()
	if reboots > 0 {
		id = fmt.Sprint(id, "+", reboots)
	}
	return id, errors.Join(kernelErr, err)
}

// grantAccess adds nothing: an emulated GPU has no device files or libraries.
func (emulatedDriver) grantAccess(*cdispec.Spec, []preparedDevice) error {
	return nil
}
