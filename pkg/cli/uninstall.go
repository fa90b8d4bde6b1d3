package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/migslice/migslice/pkg/doctor"
	"github.com/migslice/migslice/pkg/uninstall"
)

func newUninstallCommand(cluster *genericclioptions.ConfigFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "uninstall",
		Short: "Stop migslice and remove what it made, before the chart goes",
		Long: `Stop migslice and remove what it made. Run this before "helm uninstall", or
before deleting rendered manifests: without the plugin, a pod with a slice
cannot end. The command can be repeated.

-n names migslice's namespace, migslice-system by default.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	deletePods := command.Flags().Bool("delete-pods", false, "delete the pods that have or wait for slices; without this, any such pod is an error")
	timeout := command.Flags().Duration("timeout", 10*time.Minute, "how long to wait in all")
	command.RunE = func(command *cobra.Command, _ []string) error {
		client, err := connect(cluster)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(command.Context(), *timeout)
		defer cancel()
		return uninstall.Uninstaller{
			Client:     client,
			Namespace:  cmp.Or(*cluster.Namespace, doctor.DefaultNamespace),
			DeletePods: *deletePods,
			Out:        command.OutOrStdout(),
		}.Run(ctx)
	}
	return command
}
