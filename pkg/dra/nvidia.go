package dra

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/nvidia-container-toolkit/pkg/lookup"
	"github.com/NVIDIA/nvidia-container-toolkit/pkg/nvcdi"
	"github.com/NVIDIA/nvidia-container-toolkit/pkg/nvcdi/transform/root"
	"github.com/google/renameio/v2"
	cdispec "tags.cncf.io/container-device-interface/specs-go"

	"github.com/migslice/migslice/pkg/mig"
)

const nvmlLibrary = "libnvidia-ml.so.1"

// DriverPaths says where NVIDIA's driver is installed.
type DriverPaths struct {
	// Root is the driver's root directory as the plugin sees it.
	Root string
	// HostRoot is the same directory on the host, if that differs.
	HostRoot string
	// DevRoot has the dev directory, as the plugin sees it, if Root does not.
	DevRoot string
	// Hook is the path of nvidia-cdi-hook on the host.
	Hook string
}

// errDriverReplaced stops the plugin, so that the kubelet starts it again. A process
// cannot change its NVML: once it has called into a library, that stays loaded.
var errDriverReplaced = errors.New("NVIDIA's driver was replaced, and only a new process can load its NVML")

// NVIDIADriver returns the installed driver, which need not be there yet.
func NVIDIADriver(paths DriverPaths) Driver {
	return &nvidiaDriver{paths: paths, procDir: "/proc"}
}

type nvidiaDriver struct {
	paths   DriverPaths
	procDir string
	// nvml is set when the library is first found. Its file's name has its version.
	nvml     nvml.Interface
	nvmlFile string
}

func (d *nvidiaDriver) library() (nvml.Interface, error) {
	found, err := lookup.NewLibraryLocator(lookup.WithRoot(d.paths.Root)).Locate(nvmlLibrary)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: there is no %s under %s", mig.ErrNoDriver, nvmlLibrary, cmp.Or(d.paths.HostRoot, d.paths.Root))
	case d.nvml == nil:
		d.nvml, d.nvmlFile = nvml.New(nvml.WithLibraryPath(found[0])), found[0]
	case found[0] != d.nvmlFile:
		return nil, errDriverReplaced
	}
	return d.nvml, nil
}

func (*nvidiaDriver) bootID() (string, error) {
	return kernelBootID()
}

// InstallHook copies nvidia-cdi-hook into a directory that the host sees under the
// same path, because the container runtime runs it there. It returns the copy.
func InstallHook(source, dir string) (string, error) {
	target := filepath.Join(dir, "nvidia-cdi-hook")
	program, err := os.ReadFile(source)
	if err == nil {
		err = renameio.WriteFile(target, program, 0o755, renameio.WithTempDir(dir))
	}
	if err != nil {
		return "", fmt.Errorf("install the CDI hook: %w", err)
	}
	return target, nil
}

// grantAccess takes the parent GPU's edits and adds the slice's capabilities.
// nvcdi's own edits for a MIG device silently leave out capability nodes that do
// not exist on the host yet, as is usual for a new slice.
func (d *nvidiaDriver) grantAccess(spec *cdispec.Spec, devices []preparedDevice) error {
	generator, err := nvcdi.New(
		nvcdi.WithMode(nvcdi.ModeNvml),
		nvcdi.WithNvmlLib(d.nvml),
		nvcdi.WithDriverRoot(d.paths.Root),
		nvcdi.WithDevRoot(d.paths.DevRoot),
		nvcdi.WithNVIDIACDIHookPath(d.paths.Hook),
		nvcdi.WithFeatureFlags(nvcdi.FeatureDisableNvsandboxUtils),
	)
	if err != nil {
		return fmt.Errorf("start nvcdi: %w", err)
	}
	common, err := generator.GetCommonEdits()
	if err != nil {
		return fmt.Errorf("find the driver's files: %w", err)
	}
	spec.ContainerEdits = *common.ContainerEdits
	for i, device := range devices {
		parents, err := generator.GetDeviceSpecsByID(device.parentUUID)
		if err != nil {
			return fmt.Errorf("find the device files of GPU %d: %w", device.GPU, err)
		}
		edits := parents[0].ContainerEdits
		if len(edits.DeviceNodes) == 0 {
			return fmt.Errorf("there is no dev/nvidia%d under %s", device.parentMinor, cmp.Or(d.paths.DevRoot, d.paths.Root))
		}
		edits.Env = append(edits.Env, spec.Devices[i].ContainerEdits.Env...)
		spec.Devices[i].ContainerEdits = edits
	}
	toHost := root.New(root.WithRoot(d.paths.Root), root.WithTargetRoot(cmp.Or(d.paths.HostRoot, d.paths.Root)))
	if err := toHost.Transform(spec); err != nil {
		return fmt.Errorf("translate the driver's paths: %w", err)
	}
	for i, device := range devices {
		nodes, err := d.capabilityNodes(device)
		if err != nil {
			return err
		}
		edits := &spec.Devices[i].ContainerEdits
		edits.DeviceNodes = append(edits.DeviceNodes, nodes...)
	}
	return nil
}

// capabilityNodes returns the device nodes that open the GPU instance and the
// compute instance. They are given by number, so the host needs no such files.
func (d *nvidiaDriver) capabilityNodes(device preparedDevice) ([]*cdispec.DeviceNode, error) {
	major, err := d.procNumber("devices", `(\d+) nvidia-caps`)
	if err != nil {
		return nil, err
	}
	gpuInstance := fmt.Sprintf("gpu%d/gi%d", device.parentMinor, device.GPUInstanceID)
	var nodes []*cdispec.DeviceNode
	for _, capability := range []string{gpuInstance, fmt.Sprintf("%s/ci%d", gpuInstance, device.ComputeInstanceID)} {
		minor, err := d.procNumber("driver/nvidia-caps/mig-minors", capability+`/access (\d+)`)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, &cdispec.DeviceNode{
			Path: fmt.Sprintf("/dev/nvidia-caps/nvidia-cap%d", minor), Type: "c", Major: major, Minor: minor,
		})
	}
	return nodes, nil
}

// procNumber returns the number that a pattern captures in a line of a /proc file.
func (d *nvidiaDriver) procNumber(file, linePattern string) (int64, error) {
	path := filepath.Join(d.procDir, file)
	content, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	match := regexp.MustCompile(`(?m)^ *` + linePattern + `$`).FindSubmatch(content)
	if match == nil {
		return 0, fmt.Errorf("%s has no line like %q", path, linePattern)
	}
	return strconv.ParseInt(string(match[1]), 10, 64)
}
