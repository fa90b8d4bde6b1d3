// devcluster runs a development cluster in the foreground.
package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/migslice/migslice/test/devcluster"
)

func main() {
	devcluster.Main(func(ctx context.Context, checkout string) error {
		root := &cobra.Command{Use: "devcluster", SilenceErrors: true, SilenceUsage: true}
		root.CompletionOptions.DisableDefaultCmd = true
		root.AddCommand(upCommand(devcluster.Options{Checkout: checkout, Progress: devcluster.Announce}))
		return root.ExecuteContext(ctx)
	})
}

func upCommand(options devcluster.Options) *cobra.Command {
	var nodes int
	var gpus string
	up := &cobra.Command{
		Use:   "up --dir DIR",
		Short: "Run Kubernetes and migslice on emulated GPUs until interrupted",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if options.Nodes, err = devcluster.EqualNodes(nodes, gpus); err != nil {
				return err
			}
			cluster, err := devcluster.Start(command.Context(), options)
			if err != nil {
				return err
			}
			defer cluster.Stop()
			devcluster.Announce("Ready, until you interrupt: export KUBECONFIG=" + cluster.Kubeconfig())
			<-cluster.Context().Done()
			return context.Cause(cluster.Context())
		},
	}
	up.Flags().StringVar(&options.Dir, "dir", "", "directory for the kubeconfig, the logs and the cluster's state")
	up.Flags().IntVar(&nodes, "nodes", 1, "number of nodes")
	up.Flags().StringVar(&gpus, "gpus", "A100-40GB:2", "GPUs of each node, such as A100-40GB:2,A30-24GB:1")
	up.Flags().StringVar(&options.Models, "models", "", "file with GPU models of your own, for --gpus")
	up.Flags().BoolVar(&options.Kueue, "kueue", false, "run Kueue too")
	up.Flags().StringArrayVar(&options.Values, "set", nil, "set a chart value, as in Helm")
	cobra.CheckErr(up.MarkFlagRequired("dir"))
	return up
}
