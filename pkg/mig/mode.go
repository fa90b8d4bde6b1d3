package mig

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// Mode is a GPU's MIG mode.
type Mode string

// The modes.
const (
	ModeOn  Mode = "on"
	ModeOff Mode = "off"
	// ModePending is off until the GPU is reset.
	ModePending     Mode = "pending"
	ModeUnsupported Mode = "unsupported"
)

// Mode returns the GPU's MIG mode.
func (g *GPU) Mode() (Mode, error) {
	switch current, pending, ret := g.handle.GetMigMode(); {
	case ret == nvml.ERROR_NOT_SUPPORTED:
		return ModeUnsupported, nil
	case ret != nvml.SUCCESS:
		return "", fmt.Errorf("read the MIG mode: %w", ret)
	case current == nvml.DEVICE_MIG_ENABLE:
		return ModeOn, nil
	case pending == nvml.DEVICE_MIG_ENABLE:
		return ModePending, nil
	default:
		return ModeOff, nil
	}
}

// ForgetsMode reports whether a reboot, or a reload of the driver, turns MIG mode off.
func (g *GPU) ForgetsMode() bool {
	return g.Architecture != "Ampere"
}

// Enable turns MIG mode on, or leaves it pending. It refuses a GPU on which a process
// runs, since a pending mode would take the GPU from its user at the next reset.
func (g *GPU) Enable() (Mode, error) {
	compute, computeRet := g.handle.GetComputeRunningProcesses()
	graphics, graphicsRet := g.handle.GetGraphicsRunningProcesses()
	if graphicsRet == nvml.ERROR_NOT_SUPPORTED {
		graphicsRet = nvml.SUCCESS
	}
	if err := errors.Join(asError(computeRet), asError(graphicsRet)); err != nil {
		return ModeOff, fmt.Errorf("list the GPU's processes: %w", err)
	}
	if len(compute)+len(graphics) > 0 {
		return ModeOff, errors.New("a process is using the GPU")
	}
	activation, ret := g.handle.SetMigMode(nvml.DEVICE_MIG_ENABLE)
	// The change can give the GPU another minor.
	if err := g.identify(); err != nil {
		return ModeOff, err
	}
	mode, err := g.Mode()
	if err != nil || mode == ModeOff {
		return ModeOff, fmt.Errorf("set the MIG mode: %w", cmp.Or(err, asError(ret), asError(activation), errors.New("it has not changed")))
	}
	return mode, nil
}
