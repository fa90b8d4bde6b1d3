// The kubelet plugin creates and destroys the MIG slices of one node.
package main

import (
	"context"
	"errors"
	"flag"
	"os"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/migslice/migslice/pkg/dra"
	"github.com/migslice/migslice/pkg/gpumodel"
	"github.com/migslice/migslice/pkg/mig/emulator"
	"github.com/migslice/migslice/pkg/program"
)

var (
	config dra.Config
	paths  dra.DriverPaths

	hook           = flag.String("cdi-hook", "/bin/nvidia-cdi-hook", "nvidia-cdi-hook, to be copied to the host")
	emulatedGPUs   = flag.String("emulated-gpus", "", "emulate these GPUs, such as A100-40GB:2,A30-24GB:1, and leave real ones alone")
	emulatedModels = flag.String("emulated-models", "", "file with more GPU models to emulate")
	emulatorDir    = flag.String("emulator-dir", "/var/run/migslice/emulator", "directory with the state of the emulated GPUs")
)

func main() {
	flag.StringVar(&config.NodeName, "node-name", os.Getenv("NODE_NAME"), "name of this node; $NODE_NAME by default")
	flag.StringVar(&config.PodUID, "pod-uid", os.Getenv("POD_UID"), "UID of this pod, for rolling updates; $POD_UID by default")
	flag.StringVar(&config.ProbeAddress, "probe-address", "", "address on which to serve /healthz and /readyz")
	flag.StringVar(&config.MetricsAddress, "metrics-address", "", "address on which to serve /metrics")
	flag.StringVar(&config.KubeletDir, "kubelet-dir", "/var/lib/kubelet", "the kubelet's root directory")
	flag.StringVar(&config.CDIDir, "cdi-dir", "/var/run/cdi", "directory in which the container runtime looks for CDI specs")
	flag.BoolVar(&config.EnableMIG, "enable-mig", false, "turn MIG mode on for idle GPUs")
	flag.DurationVar(&config.ScanInterval, "scan-interval", 10*time.Second, "how often to look for changes that NVML sends no event for")
	flag.DurationVar(&config.NVMLTimeout, "nvml-timeout", 30*time.Second, "how long NVML may take over one slice before its GPU is withdrawn")
	flag.StringVar(&paths.Root, "driver-root", "/", "root of NVIDIA's driver, as this program sees it")
	flag.StringVar(&paths.HostRoot, "host-driver-root", "", "the same directory on the host, if that differs")
	flag.StringVar(&paths.DevRoot, "dev-root", "", "directory with the driver's dev directory, if not the driver root")
	// Every GPU node has to set the plugin's memory aside.
	program.CollectGarbageAt(50)
	program.Main(serve, program.Command{Name: "discover", Summary: "print what NVML reports, and change nothing", Run: discover})
}

func serve(ctx context.Context, restConfig *rest.Config) (err error) {
	if config.NodeName == "" {
		return errors.New("--node-name is required")
	}
	if *emulatedGPUs == "" {
		if paths.Hook, err = dra.InstallHook(*hook, dra.DataDir(config.KubeletDir)); err != nil {
			return err
		}
	}
	if config.Driver, err = driver(); err != nil {
		return err
	}
	client, err := kubernetes.NewForConfig(restConfig)
	if err != nil {
		return err
	}
	return dra.Run(ctx, client, config)
}

func discover() error {
	driver, err := driver()
	if err != nil {
		return err
	}
	return dra.Discover(driver, os.Stdout)
}

func driver() (dra.Driver, error) {
	if *emulatedGPUs == "" {
		return dra.NVIDIADriver(paths), nil
	}
	own, err := gpumodel.Read(*emulatedModels)
	if err != nil {
		return nil, err
	}
	models, err := gpumodel.ParseGPUs(*emulatedGPUs, own...)
	if err != nil {
		return nil, err
	}
	machine, err := emulator.Open(*emulatorDir, config.NodeName, models)
	if err != nil {
		return nil, err
	}
	return dra.EmulatedDriver(machine), nil
}
