package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"

	"github.com/migslice/migslice/pkg/allocator"
	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/screen"
)

func newDefragCommand(cluster *genericclioptions.ConfigFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "defrag",
		Short: "Print the moves that would let waiting pods run",
		Long: `Print the moves that would let waiting pods run, and change nothing.

The allocator makes them by itself, unless its limit on moves or a disruption
budget holds them back. The command reads all namespaces. With -n it prints the
plans for the waiting pods of one.`,
		Args: exactArgs(0),
	}
	var options allocator.PlanOptions
	flags := command.Flags()
	flags.TextVar(&options.Placement, "placement", firstfit.Packed, "the chart's value of that `name`")
	flags.StringVar(&options.Namespace, "release-namespace", "migslice-system", "namespace that migslice is installed in")
	flags.BoolVar(&options.AssumeMovable, "assume-movable", false, "plan as if every pod had the annotation "+api.MovableAnnotation)
	allNamespaces := flags.BoolP("all-namespaces", "A", false, "print all plans, even with -n")
	output := addOutputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		plans, err := connectWith(cluster, func(config *rest.Config) ([]allocator.Defragmentation, error) {
			return allocator.PlanMoves(command.Context(), config, options)
		})
		if err != nil {
			return err
		}
		if only := *cluster.Namespace; only != "" && !*allNamespaces {
			plans = slices.DeleteFunc(plans, func(plan allocator.Defragmentation) bool { return plan.Namespace != only })
		}
		return output.print(command.OutOrStdout(), map[string]any{"plans": plans}, func(page *screen.Page) { drawPlans(page, plans, options.AssumeMovable) })
	}
	return command
}

func drawPlans(page *screen.Page, plans []allocator.Defragmentation, assumed bool) {
	if len(plans) == 0 {
		page.Line(screen.Span{Text: "No move would let a waiting pod run."})
	}
	if len(plans) == 0 && !assumed {
		page.Paragraph(screen.Span{}, "Only pods with a controller and the annotation "+api.MovableAnnotation+`: "true" are moved. --assume-movable plans as if all had it.`)
	}
	for _, plan := range plans {
		page.Gap()
		page.Paragraph(screen.Span{}, fmt.Sprintf("%s/%s would run on %s after %s:", plan.Namespace, plan.Pod, spellPlace(plan.Room), screen.Count(len(plan.Moves), "move")))
		for _, move := range plan.Moves {
			page.Line(screen.Span{Text: "  " + move.Namespace + "/" + move.Pod, Style: screen.Bold})
			page.Paragraph(screen.Span{Text: "    from "}, spellPlace(move.From))
			page.Paragraph(screen.Span{Text: "    to   "}, spellPlace(move.To))
		}
		if plan.BlockedByBudget {
			page.Line(screen.Span{Text: "  A PodDisruptionBudget does not allow this now.", Style: screen.Yellow})
		}
	}
}

func spellPlace(place allocator.Place) string {
	var parts []string
	for _, slice := range place.Slices {
		parts = append(parts, fmt.Sprintf("GPU %d %s@%d", slice.GPU, slice.Profile, slice.Start))
	}
	return place.Node + " " + strings.Join(parts, ", ")
}
