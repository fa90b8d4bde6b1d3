// The kubelet plugin creates and destroys the MIG slices of one node.
package main

import (
	"context"
	"errors"
	"flag"
	"os"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/migslice/migslice/pkg/dra"
	"github.com/migslice/migslice/pkg/gpumodel"
	"github.com/migslice/migslice/pkg/mig/emulator"
	"github.com/migslice/migslice/pkg/program"
)

func main() {
	var config dra.Config
	var paths dra.DriverPaths
	flag.StringVar(&config.NodeName, "node-name", os.Getenv("NODE_NAME"), "name of this node; $NODE_NAME by default")
	flag.StringVar(&config.PodUID, "pod-uid", os.Getenv("POD_UID"), "UID of this pod, for rolling updates; $POD_UID by default")
	flag.StringVar(&config.ProbeAddress, "probe-address", "", "address on which to serve /healthz and /readyz")
	flag.StringVar(&config.KubeletDir, "kubelet-dir", "/var/lib/kubelet", "the kubelet's root directory")
	flag.StringVar(&config.CDIDir, "cdi-dir", "/var/run/cdi", "directory in which the container runtime looks for CDI specs")
	flag.StringVar(&paths.Root, "driver-root", "/", "root of NVIDIA's driver, as this program sees it")
	flag.StringVar(&paths.HostRoot, "host-driver-root", "", "the same directory on the host, if that differs")
	flag.StringVar(&paths.DevRoot, "dev-root", "", "directory with the driver's dev directory, if not the driver root")
	hook := flag.String("cdi-hook", "/bin/nvidia-cdi-hook", "nvidia-cdi-hook, to be copied to the host")
	emulatedGPUs := flag.String("emulated-gpus", "", "emulate these GPUs, such as A100-40GB:2,A30-24GB:1, and leave real ones alone")
	emulatorDir := flag.String("emulator-dir", "/var/run/migslice/emulator", "directory with the state of the emulated GPUs")

	program.Main(func(ctx context.Context, restConfig *rest.Config) error {
		if config.NodeName == "" {
			return errors.New("--node-name is required")
		}
		if *emulatedGPUs == "" {
			var err error
			if paths.Hook, err = dra.InstallHook(*hook, dra.DataDir(config.KubeletDir)); err != nil {
				return err
			}
			config.Driver = dra.NVIDIADriver(paths)
		} else {
			models, err := gpumodel.ParseGPUs(*emulatedGPUs)
			if err != nil {
				return err
			}
			machine, err := emulator.Open(*emulatorDir, config.NodeName, models)
			if err != nil {
				return err
			}
			config.Driver = dra.EmulatedDriver(machine)
		}
		client, err := kubernetes.NewForConfig(restConfig)
		if err != nil {
			return err
		}
		return dra.Run(ctx, client, config)
	})
}
