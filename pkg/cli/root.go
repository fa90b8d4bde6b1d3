// Package cli is the `kubectl migslice` command.
package cli

import (
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/kubernetes"

	"github.com/migslice/migslice/pkg/version"
)

// NewCommand returns the root command.
func NewCommand() *cobra.Command {
	root := &cobra.Command{
		Use:          "kubectl-migslice",
		Short:        "Inspect the MIG slices that migslice cuts for pods",
		Annotations:  map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl migslice"},
		Version:      version.String(),
		SilenceUsage: true,
	}
	cluster := genericclioptions.NewConfigFlags(true)
	cluster.AddFlags(root.PersistentFlags())
	root.AddCommand(newStatusCommand(cluster), newKueueConfigCommand(cluster), newUninstallCommand(cluster))
	return root
}

func connect(cluster *genericclioptions.ConfigFlags) (kubernetes.Interface, error) {
	config, err := cluster.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	return kubernetes.NewForConfig(config)
}
