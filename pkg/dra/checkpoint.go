package dra

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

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
	Records []record `json:"records"`
}

// checkpoint is the file that holds one GPU's records.
type checkpoint string

// load never takes an unreadable file for an empty one: slices outlive us.
func (c checkpoint) load() ([]record, error) {
	data, err := os.ReadFile(string(c))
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
		return nil, fmt.Errorf("read checkpoint %s: %w", c, err)
	}
	return file.Records, nil
}

func (c checkpoint) save(records []record) error {
	data, err := json.Marshal(checkpointFile{Version: checkpointVersion, Records: records})
	if err == nil {
		err = renameio.WriteFile(string(c), data, 0o600)
	}
	if err != nil {
		return fmt.Errorf("write checkpoint %s: %w", c, err)
	}
	return nil
}
