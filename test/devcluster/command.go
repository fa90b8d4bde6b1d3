package devcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Main is the frame of a program in the checkout's bin/ that runs a cluster. It
// calls run with the checkout and a context that ends on a signal, which is not
// a failure.
func Main(run func(ctx context.Context, checkout string) error) {
	log.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	executable, err := os.Executable()
	if err == nil {
		err = run(ctx, filepath.Dir(filepath.Dir(executable)))
	}
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

// Announce is an [Options.Progress] for a terminal.
func Announce(step string) {
	fmt.Println("==>", step)
}

// With runs use against a cluster in a temporary directory. That goes
// afterwards, unless its logs may explain a failure.
func With(ctx context.Context, options Options, use func(context.Context, *Cluster) error) (err error) {
	if options.Dir, err = os.MkdirTemp("", "migslice-cluster-"); err != nil {
		return err
	}
	cluster, err := Start(ctx, options)
	if err == nil {
		if err = use(cluster.Context(), cluster); err != nil {
			err = errors.Join(err, context.Cause(cluster.Context()))
		}
		cluster.Stop()
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w\nThe logs are in %s", err, filepath.Join(options.Dir, "logs"))
	}
	return errors.Join(err, os.RemoveAll(options.Dir))
}
