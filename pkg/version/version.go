// Package version says which build of migslice is running.
package version

import "runtime/debug"

// The Makefile sets these.
var version, commit string

// String returns the version and, where known, the commit.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		// `go install` stamps a version that names the commit.
		return info.Main.Version
	}
	return version + " (commit " + commit + ")"
}
