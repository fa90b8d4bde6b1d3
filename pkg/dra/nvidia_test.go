package dra

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/migslice/migslice/pkg/mig"
	"github.com/migslice/migslice/pkg/mig/emulator"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/gpus"
)

func TestNVIDIASpec(t *testing.T) {
	// On tmpfs any user may make a character device with the numbers 0:0.
	root, err := os.MkdirTemp("/dev/shm", "driver")
	check.NoError(t, err)
	defer os.RemoveAll(root)
	proc, cdiDir := t.TempDir(), t.TempDir()
	libraries := filepath.Join(root, "usr/lib64")
	for path, content := range map[string]string{
		filepath.Join(libraries, "libcuda.so."+emulator.DriverVersion):      "",
		filepath.Join(libraries, "libnvidia-ml.so."+emulator.DriverVersion): "",
		filepath.Join(root, "dev/.keep"):                                    "",
		filepath.Join(proc, "devices"):                                      "Character devices:\n  1 mem\n234 nvidia-caps-imex-channels\n508 nvidia-caps\n",
		filepath.Join(proc, "driver/nvidia-caps/mig-minors"): "config 1\ngpu0/gi1/access 12\ngpu0/gi1/ci0/access 13\n" +
			"gpu1/gi1/access 147\ngpu1/gi1/ci0/access 148\n",
	} {
		check.NoError(t, os.MkdirAll(filepath.Dir(path), 0o750))
		check.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	}

	machine := gpus.Machine(t, "A100-40GB:2")
	library := machine.NVML()
	check.Equal(t, "result of Init", nvml.SUCCESS, library.Init())
	gpu := gpus.Discover(t, machine)[0]
	instance, err := gpu.Ensure(small)
	check.NoError(t, err)
	specs, err := newSpecStore(cdiDir, &nvidiaDriver{
		nvml: library, procDir: proc, paths: DriverPaths{Root: root, HostRoot: "/run/nvidia/driver", Hook: "/opt/nvidia-cdi-hook"},
	}, "boot")
	check.NoError(t, err)
	check.Error(t, specs.write(first, []preparedDevice{{instance, gpu.UUID, gpu.Minor}}), "there is no dev/nvidia1")
	for _, device := range []string{"nvidiactl", "nvidia0", "nvidia1"} {
		check.NoError(t, syscall.Mknod(filepath.Join(root, "dev", device), syscall.S_IFCHR|0o666, 0))
	}
	check.NoError(t, specs.write(first, []preparedDevice{{instance, gpu.UUID, gpu.Minor}}))

	runtime, err := cdi.NewCache(cdi.WithSpecDirs(cdiDir), cdi.WithAutoRefresh(false))
	check.NoError(t, err)
	device := runtime.GetDevice(cdiDeviceID(first.UID, small))
	if device == nil {
		t.Fatalf("The device does not resolve: %v", runtime.GetErrors())
	}
	var nodes []string
	for _, node := range device.ContainerEdits.DeviceNodes {
		if nodes = append(nodes, node.Path); node.Major == 508 {
			nodes[len(nodes)-1] += fmt.Sprintf(" %s %d:%d", node.Type, node.Major, node.Minor)
		}
	}
	// GPU 0 has the minor 1.
	check.Equal(t, "device nodes", []string{"/dev/nvidia1", "/dev/nvidia-caps/nvidia-cap147 c 508:147", "/dev/nvidia-caps/nvidia-cap148 c 508:148"}, nodes)
	check.Equal(t, "environment", []string{"MIGSLICE_GPU0_SLOT0=" + instance.UUID}, device.ContainerEdits.Env)

	text, err := os.ReadFile(device.GetSpec().GetPath())
	check.NoError(t, err)
	check.Contains(t, string(text), "/run/nvidia/driver/usr/lib64/libcuda.so."+emulator.DriverVersion, "/run/nvidia/driver/dev/nvidiactl",
		"/opt/nvidia-cdi-hook", "NVIDIA_VISIBLE_DEVICES=void")
	if strings.Contains(string(text), root) || strings.Contains(string(text), "CUDA_VISIBLE_DEVICES") {
		t.Errorf("The spec has a path of the plugin's own, or CUDA_VISIBLE_DEVICES:\n%s", text)
	}

	check.NoError(t, specs.remove(first.UID))
	left, err := os.ReadDir(cdiDir)
	check.NoError(t, err)
	check.Equal(t, "number of specs left", 0, len(left))
}

// TestDriverComesAndIsReplaced loads libraries that have only what counting takes.
func TestDriverComesAndIsReplaced(t *testing.T) {
	root := t.TempDir()
	libraries := filepath.Join(root, "usr/lib64")
	install := func(version string, count int) {
		check.NoError(t, errors.Join(os.RemoveAll(libraries), os.MkdirAll(libraries, 0o750)))
		compile := exec.CommandContext(t.Context(), "cc", "-shared", "-fPIC", "-x", "c", "-o", filepath.Join(libraries, "libnvidia-ml.so."+version), "-")
		compile.Stdin = strings.NewReader(fmt.Sprintf(`int nvmlInit(void) { return 0; } int nvmlShutdown(void) { return 0; }
			int nvmlDeviceGetCount(unsigned *count) { *count = %d; return 0; } const char *nvmlErrorString(int code) { return "stub"; }`, count))
		check.NoError(t, compile.Run())
		check.NoError(t, os.Symlink("libnvidia-ml.so."+version, filepath.Join(libraries, nvmlLibrary)))
	}
	driver := NVIDIADriver(DriverPaths{Root: root, HostRoot: "/run/nvidia/driver"})
	_, err := driver.library()
	check.Error(t, err, "no usable NVIDIA driver: there is no libnvidia-ml.so.1 under /run/nvidia/driver")

	install("570.1", 2)
	library, err := driver.library()
	check.NoError(t, err)
	count, err := mig.Count(library)
	check.NoError(t, err)
	check.Equal(t, "number of GPUs", 2, count)

	install("580.2", 4)
	_, err = driver.library()
	check.Error(t, err, errDriverReplaced.Error())
	count, err = mig.Count(library)
	check.NoError(t, err)
	check.Equal(t, "number of GPUs, as the old library still answers", 2, count)
}
