package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/gpumodel"
	"github.com/migslice/migslice/pkg/screen"
	"github.com/migslice/migslice/pkg/simulate"
)

// simulation is the flags of the command.
type simulation struct {
	trace, gpus, models, policy, decimalMark string

	defrag   bool
	maxMoves float64

	resample bool
	sampling simulate.Sampling
}

func newSimulateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "simulate --trace FILE --gpus MODEL:COUNT",
		Short: "Replay a trace of requests on simulated GPUs",
		Long: `Replay a trace through the allocator's placement code, beside the best static
partition and GPUs without geometry. It needs no cluster.

The trace is CSV with the columns arrival_s, duration_s and profile. It is
replayed twice: once a request that does not fit is lost, and once it waits.`,
		Example: `  kubectl migslice simulate --trace jobs.csv --gpus A100-40GB:2
  kubectl migslice simulate --trace jobs.csv --gpus A30-24GB:64 --load 0.85`,
		Args: exactArgs(0),
	}
	var s simulation
	flags := command.Flags()
	flags.StringVar(&s.trace, "trace", "", "CSV file, or - for standard input")
	flags.StringVar(&s.gpus, "gpus", "", "the GPUs, such as A100-40GB:64,A30-24GB:8")
	flags.StringVar(&s.models, "models", "", "file with GPU models of your own")
	flags.StringVar(&s.policy, "policy", string(simulate.Packed), "packed, lowest, static or no-geometry: the one at the top of -o json")
	flags.StringVar(&s.decimalMark, "decimal-mark", "", ". or , where the trace leaves that open")
	flags.BoolVar(&s.defrag, "defrag", false, "also replay the policy with every request movable")
	flags.Float64Var(&s.maxMoves, "max-moves", 5, "with --defrag: the most moves per 100 requests")
	flags.Float64Var(&s.sampling.Load, "load", 0, "draw a steady stream from the trace, at this share of what the GPUs can carry")
	flags.Uint64Var(&s.sampling.Seed, "seed", 1, "with --load: the seed of the draw")
	flags.IntVar(&s.sampling.Requests, "requests", 0, "with --load: how many to draw; 0 means enough for the GPUs")
	flags.DurationVar(&s.sampling.MaxDuration, "max-duration", 24*time.Hour, "with --load: longer durations are cut to this")
	output := addOutputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if s.trace == "" || s.gpus == "" {
			return errors.New("--trace and --gpus are needed, as in --trace requests.csv --gpus A100-40GB:64")
		}
		for _, pair := range [][2]string{{"seed", "load"}, {"requests", "load"}, {"max-duration", "load"}, {"max-moves", "defrag"}} {
			if flags.Changed(pair[0]) && !flags.Changed(pair[1]) {
				fmt.Fprintf(command.ErrOrStderr(), "Warning: --%s does nothing without --%s\n", pair[0], pair[1])
			}
		}
		s.resample = flags.Changed("load")
		report, err := s.run(command.InOrStdin())
		if err != nil {
			return err
		}
		return output.print(command.OutOrStdout(), report, func(page *screen.Page) { drawSimulation(page, report) })
	}
	return command
}

func (s simulation) run(stdin io.Reader) (simulate.Report, error) {
	setup := simulate.Setup{Policy: simulate.Policy(s.policy)}
	if s.defrag {
		setup.MaxMoves = s.maxMoves
	}
	own, err := gpumodel.Read(s.models)
	if err != nil {
		return simulate.Report{}, err
	}
	fleet, err := simulate.ParseFleet(s.gpus, own...)
	if err != nil {
		return simulate.Report{}, fmt.Errorf("--gpus: %w", err)
	}
	var workload simulate.Workload
	if workload.Requests, err = s.readTrace(stdin, fleet.Profiles()); err != nil {
		return simulate.Report{}, fmt.Errorf("read the trace %q: %w", s.trace, err)
	}
	if s.resample {
		if workload, err = simulate.Resample(workload.Requests, fleet, s.sampling); err != nil {
			return simulate.Report{}, err
		}
	}
	return simulate.Compare(workload, fleet, setup)
}

func (s simulation) readTrace(source io.Reader, offered []geometry.Profile) ([]simulate.Request, error) {
	if s.trace != "-" {
		file, err := os.Open(s.trace)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	}
	return simulate.ReadTrace(source, offered, simulate.DecimalMark(s.decimalMark))
}

func drawSimulation(page *screen.Page, report simulate.Report) {
	page.Line(screen.Span{Text: screen.Count(report.Requests, "request") + " on " + screen.Count(report.GPUs, "GPU"), Style: screen.Bold})
	page.Gap()
	var rows [][]string
	for _, r := range report.Comparison {
		name, moves := string(r.Policy), "-"
		if r.Defrag {
			name, moves = name+" + defrag", fmt.Sprintf("%.1f", r.MovesPer100Requests)
		}
		rows = append(rows, []string{
			name, fmt.Sprintf("%.2f%%", r.RejectedSlicesPercent), fmt.Sprintf("%.1f%%", r.UtilizationPercent),
			fmt.Sprintf("%.1fs", r.MeanWaitSeconds), fmt.Sprintf("%.0fs", r.P95WaitSeconds), moves,
		})
	}
	page.Table([]string{"POLICY", "REJECTED", "IN USE", "MEAN WAIT", "P95 WAIT", "MOVES/100"}, rows)
	page.Gap()
	page.Paragraph(screen.Span{}, "REJECTED and IN USE are shares of memory slices, if misfits are lost.\nThe waits are if they queue.")
	for _, r := range report.Comparison {
		var parts []string
		for _, profile := range slices.SortedFunc(maps.Keys(r.Partition), geometry.Profile.Compare) {
			parts = append(parts, fmt.Sprintf("%d x %s", r.Partition[profile], profile))
		}
		if len(parts) > 0 {
			page.List(screen.Span{Text: "static: "}, parts)
		}
		if r.NeverServed > 0 {
			page.Paragraph(screen.Span{Text: string(r.Policy) + ": "}, "its waits leave out "+screen.Count(r.NeverServed, "request")+" that it has no slice for")
		}
	}
}
