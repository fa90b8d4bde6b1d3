// Package program is the frame that migslice's cluster programs share: flags,
// logging, signals and the connection to the API server.
package program

import (
	"context"
	"flag"
	"fmt"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/migslice/migslice/pkg/version"
)

// Main parses the flags, calls run with a context that ends on SIGINT or SIGTERM,
// and exits if that fails. The client has no rate limit of its own; the API
// server's priority and fairness paces it.
func Main(run func(context.Context, *rest.Config) error) {
	logging := textlogger.NewConfig()
	logging.AddFlags(flag.CommandLine)
	printVersion := flag.Bool("version", false, "print the version and exit")
	flag.Parse()
	if *printVersion {
		fmt.Println(version.String())
		return
	}
	logger := textlogger.NewLogger(logging)
	klog.SetLoggerWithOptions(logger, klog.ContextualLogger(true))
	log.SetLogger(logger)
	logger.Info("Starting", "version", version.String())

	restConfig, err := config.GetConfig()
	if flag.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q", flag.Arg(0))
	}
	if err == nil {
		err = run(klog.NewContext(signals.SetupSignalHandler(), logger), restConfig)
	}
	if err != nil {
		logger.Error(err, "Exiting")
		os.Exit(1)
	}
}
