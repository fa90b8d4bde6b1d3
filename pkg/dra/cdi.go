package dra

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"tags.cncf.io/container-device-interface/pkg/cdi"
	"tags.cncf.io/container-device-interface/pkg/parser"
	cdispec "tags.cncf.io/container-device-interface/specs-go"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
)

const (
	cdiClass = "slice"
	// A spec's annotations let a checkpoint be rebuilt from it.
	claimAnnotation = "migslice.dev/claim"
	bootAnnotation  = "migslice.dev/boot-id"
)

// specStore keeps one CDI spec per prepared claim.
type specStore struct {
	dir    string
	cache  *cdi.Cache
	driver Driver
	bootID string
}

func newSpecStore(dir string, driver Driver, bootID string) (*specStore, error) {
	cache, err := cdi.NewCache(cdi.WithSpecDirs(dir), cdi.WithAutoRefresh(false))
	if err != nil {
		return nil, fmt.Errorf("open the CDI directory: %w", err)
	}
	return &specStore{dir: dir, cache: cache, driver: driver, bootID: bootID}, nil
}

func (s *specStore) write(claim claimRef, devices []preparedDevice) error {
	spec := &cdispec.Spec{
		Kind:        api.DriverName + "/" + cdiClass,
		Annotations: map[string]string{claimAnnotation: claim.String(), bootAnnotation: s.bootID},
	}
	for _, device := range devices {
		// Each slice has a variable of its own, as CDI cannot append to a shared
		// one. CUDA finds the slices without it.
		variable := fmt.Sprintf("MIGSLICE_GPU%d_SLOT%d=%s", device.GPU, device.Start, device.UUID)
		spec.Devices = append(spec.Devices, cdispec.Device{
			Name:           cdiDeviceName(claim.UID, device.Slice),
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
	return s.cache.WriteSpec(spec, specFileName(claim.UID))
}

func (s *specStore) remove(claim types.UID) error {
	return s.cache.RemoveSpec(specFileName(claim))
}

func (s *specStore) exists(claim types.UID) bool {
	_, err := os.Stat(filepath.Join(s.dir, specFileName(claim)))
	return err == nil
}

// records returns the places on a GPU that the specs of this boot give to claims.
func (s *specStore) records(gpu int) ([]record, error) {
	files, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list the CDI specs: %w", err)
	}
	var records []record
	for _, file := range files {
		if !strings.HasPrefix(file.Name(), cdi.GenerateSpecName(api.DriverName, cdiClass)) || filepath.Ext(file.Name()) != ".json" {
			continue
		}
		// The slices of a spec that cannot be read are left alone.
		spec, err := cdi.ReadSpec(filepath.Join(s.dir, file.Name()), 0)
		if err != nil || cmp.Or(spec.Annotations[bootAnnotation], s.bootID) != s.bootID {
			continue
		}
		namespace, name, _ := strings.Cut(spec.Annotations[claimAnnotation], "/")
		for _, device := range spec.Devices {
			uid, place, _ := strings.Cut(device.Name, "-gpu-")
			if slice, err := api.ParseDeviceName("gpu-" + place); err == nil && slice.GPU == gpu {
				records = append(records, record{Claim: claimRef{types.UID(uid), namespace, name}, Slice: slice})
			}
		}
	}
	return records, nil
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
