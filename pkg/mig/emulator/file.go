package emulator

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync/atomic"

	"github.com/gofrs/flock"
)

// file is a value that processes share. It is the zero value until it is first written.
type file[T any] struct {
	stem string
	// last saves decoding, which would take most of the time of a call that only reads.
	last atomic.Pointer[decoded[T]]
}

type decoded[T any] struct {
	data  []byte
	value T
}

// load returns a value that must not be modified.
func (f *file[T]) load() (T, error) {
	current, err := f.read(f.last.Load())
	if err == nil {
		f.last.Store(current)
	}
	return current.value, err
}

func (f *file[T]) read(known *decoded[T]) (*decoded[T], error) {
	data, err := os.ReadFile(f.stem + ".json")
	if err == nil && known != nil && bytes.Equal(data, known.data) {
		return known, nil
	}
	current := &decoded[T]{data: data}
	if err == nil {
		err = json.Unmarshal(data, &current.value)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return current, fmt.Errorf("read the emulator's state in %s.json: %w", f.stem, err)
	}
	return current, nil
}

func (f *file[T]) update(change func(*T)) error {
	lock := flock.New(f.stem + ".lock")
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("lock the emulator's state: %w", err)
	}
	defer lock.Close()
	current, err := f.read(nil)
	if err != nil {
		return err
	}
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
