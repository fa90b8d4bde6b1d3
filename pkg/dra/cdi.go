package dra

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"tags.cncf.io/container-device-interface/pkg/cdi"
	"tags.cncf.io/container-device-interface/pkg/parser"
	cdispec "tags.cncf.io/container-device-interface/specs-go"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
)

const cdiClass = "slice"

// specStore keeps one CDI spec per prepared claim.
type specStore struct {
	cache  *cdi.Cache
	driver Driver
}

func newSpecStore(dir string, driver Driver) (*specStore, error) {
	cache, err := cdi.NewCache(cdi.WithSpecDirs(dir), cdi.WithAutoRefresh(false))
	if err != nil {
		return nil, fmt.Errorf("open the CDI directory: %w", err)
	}
	return &specStore{cache: cache, driver: driver}, nil
}

func (s *specStore) write(claim types.UID, devices []preparedDevice) error {
	spec := &cdispec.Spec{Kind: api.DriverName + "/" + cdiClass}
	for _, device := range devices {
		// Each slice has a variable of its own, as CDI cannot append to a shared
		// one. CUDA finds the slices without it.
		variable := fmt.Sprintf("MIGSLICE_GPU%d_SLOT%d=%s", device.GPU, device.Start, device.UUID)
		spec.Devices = append(spec.Devices, cdispec.Device{
			Name:           cdiDeviceName(claim, device.Slice),
			ContainerEdits: cdispec.ContainerEdits{Env: []string{variable}},
		})
	}
	if err := s.driver.grantAccess(spec, devices); err != nil {
		return err
	}
	var err error
	if spec.Version, err = cdispec.MinimumRequiredVersion(spec); err != nil {
		return err
	}
	return s.cache.WriteSpec(spec, specFileName(claim))
}

func (s *specStore) remove(claim types.UID) error {
	return s.cache.RemoveSpec(specFileName(claim))
}

func specFileName(claim types.UID) string {
	return cdi.GenerateTransientSpecName(api.DriverName, cdiClass, string(claim)) + ".json"
}

// cdiDeviceName is never reused, because container runtimes cache specs.
func cdiDeviceName(claim types.UID, slice geometry.Slice) string {
	return string(claim) + "-" + api.DeviceName(slice)
}

func cdiDeviceID(claim types.UID, slice geometry.Slice) string {
	return parser.QualifiedName(api.DriverName, cdiClass, cdiDeviceName(claim, slice))
}
