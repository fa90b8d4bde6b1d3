//go:build !installed

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/migslice/migslice/pkg/mig/emulator"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/devcluster"
)

// backend is a development cluster.
type backend struct {
	*devcluster.Cluster
}

func (c cluster) machines() map[string]*emulator.Machine {
	return c.Machines
}

// start gives the test a cluster of its own, with our programs built for the race
// detector.
func start(t *testing.T, options devcluster.Options) cluster {
	t.Helper()
	t.Parallel()
	options.Dir, options.Checkout = t.TempDir(), checkout(t)
	options.Programs = filepath.Join(options.Checkout, "bin", "race")
	t.Cleanup(func() {
		if t.Failed() {
			logTails(t, filepath.Join(options.Dir, "logs"))
		}
	})
	running, err := devcluster.Start(context.WithoutCancel(t.Context()), options)
	check.NoError(t, err)
	t.Cleanup(func() {
		if err := context.Cause(running.Context()); err != nil {
			t.Errorf("The cluster failed: %v", err)
		}
		running.Stop()
	})
	return cluster{backend{running}, running.Clientset, running.Client, "node-0", t, running.Context()}
}

func logTails(t *testing.T, dir string) {
	t.Helper()
	for _, name := range []string{"allocator", "webhook", "node-0", "kubelet", "kube-scheduler"} {
		content, _ := os.ReadFile(filepath.Join(dir, name+".log"))
		t.Logf("The end of %s.log:\n%s", name, content[max(0, len(content)-3000):])
	}
}
