// Package placement measures the placement policies in the simulator. Its figures
// depend on the seeds alone, and not on the machine.
package placement

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/migslice/migslice/pkg/gpumodel"
	"github.com/migslice/migslice/pkg/simulate"
)

const (
	a100 = "A100-40GB"
	// tolerance is how much worse than lowest packed may be on any mix.
	tolerance = 1.02
	maxMoves  = 5
)

var (
	lowest     = simulate.Setup{Policy: simulate.Lowest}
	packed     = simulate.Setup{Policy: simulate.Packed}
	moving     = simulate.Setup{Policy: simulate.Packed, MaxMoves: maxMoves}
	static     = simulate.Setup{Policy: simulate.Static}
	noGeometry = simulate.Setup{Policy: simulate.NoGeometry}
)

// fleetOf is for the built-in models.
func fleetOf(id string, count int) simulate.Fleet {
	model := gpumodel.BuiltIn()[slices.IndexFunc(gpumodel.BuiltIn(), func(m gpumodel.Model) bool { return m.ID == id })]
	return simulate.Fleet{{Model: model, GPU: model.Geometry(0), Count: count}}
}

// table is some mixes on one fleet at one load.
type table struct {
	title string
	fleet simulate.Fleet
	load  float64
	mixes []Mix
	// setups start with lowest and packed.
	setups []simulate.Setup
	// goal is how many times fewer slices than lowest the judged setup must reject.
	judged simulate.Setup
	goal   float64
}

func tables(traces []Mix) []table {
	still, all := []simulate.Setup{lowest, packed, static, noGeometry}, []simulate.Setup{lowest, packed, moving, static, noGeometry}
	list := []table{
		{"Trace mixes", fleetOf(a100, 512), 0.95, traces, still, packed, 2},
		{"Synthetic mixes", fleetOf(a100, 512), 0.95, syntheticMixes(), still, packed, 4},
		{"Trace mixes", fleetOf(a100, 64), 0.85, traces, all, moving, 2},
		{"Synthetic mixes", fleetOf(a100, 64), 0.85, syntheticMixes(), all, moving, 3},
		{title: "Trace mixes", fleet: fleetOf(a100, 8), load: 0.7, mixes: traces, setups: all},
		{title: "Synthetic mixes", fleet: fleetOf(a100, 8), load: 0.7, mixes: syntheticMixes(), setups: all},
	}
	for _, model := range []string{"H100-80GB-SXM", "A30-24GB", "RTX-PRO-6000-Blackwell-96GB"} {
		list = append(list, table{title: "Other mixes", fleet: fleetOf(model, 64), load: 0.85, mixes: modelMixes(model), setups: all[:2]})
	}
	return list
}

// Run prints the tables in Markdown, and returns an error if a target is missed.
func Run(out io.Writer, traces []Mix, seeds int) error {
	var misses []string
	for _, t := range tables(traces) {
		missed, err := t.print(out, seeds)
		if err != nil {
			return err
		}
		misses = append(misses, missed...)
	}
	if len(misses) > 0 {
		return fmt.Errorf("targets were missed:\n%s", strings.Join(misses, "\n"))
	}
	fmt.Fprintln(out, "Every target is met.")
	return nil
}

func (t table) print(out io.Writer, seeds int) (misses []string, err error) {
	name := fmt.Sprintf("%s, %d x %s, load %g", t.title, t.fleet.GPUs(), t.fleet[0].Model.ID, t.load)
	fmt.Fprintf(out, "## %s\n\nCells: %% of slices rejected / mean wait in seconds / %% in use, over %d seeds.\n\n| Mix |", name, seeds)
	for _, setup := range t.setups {
		fmt.Fprintf(out, " %s |", nameOf(setup))
	}
	fmt.Fprintf(out, "\n|---|%s\n", strings.Repeat("---|", len(t.setups)))

	var rows [][]simulate.Result
	for _, mix := range t.mixes {
		row, err := t.measure(mix, seeds)
		if err != nil {
			return nil, fmt.Errorf("%s, %s: %w", name, mix.Name, err)
		}
		printRow(out, mix.Name, row)
		if rejected, waited := row[1].RejectedSlicesPercent/row[0].RejectedSlicesPercent, row[1].MeanWaitSeconds/row[0].MeanWaitSeconds; rejected > tolerance || waited > tolerance {
			misses = append(misses, fmt.Sprintf("%s, %s: packed has %.3f times the rejections of lowest, and %.3f times its wait", name, mix.Name, rejected, waited))
		}
		rows = append(rows, row)
	}
	means := mean(rows)
	printRow(out, "Mean", means)
	fmt.Fprint(out, "| Times fewer rejected |")
	for _, result := range means {
		fmt.Fprintf(out, " %.2f |", means[0].RejectedSlicesPercent/result.RejectedSlicesPercent)
	}
	fmt.Fprint(out, "\n\n")
	if t.goal > 0 {
		ratio, word := means[0].RejectedSlicesPercent/means[slices.Index(t.setups, t.judged)].RejectedSlicesPercent, "met"
		if ratio < t.goal {
			word, misses = "MISSED", append(misses, fmt.Sprintf("%s: %s rejects %.2f times fewer slices than lowest, not %g", name, nameOf(t.judged), ratio, t.goal))
		}
		fmt.Fprintf(out, "The target of %g times fewer for %s is %s.\n\n", t.goal, nameOf(t.judged), word)
	}
	return misses, nil
}

// measure returns the mean of each setup. All setups get the same requests.
func (t table) measure(mix Mix, seeds int) ([]simulate.Result, error) {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	rows := make([][]simulate.Result, seeds)
	for i := range rows {
		rows[i] = make([]simulate.Result, len(t.setups))
		group.Go(func() error {
			w, err := simulate.Resample(mix.Requests, t.fleet, simulate.Sampling{Load: t.load, Seed: uint64(i + 1), MaxDuration: 24 * time.Hour})
			for j := 0; err == nil && j < len(t.setups); j++ {
				rows[i][j], err = simulate.Run(w, t.fleet, t.setups[j])
			}
			return err
		})
	}
	err := group.Wait()
	return mean(rows), err
}

// mean returns that of each column.
func mean(rows [][]simulate.Result) []simulate.Result {
	means, n := make([]simulate.Result, len(rows[0])), float64(len(rows))
	for _, row := range rows {
		for i, result := range row {
			m := &means[i]
			m.RejectedSlicesPercent += result.RejectedSlicesPercent / n
			m.MeanWaitSeconds += result.MeanWaitSeconds / n
			m.UtilizationPercent += result.UtilizationPercent / n
			m.MovesPer100Requests += result.MovesPer100Requests / n
		}
	}
	return means
}

func nameOf(setup simulate.Setup) string {
	if setup.MaxMoves > 0 {
		return string(setup.Policy) + " + moves"
	}
	return string(setup.Policy)
}

func printRow(out io.Writer, name string, row []simulate.Result) {
	fmt.Fprintf(out, "| %s |", name)
	for _, r := range row {
		fmt.Fprintf(out, " %.2f / %.1f / %.1f", r.RejectedSlicesPercent, r.MeanWaitSeconds, r.UtilizationPercent)
		if r.MovesPer100Requests > 0 {
			fmt.Fprintf(out, " (%.1f moves per 100)", r.MovesPer100Requests)
		}
		fmt.Fprint(out, " |")
	}
	fmt.Fprintln(out)
}
