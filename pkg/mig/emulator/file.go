package emulator

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/gofrs/flock"
)

// file is a value that processes share. It is the zero value until it is first written.
type file[T any] struct {
	stem string

	// last saves reading and decoding, which would take most of the time of a call.
	mutex sync.Mutex
	last  version[T]
}

// version is the value that one file had. Each write makes a new file, and while the old one
// is open no other gets its inode.
type version[T any] struct {
	value T
	open  *os.File
	info  fs.FileInfo
}

// load returns a value that must not be modified.
func (f *file[T]) load() (T, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if info, err := os.Stat(f.stem + ".json"); err == nil && os.SameFile(info, f.last.info) && info.ModTime().Equal(f.last.info.ModTime()) {
		return f.last.value, nil
	}
	f.last.close()
	var err error
	f.last, err = f.read()
	return f.last.value, err
}

func (f *file[T]) read() (v version[T], err error) {
	if v.open, err = os.Open(f.stem + ".json"); err == nil {
		v.info, err = v.open.Stat()
	}
	if err == nil {
		err = json.NewDecoder(v.open).Decode(&v.value)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		v.close()
		return version[T]{}, fmt.Errorf("read the emulator's state in %s.json: %w", f.stem, err)
	}
	return v, nil
}

func (v version[T]) close() {
	_ = v.open.Close()
}

func (f *file[T]) update(change func(*T)) error {
	lock := flock.New(f.stem + ".lock")
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("lock the emulator's state: %w", err)
	}
	defer lock.Close()
	current, err := f.read()
	if err != nil {
		return err
	}
	defer current.close()
	change(&current.value)
	data, err := json.Marshal(current.value)
	if err != nil {
		return err
	}
	// Like a GPU's state it need not outlast the power, so it is not synced.
	if err := os.WriteFile(f.stem+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(f.stem+".new", f.stem+".json")
}
