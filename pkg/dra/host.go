package dra

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	corev1 "k8s.io/api/core/v1"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/mig"
)

// host is a node's GPUs and files, apart from the kubelet and the API server.
type host struct {
	Config
	bootID string
	store  store
	specs  *specStore
	// changed fires when anything may have that is published or reported.
	changed signal
	// node is nil until the API server has been heard from.
	node atomic.Pointer[corev1.Node]

	// driverLane is for the calls that are about no single GPU.
	driverLane *lane
	// spawn runs a loop for as long as the plugin runs.
	spawn func(func(context.Context))

	mutex sync.Mutex
	gpus  map[int]*gpu
	nvml  nvml.Interface
	// driverProblem is why the GPUs could not be counted the last time.
	driverProblem error
}

func newHost(config Config, spawn func(func(context.Context))) (*host, error) {
	h := &host{Config: config, store: newStore(DataDir(config.KubeletDir)), spawn: spawn, gpus: map[int]*gpu{}}
	h.driverLane = newLane(config.NVMLTimeout, &h.changed)
	if err := os.MkdirAll(h.store.dir, 0o750); err != nil {
		return nil, fmt.Errorf("create the plugin's directory: %w", err)
	}
	var err error
	if h.bootID, err = config.Driver.bootID(); err != nil {
		return nil, fmt.Errorf("read the boot ID: %w", err)
	}
	h.specs, err = newSpecStore(config.CDIDir, config.Driver, h.bootID)
	return h, err
}

// findGPUs looks for the driver, and starts to scan each GPU that is new.
func (h *host) findGPUs(ctx context.Context) error {
	defer h.changed.fire()
	count, err := inLane(ctx, h.driverLane, func(context.Context) (int, error) {
		library, err := h.Driver.library()
		if err != nil {
			return 0, err
		}
		h.mutex.Lock()
		h.nvml = library
		h.mutex.Unlock()
		return mig.Count(library)
	})
	if errors.Is(err, mig.ErrNoDriver) {
		err = errors.Join(err, h.store.noteDriverGone())
	}
	for index := range count {
		h.gpu(index)
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.driverProblem = err
	return err
}

func (h *host) library() (nvml.Interface, error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.nvml == nil {
		return nil, cmp.Or(h.driverProblem, mig.ErrNoDriver)
	}
	return h.nvml, nil
}

// gpu does not need the GPU to have been found: at boot a pod can come before the driver.
func (h *host) gpu(index int) *gpu {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.gpus[index] == nil {
		h.gpus[index] = newGPU(h, index)
		h.spawn(h.gpus[index].keepScanning)
	}
	return h.gpus[index]
}

// allGPUs returns them in NVML's order.
func (h *host) allGPUs() []*gpu {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return slices.SortedFunc(maps.Values(h.gpus), func(a, b *gpu) int { return a.index - b.index })
}

// mayEnableMIG says why MIG mode must stay off on a GPU that we were not serving.
func (h *host) mayEnableMIG(uuid string) error {
	switch node := h.node.Load(); {
	case !h.EnableMIG:
		return errors.New("turn it on with nvidia-smi -mig 1, or set the chart's enableMIG")
	case node == nil:
		return errors.New("the Node has not been read yet")
	case api.Cordoned(node, uuid):
		return errors.New("the GPU is cordoned")
	case api.HasDevicePlugin(node):
		return errors.New("a device plugin may be handing out the node's GPUs")
	default:
		return nil
	}
}
