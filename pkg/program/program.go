// Package program is the frame that migslice's cluster programs share: flags,
// logging, signals and the connection to the API server.
package program

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"slices"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/migslice/migslice/pkg/version"
)

// Command is what a program does instead of running, without a cluster, when its
// name is given before or after the flags.
type Command struct {
	Name, Summary string
	Run           func() error
}

// CollectGarbageAt trades CPU for memory as GOGC does, unless that is set.
func CollectGarbageAt(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

// Main parses the flags, calls run with a context that ends on SIGINT or SIGTERM,
// and exits if that fails. The client has no rate limit of its own; the API
// server's priority and fairness paces it.
func Main(run func(context.Context, *rest.Config) error, commands ...Command) {
	logging := textlogger.NewConfig()
	logging.AddFlags(flag.CommandLine)
	printVersion := flag.Bool("version", false, "print the version and exit")
	flag.Usage = func() {
		for _, command := range commands {
			fmt.Fprintf(flag.CommandLine.Output(), "%s %s [flags]: %s\n\n", os.Args[0], command.Name, command.Summary)
		}
		fmt.Fprintf(flag.CommandLine.Output(), "Flags of %s:\n", os.Args[0])
		flag.PrintDefaults()
	}
	flag.Parse()
	chosen := slices.IndexFunc(commands, func(command Command) bool { return command.Name == flag.Arg(0) })
	if chosen >= 0 {
		// This exits on an error.
		_ = flag.CommandLine.Parse(flag.Args()[1:])
	}
	if *printVersion {
		fmt.Println(version.String())
		return
	}
	logger := textlogger.NewLogger(logging)
	klog.SetLoggerWithOptions(logger, klog.ContextualLogger(true))
	log.SetLogger(logger)

	var err error
	switch {
	case flag.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case chosen >= 0:
		err = commands[chosen].Run()
	default:
		logger.Info("Starting", "version", version.String())
		var restConfig *rest.Config
		if restConfig, err = config.GetConfig(); err == nil {
			err = run(klog.NewContext(signals.SetupSignalHandler(), logger), restConfig)
		}
	}
	if err != nil {
		logger.Error(err, "Exiting")
		os.Exit(1)
	}
}
