// Package mig discovers MIG GPUs and creates and destroys slices through NVML.
// Its errors wrap the [nvml.Return] that caused them.
package mig

import (
	"errors"
	"fmt"

	"github.com/NVIDIA/go-nvlib/pkg/nvlib/device"
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/migslice/migslice/pkg/inventory"
)

// ErrNoDriver means that NVML does not start.
var ErrNoDriver = errors.New("no usable NVIDIA driver")

// GPU is the GPU at one of NVML's indexes. Its methods look at the hardware each
// time, and need it to be open. They are not safe for concurrent use.
type GPU struct {
	inventory.GPU
	// Minor is the number in the GPU's device file, which is not its index.
	Minor int

	// library is nil while the GPU is closed.
	library nvml.Interface
	handle  device.Device
	// profiles is nil until they have been read.
	profiles      []profile
	stopListening func()
}

// NewGPU returns a GPU that is closed.
func NewGPU(index int) *GPU {
	gpu := &GPU{}
	gpu.Index = index
	return gpu
}

// Count returns the number of GPUs that the driver has.
func Count(library nvml.Interface) (int, error) {
	if ret := library.Init(); ret != nvml.SUCCESS {
		return 0, fmt.Errorf("%w: %w", ErrNoDriver, ret)
	}
	defer library.Shutdown() //nolint:errcheck // Nothing can be done about it.
	count, ret := library.DeviceGetCount()
	if ret != nvml.SUCCESS {
		return 0, fmt.Errorf("count the GPUs: %w", ret)
	}
	return count, nil
}

// Open starts an NVML session, unless the GPU has one. NVML counts its sessions, and
// pins the kernel module while there is any.
func (g *GPU) Open(library nvml.Interface) error {
	if g.library != nil {
		return nil
	}
	if ret := library.Init(); ret != nvml.SUCCESS {
		return fmt.Errorf("%w: %w", ErrNoDriver, ret)
	}
	g.library = library
	if err := g.identify(); err != nil {
		g.Close()
		return err
	}
	return nil
}

// Close ends the session, if there is one. What has been read stays known.
func (g *GPU) Close() {
	if g.stopListening != nil {
		g.stopListening()
	}
	if g.library != nil {
		_ = g.library.Shutdown()
	}
	g.library, g.handle, g.stopListening = nil, nil, nil
}

// identify forgets all about the GPU if the index now is another's, or the driver is.
func (g *GPU) identify() (err error) {
	handle, ret := g.library.DeviceGetHandleByIndex(g.Index)
	if ret != nvml.SUCCESS {
		return fmt.Errorf("open the GPU: %w", ret)
	}
	if g.handle, err = device.New(g.library).NewDevice(handle); err != nil {
		return err
	}
	uuid, uuidRet := handle.GetUUID()
	minor, minorRet := handle.GetMinorNumber()
	driver, driverRet := g.library.SystemGetDriverVersion()
	if err := errors.Join(asError(uuidRet), asError(minorRet), asError(driverRet)); err != nil {
		return fmt.Errorf("read the GPU's identity: %w", err)
	}
	if g.Minor = minor; uuid == g.UUID && driver == g.DriverVersion {
		return nil
	}

	found := inventory.GPU{UUID: uuid, DriverVersion: driver}
	var nameRet nvml.Return
	var brandErr, architectureErr, capabilityErr, busErr error
	found.ProductName, nameRet = handle.GetName()
	found.Brand, brandErr = g.handle.GetBrandAsString()
	found.Architecture, architectureErr = g.handle.GetArchitectureAsString()
	found.ComputeCapability, capabilityErr = g.handle.GetCudaComputeCapabilityAsString()
	found.PCIBusID, busErr = g.handle.GetPCIBusID()
	cuda, cudaRet := g.library.SystemGetCudaDriverVersion()
	if err := errors.Join(asError(nameRet), asError(cudaRet), brandErr, architectureErr, capabilityErr, busErr); err != nil {
		return fmt.Errorf("read the GPU's identity: %w", err)
	}
	found.Index, found.CUDADriverVersion = g.Index, fmt.Sprintf("%d.%d", cuda/1000, cuda%1000/10)
	g.GPU, g.profiles = found, nil
	return nil
}

// absent reports that a GPU or its driver does not have what was asked for.
func absent(ret nvml.Return) bool {
	return ret == nvml.ERROR_NOT_SUPPORTED || ret == nvml.ERROR_INVALID_ARGUMENT
}

func asError(ret nvml.Return) error {
	if ret == nvml.SUCCESS {
		return nil
	}
	return ret
}
