package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	kueueclient "sigs.k8s.io/kueue/client-go/clientset/versioned/typed/kueue/v1beta2"

	"github.com/migslice/migslice/pkg/doctor"
	"github.com/migslice/migslice/pkg/screen"
)

func newDoctorCommand(cluster *genericclioptions.ConfigFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check the installation, and say how to fix what is wrong",
		Long: `Check migslice, the GPUs and Kueue, and say how to fix what is wrong. It changes
nothing, and exits with 1 if it finds a problem. What you may not read is
reported as unchecked.

-n names migslice's namespace, which is otherwise looked for.`,
		Args:              exactArgs(0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	output := addOutputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		client, err := connect(cluster)
		if err != nil {
			return err
		}
		queues, err := connectWith(cluster, kueueclient.NewForConfig)
		if err != nil {
			return err
		}
		facts, err := doctor.Gather(command.Context(), client, queues, *cluster.Namespace)
		if err != nil {
			return err
		}
		report := doctor.Diagnose(facts)
		if err := output.print(command.OutOrStdout(), report, report.Draw); err != nil {
			return err
		}
		if problems := report.Count(doctor.Problem); problems > 0 {
			return fmt.Errorf("found %s", screen.Count(problems, "problem"))
		}
		return nil
	}
	return command
}
