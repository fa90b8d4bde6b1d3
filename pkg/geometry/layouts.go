package geometry

import (
	"fmt"
	"maps"
	"slices"
)

// maxLayouts is a hundred times what a real GPU has.
const maxLayouts = 50_000

// Layouts returns the sets of slices of some profiles that fit on the empty GPU and
// leave room for no other, each as the number of slices per profile.
func (g GPU) Layouts(profiles []Profile) ([][]int, error) {
	// from has for each slot the counts that fit from there on, one byte per profile.
	from := make([]map[string]bool, g.Slots()+1)
	from[g.Slots()] = map[string]bool{string(make([]byte, len(profiles))): true}
	for slot := g.Slots() - 1; slot >= 0; slot-- {
		from[slot] = maps.Clone(from[slot+1])
		for i, profile := range profiles {
			if shape := g.Shape(profile); shape != nil && slices.Contains(shape.Starts, slot) {
				for counts := range from[slot+shape.Size] {
					if more := oneMore(counts, i); g.hasEnginesFor(profiles, more) {
						from[slot][more] = true
					}
				}
			}
		}
		if len(from[slot]) > maxLayouts {
			return nil, fmt.Errorf("the profiles combine in more than the limit of %d ways", maxLayouts)
		}
	}
	var layouts [][]int
	for _, counts := range slices.Sorted(maps.Keys(from[0])) {
		layout, full := make([]int, len(profiles)), true
		for i := range profiles {
			layout[i], full = int(counts[i]), full && !from[0][oneMore(counts, i)]
		}
		if full {
			layouts = append(layouts, layout)
		}
	}
	return layouts, nil
}

func oneMore(counts string, i int) string {
	more := []byte(counts)
	more[i]++
	return string(more)
}

// hasEnginesFor also checks the limits on instances.
func (g GPU) hasEnginesFor(profiles []Profile, counts string) bool {
	var engines Engines
	for i, profile := range profiles {
		for n := range int(counts[i]) {
			shape := g.Shape(profile)
			if engines = engines.Plus(shape.Engines); n >= shape.MaxInstances {
				return false
			}
		}
	}
	return engines.Max(g.Engines) == g.Engines
}
