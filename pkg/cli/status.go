package cli

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/migslice/migslice/pkg/status"
)

func newStatusCommand(cluster *genericclioptions.ConfigFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "status",
		Short: "List the slices that exist and the pods that wait",
		Long:  "List the slices that exist on GPUs now and the pods that wait for one, in all namespaces unless -n names one.",
		Args:  cobra.NoArgs,
	}
	output := command.Flags().StringP("output", "o", "", "json, or empty for a table")
	allNamespaces := command.Flags().BoolP("all-namespaces", "A", false, "list all namespaces, even with -n")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *output != "" && *output != "json" {
			return fmt.Errorf("unknown output format %q; use -o json, or leave it out for a table", *output)
		}
		client, err := connect(cluster)
		if err != nil {
			return err
		}
		namespace := *cluster.Namespace
		if *allNamespaces {
			namespace = ""
		}
		report, err := status.Read(command.Context(), client, namespace)
		if err != nil {
			return err
		}
		if *output == "" {
			return report.WriteTable(command.OutOrStdout())
		}
		encoder := json.NewEncoder(command.OutOrStdout())
		encoder.SetIndent("", "  ")
		return encoder.Encode(report)
	}
	return command
}
