package dra

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/migslice/migslice/pkg/geometry"
)

const (
	checkpointVersion = 1
	// checksumPrefix starts a checkpoint's first field, which covers all that follows it.
	checksumPrefix = `{"checksum":`
)

var errCorrupt = errors.New("it is corrupt")

// checkpoint is what the plugin knows of one GPU and NVML does not.
type checkpoint struct {
	Version int `json:"version"`
	// BootID tells this boot from earlier ones, whose records are void: no slice
	// survives a reboot, and what is now at their places may be someone else's.
	BootID  string   `json:"bootID"`
	Records []record `json:"records"`

	// Driver is the version under which MIG mode was last seen on. It is cleared by
	// what makes a GPU forget the mode: a reboot, or the driver's going away.
	Driver string `json:"driver,omitempty"`
	// Unserved means that MIG mode is not ours to restore: someone turned it off, or
	// the node is partitioned statically.
	Unserved bool `json:"unserved,omitempty"`

	// Fault keeps the whole GPU from being offered.
	Fault   *trouble       `json:"fault,omitempty"`
	Failing []failingPlace `json:"failing,omitempty"`
}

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
	// Stuck means that the slice is no longer wanted, and has yet to be destroyed.
	Stuck bool `json:"stuck,omitempty"`
	// Lost means that the slice went from under its pod. The place is then not ours.
	Lost bool `json:"lost,omitempty"`
}

type trouble struct {
	Cause string    `json:"cause"`
	Since time.Time `json:"since"`
}

// failingPlace is not offered until a trial slice can be made there.
type failingPlace struct {
	trouble
	Slice geometry.Slice `json:"slice"`
	// Trials counts those that have failed, the last of them at Since.
	Trials int `json:"trials,omitempty"`
}

func (c checkpoint) has(claim types.UID) bool {
	return slices.ContainsFunc(c.Records, func(r record) bool { return r.Claim.UID == claim })
}

// inBoot returns what still holds in a boot, for the GPU's index in it.
func (c checkpoint) inBoot(bootID string, index int) checkpoint {
	if c.BootID != bootID {
		return checkpoint{BootID: bootID, Unserved: c.Unserved}
	}
	c.Records, c.Failing = slices.Clone(c.Records), slices.Clone(c.Failing)
	for i := range c.Records {
		c.Records[i].Slice.GPU = index
	}
	for i := range c.Failing {
		c.Failing[i].Slice.GPU = index
	}
	return c
}

func (c checkpoint) encode() []byte {
	c.Version = checkpointVersion
	// Nothing in it can fail to encode.
	fields, _ := json.Marshal(c)
	return sealed(fields[1:])
}

func sealed(fields []byte) []byte {
	return fmt.Appendf(nil, `%s"%08x",%s`, checksumPrefix, crc32.ChecksumIEEE(fields), fields)
}

// decodeCheckpoint goes by the checksum where there is one, since a record that is
// wrong by one digit can name another pod's slice.
func decodeCheckpoint(data []byte) (checkpoint, error) {
	var c checkpoint
	_, fields, _ := bytes.Cut(data, []byte(","))
	if bytes.HasPrefix(data, []byte(checksumPrefix)) && !bytes.Equal(data, sealed(fields)) {
		return checkpoint{}, fmt.Errorf("%w: the checksum is wrong", errCorrupt)
	}
	switch err := json.Unmarshal(data, &c); {
	case c.Version > checkpointVersion:
		return checkpoint{}, fmt.Errorf("it has version %d, and this plugin reads version %d", c.Version, checkpointVersion)
	case err != nil:
		return checkpoint{}, fmt.Errorf("%w: %w", errCorrupt, err)
	case c.Version < 1 || c.BootID == "":
		return checkpoint{}, fmt.Errorf("%w: it has no version or boot ID", errCorrupt)
	}
	return c, nil
}
