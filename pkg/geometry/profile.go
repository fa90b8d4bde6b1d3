package geometry

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Profile names a kind of slice as nvidia-smi spells it: "1g.5gb", "1g.5gb+me".
// A name does not fix a shape: "1g.10gb" takes two slots on one model and one
// slot on another.
type Profile string

var dottedProfile = regexp.MustCompile(`^([1-9]\d?)g\.([1-9]\d{0,3})gb(\.me|\.me\.all|\.gfx|-me)?$`)

// ParseProfile reads the spelling that [Profile.Dotted] writes.
func ParseProfile(dotted string) (Profile, error) {
	if !dottedProfile.MatchString(dotted) {
		return "", fmt.Errorf("%q is not a MIG profile", dotted)
	}
	return Profile(strings.Replace(dotted, "gb.", "gb+", 1)), nil
}

// Dotted spells the profile as NVIDIA's device plugin does in resource names,
// where "+" is not allowed: "1g.5gb.me".
func (p Profile) Dotted() string {
	return strings.Replace(string(p), "+", ".", 1)
}

// Compare orders profiles by compute, then memory, then variant.
func (p Profile) Compare(other Profile) int {
	compute, memory := p.numbers()
	otherCompute, otherMemory := other.numbers()
	return cmp.Or(cmp.Compare(compute, otherCompute), cmp.Compare(memory, otherMemory), cmp.Compare(p, other))
}

func (p Profile) numbers() (compute, memory int) {
	computeText, rest, _ := strings.Cut(string(p), "g.")
	memoryText, _, _ := strings.Cut(rest, "gb")
	compute, _ = strconv.Atoi(computeText)
	memory, _ = strconv.Atoi(memoryText)
	return compute, memory
}

// MemoryGB returns the gigabytes in the profile's name, a little more than it has.
func (p Profile) MemoryGB() int {
	_, memory := p.numbers()
	return memory
}
