package status

import "testing"

// Large returns the snapshot of a busy cluster, with eight GPUs on each node.
func Large(t testing.TB, nodes, waiters int) Snapshot {
	t.Helper()
	return large(t, nodes, waiters).Snapshot
}
