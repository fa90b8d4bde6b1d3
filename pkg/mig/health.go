package mig

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// eventTimeout bounds how long a listener outlives its GPU's session.
const eventTimeout = 500 * time.Millisecond

// applicationXIDs are the faults of a program, which leave the GPU sound. NVIDIA's
// device plugin and DRA driver have the same list.
var applicationXIDs = []uint64{13, 31, 43, 45, 68, 109}

// Listen calls fatal, from another goroutine, for each XID that is not a program's
// own fault, until the GPU is closed. It does nothing if there is a listener, or if
// the GPU sends no events.
func (g *GPU) Listen(fatal func(xid uint64)) error {
	if g.stopListening != nil {
		return nil
	}
	// With a session of its own, the listener need not be waited for.
	library := g.library
	if ret := library.Init(); ret != nvml.SUCCESS {
		return fmt.Errorf("%w: %w", ErrNoDriver, ret)
	}
	set, ret := library.EventSetCreate()
	if ret != nvml.SUCCESS {
		_ = library.Shutdown()
		return fmt.Errorf("create an event set: %w", ret)
	}
	release := func() { _, _ = set.Free(), library.Shutdown() }
	if ret := g.handle.RegisterEvents(nvml.EventTypeXidCriticalError, set); ret != nvml.SUCCESS {
		if release(); ret == nvml.ERROR_NOT_SUPPORTED {
			return nil
		}
		return fmt.Errorf("listen for XIDs: %w", ret)
	}
	var listening context.Context
	listening, g.stopListening = context.WithCancel(context.Background())
	go func() {
		defer release()
		for listening.Err() == nil {
			event, ret := set.Wait(uint32(eventTimeout.Milliseconds()))
			if ret == nvml.SUCCESS && !slices.Contains(applicationXIDs, event.EventData) {
				fatal(event.EventData)
			} else if ret != nvml.SUCCESS && ret != nvml.ERROR_TIMEOUT {
				// Whatever is wrong shows in the next call about the GPU, too.
				time.Sleep(eventTimeout)
			}
		}
	}()
	return nil
}

// Damage returns the repair that the driver asks for, if any. Drivers before R570
// tell only of memory rows, and only while the GPU has no slice.
func (g *GPU) Damage() (string, error) {
	action := []nvml.FieldValue{{FieldId: nvml.FI_DEV_GET_GPU_RECOVERY_ACTION}}
	ret := g.handle.GetFieldValues(action)
	if ret != nvml.SUCCESS && !absent(ret) {
		return "", fmt.Errorf("ask for the recovery action: %w", ret)
	}
	if ret == nvml.SUCCESS && nvml.Return(action[0].NvmlReturn) == nvml.SUCCESS {
		// The other actions concern links between GPUs, which slices do not use.
		switch nvml.DeviceGpuRecoveryAction(binary.NativeEndian.Uint32(action[0].Value[:])) {
		case nvml.GPU_RECOVERY_ACTION_GPU_RESET, nvml.GPU_RECOVERY_ACTION_DRAIN_AND_RESET, nvml.GPU_RECOVERY_ACTION_BUS_RESET:
			return "the driver asks for a reset of the GPU", nil
		case nvml.GPU_RECOVERY_ACTION_NODE_REBOOT, nvml.GPU_RECOVERY_ACTION_SYSTEM_REBOOT:
			return "the driver asks for a reboot", nil
		}
	}
	switch _, _, pending, failed, ret := g.handle.GetRemappedRows(); {
	case ret == nvml.SUCCESS && failed:
		return "a bad row of the GPU's memory could not be replaced", nil
	case ret == nvml.SUCCESS && pending:
		return "a bad row of the GPU's memory is replaced only by a reset", nil
	default:
		return "", nil
	}
}
