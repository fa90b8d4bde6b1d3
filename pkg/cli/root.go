// Package cli is the `kubectl migslice` command.
package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/migslice/migslice/pkg/screen"
	"github.com/migslice/migslice/pkg/version"
)

// completerName is the program that kubectl runs to complete our arguments. A link
// of that name to this program will do.
const completerName = "kubectl_complete-migslice"

// Execute runs a command line, whose first word is the program. It has printed any
// error that it returns.
func Execute(ctx context.Context, commandLine []string) error {
	args := commandLine[1:]
	if strings.TrimSuffix(filepath.Base(commandLine[0]), ".exe") == completerName {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root := NewCommand()
	root.SetArgs(args)
	root.SetErr(screen.Cleaning(os.Stderr))
	return root.ExecuteContext(ctx)
}

// NewCommand returns the root command.
func NewCommand() *cobra.Command {
	root := &cobra.Command{
		Use:          "kubectl-migslice",
		Short:        "Inspect the MIG slices that migslice cuts for pods",
		Annotations:  map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl migslice"},
		Version:      version.String(),
		SilenceUsage: true,
	}
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages", ".FlagUsagesWrapped 80"))
	cluster := genericclioptions.NewConfigFlags(true)
	cluster.AddFlags(root.PersistentFlags())
	completeFlag(root, "namespace", completeNamespaces(cluster))
	completeFlag(root, "context", completeContexts(cluster))
	root.AddCommand(newStatusCommand(cluster), newKueueConfigCommand(cluster), newUninstallCommand(cluster))
	root.AddCommand(newWhyCommand(cluster), newDoctorCommand(cluster), newCordonCommand(cluster), newUncordonCommand(cluster), newDrainCommand(cluster))
	root.AddCommand(newSimulateCommand(), newDefragCommand(cluster))
	return root
}

func connect(cluster *genericclioptions.ConfigFlags) (kubernetes.Interface, error) {
	return connectWith(cluster, kubernetes.NewForConfig)
}

// connectWith makes a client without a rate limit of its own.
func connectWith[T any](cluster *genericclioptions.ConfigFlags, newClient func(*rest.Config) (T, error)) (none T, _ error) {
	config, err := cluster.ToRESTConfig()
	if err != nil {
		return none, err
	}
	config.QPS = -1
	return newClient(config)
}

// currentNamespace returns that of -n, or else that of the kubeconfig's context.
func currentNamespace(cluster *genericclioptions.ConfigFlags) (string, error) {
	namespace, _, err := cluster.ToRawKubeConfigLoader().Namespace()
	return namespace, err
}

// exactArgs is [cobra.ExactArgs] with an error that says what they are.
func exactArgs(count int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) != count {
			return fmt.Errorf("got %s; usage: %s", screen.Count(len(args), "argument"), command.UseLine())
		}
		return nil
	}
}
