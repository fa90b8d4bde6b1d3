package dra

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/test/check"
)

func TestSlicesOutliveThePlugin(t *testing.T) {
	r := newRig(t, "A100-40GB")
	r.give(first, small)
	before := r.instances()
	r.restart().scan()
	r.give(first, small)
	r.take(second)
	check.Equal(t, "instances", before, r.instances())
	r.restart().take(first)
	r.has()
	r.keepsOnly()
}

func TestReleasedCheckpointOpens(t *testing.T) {
	const released = `{"version":1,"bootID":%q,"records":[{"claim":{"uid":"uid-1","namespace":"ns","name":"first"},"slice":{"gpu":0,"profile":"1g.5gb","start":0,"size":1}}]}`
	r := newRig(t, "A100-40GB")
	r.makeForeign(small)
	check.NoError(t, os.WriteFile(r.checkpointPath(), fmt.Appendf(nil, released, r.bootID), 0o600))
	check.Equal(t, "withheld places", nil, r.scan().Withheld)
	r.has(small)
	r.take(first)
	r.has()
}

func TestLaterCheckpointIsNotTouched(t *testing.T) {
	const later = `{"version":2,"records":{}}`
	r := newRig(t, "A100-40GB")
	r.give(first, small)
	check.NoError(t, os.WriteFile(r.checkpointPath(), []byte(later), 0o600))
	check.Contains(t, r.scan().Message, "it has version 2")
	r.take(first)
	r.has(small)
	content, err := os.ReadFile(r.checkpointPath())
	check.NoError(t, err)
	check.Equal(t, "checkpoint", later, string(content))
}

func TestCorruptCheckpoint(t *testing.T) {
	for name, corrupt := range map[string]func([]byte) []byte{
		"missing":   func([]byte) []byte { return nil },
		"empty":     func([]byte) []byte { return []byte{} },
		"zeroed":    func(data []byte) []byte { return make([]byte, len(data)) },
		"cut short": func(data []byte) []byte { return data[:len(data)/2] },
		"no fields": func([]byte) []byte { return []byte("{}") },
		"with one claim's slice given to the other": func(data []byte) []byte { return bytes.Replace(data, []byte(second.UID), []byte(first.UID), 1) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "A100-40GB")
			r.give(second, half)
			r.give(first, small)
			foreign := small
			foreign.Start = 1
			r.makeForeign(foreign)
			data, err := os.ReadFile(r.checkpointPath())
			check.NoError(t, errors.Join(err, os.Remove(r.checkpointPath())))
			if data = corrupt(data); data != nil {
				check.NoError(t, os.WriteFile(r.checkpointPath(), data, 0o600))
			}

			r.restart().take(first)
			check.Equal(t, "withheld places", []api.Withheld{{Slice: foreign, Reason: api.WithheldForeign}}, r.scan().Withheld)
			r.has(half, foreign)
			r.keepsOnly(second)
			r.take(second)
			r.has(foreign)
		})
	}
}

func TestNoChangeOfOneBitGoesUnnoticed(t *testing.T) {
	want := checkpoint{Version: checkpointVersion, BootID: "boot", Records: []record{{Claim: first, Slice: small}}}
	for bit := range 8 * len(want.encode()) {
		data := want.encode()
		data[bit/8] ^= 1 << (bit % 8)
		if got, err := decodeCheckpoint(data); err == nil {
			check.Equal(t, "checkpoint read from "+string(data), want, got)
		}
	}
}

func TestFullDisk(t *testing.T) {
	inBubble(t, "A100-40GB", func(t *testing.T, r *rig) {
		r.give(second, half)
		write := r.store.write
		r.store.write = func(string, []byte) error { return syscall.ENOSPC }
		r.onStatus = func() { t.Error("The claim was given up") }
		check.Error(t, r.try(first, small), "no space left on device")
		r.has(half)

		// Pods must be able to end, as that is how the kubelet makes room.
		r.onStatus = nil
		r.take(second)
		r.has()
		r.store.write = write
		r.give(first, whole)
		r.scan()
		r.keepsOnly(first)
	})
}
