package dra

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"k8s.io/apimachinery/pkg/types"
)

// A GPU's files are named by its UUID, and a claim's by its UID.
const (
	checkpointSuffix = ".json"
	lockSuffix       = ".lock"
	releaseSuffix    = ".released"
)

// errStorage is a failure to write, which is not the GPU's and should pass.
var errStorage = errors.New("cannot write to the disk")

// store is the plugin's directory.
type store struct {
	dir string
	// write replaces a file, wholly or not at all.
	write func(path string, data []byte) error
}

func newStore(dir string) store {
	return store{dir, func(path string, data []byte) error {
		return renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(dir))
	}}
}

// lock keeps another plugin, as in a rolling update, from a GPU and its checkpoint.
func (s store) lock(uuid string) (unlock func(), err error) {
	file := flock.New(filepath.Join(s.dir, uuid+lockSuffix))
	if err := file.Lock(); err != nil {
		return nil, fmt.Errorf("%w: %w", errStorage, err)
	}
	return func() { _ = file.Close() }, nil
}

// load never takes an unreadable file for an empty one: slices outlive us.
func (s store) load(uuid string) (checkpoint, error) {
	path := filepath.Join(s.dir, uuid+checkpointSuffix)
	data, err := os.ReadFile(path)
	if err != nil {
		return checkpoint{}, err
	}
	c, err := decodeCheckpoint(data)
	if err != nil {
		return c, fmt.Errorf("read checkpoint %s: %w", path, err)
	}
	return c, nil
}

func (s store) save(uuid string, c checkpoint) error {
	if err := s.write(filepath.Join(s.dir, uuid+checkpointSuffix), c.encode()); err != nil {
		return fmt.Errorf("%w: %w", errStorage, err)
	}
	return nil
}

// names lists the files with a suffix, without it.
func (s store) names(suffix string) ([]string, error) {
	files, err := os.ReadDir(s.dir)
	var names []string
	for _, file := range files {
		if name, ok := strings.CutSuffix(file.Name(), suffix); ok {
			names = append(names, name)
		}
	}
	return names, err
}

// mayHave reports whether any GPU, in reach or not, may have a slice for the claim.
func (s store) mayHave(claim types.UID, bootID string) bool {
	uuids, err := s.names(checkpointSuffix)
	return err != nil || slices.ContainsFunc(uuids, func(uuid string) bool {
		c, err := s.load(uuid)
		return err != nil || c.BootID == bootID && c.has(claim)
	})
}

// noteDriverGone has each GPU's MIG mode restored when the driver is back.
func (s store) noteDriverGone() error {
	uuids, err := s.names(checkpointSuffix)
	for _, uuid := range uuids {
		unlock, lockErr := s.lock(uuid)
		if err = errors.Join(err, lockErr); lockErr != nil {
			continue
		}
		if c, loadErr := s.load(uuid); loadErr == nil && c.Driver != "" {
			c.Driver = ""
			err = errors.Join(err, s.save(uuid, c))
		}
		unlock()
	}
	return err
}

// release notes that a claim's slices are to go. The note is an empty file, so that
// it needs no GPU's lock and no room on the disk.
func (s store) release(claim types.UID) error {
	return os.WriteFile(s.releasePath(claim), nil, 0o600)
}

func (s store) isReleased(claim types.UID) bool {
	_, err := os.Stat(s.releasePath(claim))
	return err == nil
}

func (s store) forgetRelease(claim types.UID) error {
	if err := os.Remove(s.releasePath(claim)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s store) releasePath(claim types.UID) string {
	return filepath.Join(s.dir, string(claim)+releaseSuffix)
}
