package cli

import (
	"io"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/migslice/migslice/pkg/screen"
	"github.com/migslice/migslice/pkg/status"
)

const clearTerminal = "\x1b[H\x1b[2J"

func newStatusCommand(cluster *genericclioptions.ConfigFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "status [NODE...]",
		Short: "Draw the GPUs with their slices, what fits and who waits",
		Long: `Draw each GPU as a bar of its slots, count the slices of each profile that fit
now, and list the pods that wait. Pods of all namespaces are named unless -n
names one, or you may see only your own. Many GPUs or waiters are summed up;
name a node, or pass --full.`,
		Example: `  kubectl migslice status
  kubectl migslice status node-0 --watch
  kubectl migslice status -n team-a -o json`,
		ValidArgsFunction: completeNodes(cluster),
	}
	output := addOutputFlag(command)
	allNamespaces := command.Flags().BoolP("all-namespaces", "A", false, "name the pods of all namespaces, even with -n")
	watch := command.Flags().BoolP("watch", "w", false, "draw again whenever something changes")
	full := command.Flags().Bool("full", false, "draw every GPU, slice and waiter, however many there are")
	command.RunE = func(command *cobra.Command, nodes []string) error {
		client, err := connect(cluster)
		if err != nil {
			return err
		}
		query := status.Query{Namespace: *cluster.Namespace, Nodes: nodes}
		if *allNamespaces {
			query.Namespace = ""
		} else if query.Home, err = currentNamespace(cluster); err != nil {
			return err
		}
		out, view := command.OutOrStdout(), status.View{Full: *full}
		show := func(overview status.Overview) error {
			return output.print(out, overview, func(page *screen.Page) { overview.Draw(page, view) })
		}
		if !*watch {
			overview, err := query.Read(command.Context(), client)
			if err != nil {
				return err
			}
			return show(overview)
		}
		return query.Watch(command.Context(), client, func(overview status.Overview) error {
			var opening string
			opening, view.Height = nextFrame(out, *output)
			if _, err := io.WriteString(out, opening); err != nil {
				return err
			}
			return show(overview)
		})
	}
	return command
}

// nextFrame returns what goes before each frame of a watch, and the lines that the
// frame may have. On a terminal, text replaces the frame before it.
func nextFrame(out io.Writer, format outputFormat) (opening string, height int) {
	switch _, rows := screen.Size(out); {
	case format == outputJSON:
		return "", 0
	case format == outputText && rows > 1 && os.Getenv("TERM") != "dumb":
		// The cursor takes the last row.
		return clearTerminal, rows - 1
	default:
		return "---\n", 0
	}
}
