package dra

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/google/renameio/v2"
	"k8s.io/apimachinery/pkg/types"

	"github.com/migslice/migslice/pkg/geometry"
)

const checkpointVersion = 1

// claimRef identifies a claim, which may no longer exist.
type claimRef struct {
	UID       types.UID `json:"uid"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
}

func (c claimRef) String() string {
	return c.Namespace + "/" + c.Name
}

// record says that a place on a GPU is a claim's. It is written before the slice
// is created and removed after it is destroyed, so whatever is found at a
// recorded place is ours, and nothing else is.
type record struct {
	Claim claimRef       `json:"claim"`
	Slice geometry.Slice `json:"slice"`
}

type checkpointFile struct {
	Version int      `json:"version"`
	BootID  string   `json:"bootID"`
	Records []record `json:"records"`
}

// checkpoint is the file that holds one GPU's records.
type checkpoint struct {
	path string
	// bootID tells this boot from earlier ones, whose records are void: no slice
	// survives a reboot, and what is now at their places may be someone else's.
	bootID string
}

func currentBootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
}

// load never takes an unreadable file for an empty one: slices outlive us.
func (c checkpoint) load() ([]record, error) {
	data, err := os.ReadFile(c.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var file checkpointFile
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	if err == nil && file.Version != checkpointVersion {
		err = fmt.Errorf("it has version %d, and this plugin reads version %d", file.Version, checkpointVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("read checkpoint %s: %w", c.path, err)
	}
	if file.BootID != c.bootID {
		return nil, nil
	}
	return file.Records, nil
}

func (c checkpoint) save(records []record) error {
	data, err := json.Marshal(checkpointFile{Version: checkpointVersion, BootID: c.bootID, Records: records})
	if err == nil {
		err = renameio.WriteFile(c.path, data, 0o600)
	}
	if err != nil {
		return fmt.Errorf("write checkpoint %s: %w", c.path, err)
	}
	return nil
}
