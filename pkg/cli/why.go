package cli

import (
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	kueueclient "sigs.k8s.io/kueue/client-go/clientset/versioned/typed/kueue/v1beta2"

	"github.com/migslice/migslice/pkg/why"
)

func newWhyCommand(cluster *genericclioptions.ConfigFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "why (POD | job/JOB)",
		Short: "Say why a pod or a Job waits, and what would unblock it",
		Long: `Say why a pod or a Job waits, in Kueue's words if Kueue holds it, and what would
unblock it. The right to view its namespace is enough.`,
		Example: `  kubectl migslice why trainer-0
  kubectl migslice why job/train -n team-a`,
		Args:              exactArgs(1),
		ValidArgsFunction: completeSubject(cluster),
	}
	output := addOutputFlag(command)
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		var reader why.Reader
		if reader.Client, err = connect(cluster); err != nil {
			return err
		}
		if reader.Kueue, err = connectWith(cluster, kueueclient.NewForConfig); err != nil {
			return err
		}
		if reader.Namespace, err = currentNamespace(cluster); err != nil {
			return err
		}
		facts, err := reader.Read(command.Context(), args[0])
		if err != nil {
			return err
		}
		answer := why.Explain(facts)
		return output.print(command.OutOrStdout(), answer, answer.Draw)
	}
	return command
}
