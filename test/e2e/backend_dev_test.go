//go:build !installed

package e2e

import (
	"context"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/migslice/migslice/pkg/mig/emulator"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/devcluster"
)

var programs = flag.String("programs", "bin/race", "directory of the checkout with migslice's programs")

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
	options.Programs = filepath.Join(options.Checkout, *programs)
	t.Cleanup(func() {
		if t.Failed() {
			keepLogs(t, filepath.Join(options.Dir, "logs"))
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

func keepLogs(t *testing.T, dir string) {
	t.Helper()
	kept := filepath.Join(checkout(t), "bin", "failed", t.Name())
	check.NoError(t, errors.Join(os.RemoveAll(kept), os.CopyFS(kept, os.DirFS(dir))))
	t.Log("The logs are in", kept)
	for _, name := range []string{"allocator", "webhook", "node-0", "kubelet", "kube-scheduler"} {
		content, _ := os.ReadFile(filepath.Join(dir, name+".log"))
		t.Logf("The end of %s.log:\n%s", name, content[max(0, len(content)-3000):])
	}
}
