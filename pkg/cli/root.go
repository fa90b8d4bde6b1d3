// Package cli is the `kubectl migslice` command.
package cli

import (
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
)

// NewCommand returns the root command.
func NewCommand() *cobra.Command {
	root := &cobra.Command{
		Use:          "kubectl-migslice",
		Short:        "Inspect the MIG slices that migslice cuts for pods",
		Annotations:  map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl migslice"},
		SilenceUsage: true,
	}
	cluster := genericclioptions.NewConfigFlags(true)
	cluster.AddFlags(root.PersistentFlags())
	root.AddCommand(newStatusCommand(cluster))
	return root
}
