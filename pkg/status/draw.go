package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/screen"
)

const (
	// maxBars is the most GPUs that get a line each, unless the view is full.
	maxBars = 16
	// maxRows is the most waiters or troubles that are listed, unless the view is full.
	maxRows = 10
)

// View says how much of an overview to draw.
type View struct {
	// Full draws every GPU, slice and waiter, however many there are.
	Full bool
	// Height, unless it is 0, is the most lines to draw. Detail gives way first.
	Height int
}

// detail is how the GPUs are drawn.
type detail int

const (
	barsAndSlices detail = iota
	bars
	strips
	totalsOnly
)

// Draw fills an empty page. The totals come last, where a terminal keeps them in sight.
func (o Overview) Draw(page *screen.Page, view View) {
	level := barsAndSlices
	if len(o.GPUs) > maxBars && !view.Full {
		level = strips
	}
	for ; level <= totalsOnly; level++ {
		page.Truncate(0)
		o.drawGPUs(page, level, view)
		o.drawWaiters(page, view)
		if view.Height == 0 || page.Height() <= view.Height {
			return
		}
	}
	page.Truncate(view.Height)
}

func (o Overview) drawGPUs(page *screen.Page, level detail, view View) {
	if len(o.GPUs) == 0 {
		absence := "No node offers a GPU; `kubectl migslice doctor` says why."
		if o.GPUs == nil {
			absence = "The GPUs are left out, as you may not see the whole cluster."
		}
		page.Paragraph(screen.Span{}, absence)
		o.drawNotes(page, view)
		o.drawSlices(page)
		return
	}
	switch level {
	case barsAndSlices:
		drawBars(page, o.GPUs)
		o.drawSlices(page)
	case bars:
		drawBars(page, o.GPUs)
	case strips:
		drawStrips(page, o.GPUs)
	}

	page.Gap()
	page.Paragraph(label("GPUs"), fmt.Sprintf("%d on %s", len(o.GPUs), screen.Count(len(byNode(o.GPUs)), "node")))
	page.List(label("Slots"), o.slotTotals())
	page.List(label("Fits now"), o.Fits.counts())
	o.drawNotes(page, view)
}

func label(text string) screen.Span {
	return screen.Span{Text: fmt.Sprintf("%-10s", text), Style: screen.Bold}
}

func (o Overview) drawNotes(page *screen.Page, view View) {
	troubles := o.Troubles()
	for _, problem := range slices.Sorted(maps.Keys(o.NodesWithoutGPUs)) {
		troubles = append(troubles, screen.Clean("no GPU on "+screen.Some(o.NodesWithoutGPUs[problem])+": "+problem))
	}
	if len(troubles) > maxRows && !view.Full {
		troubles = append(troubles[:maxRows:maxRows], fmt.Sprintf("and %d more; --full lists them", len(troubles)-maxRows))
	}
	if len(troubles) > 0 {
		page.Paragraph(label("Notes"), strings.Join(troubles, "\n"))
	}
}

func (o Overview) drawSlices(page *screen.Page) {
	var rows [][]string
	for _, slice := range o.Slices {
		rows = append(rows, []string{slice.Node, strconv.Itoa(slice.GPU), string(slice.Profile), slotRange(slice.Slice), slice.Namespace,
			strings.Join(append([]string{slice.Pod}, slice.SharedWith...), ",")})
	}
	page.Gap()
	switch {
	case len(rows) > 0:
		page.Table([]string{"NODE", "GPU", "PROFILE", "SLOTS", "NAMESPACE", "POD"}, rows)
	case o.Namespace != "":
		page.Paragraph(screen.Span{}, "No slices exist in namespace "+o.Namespace+".")
	default:
		page.Paragraph(screen.Span{}, "No slices exist.")
	}
}

// slotTotals is the bars' legend as well.
func (o Overview) slotTotals() (totals []string) {
	slots := map[look]int{}
	for _, gpu := range o.GPUs {
		for _, segment := range gpu.Segments {
			slots[lookOf(segment.Use)] += segment.Size
		}
	}
	for _, use := range uses {
		if look := looks[use]; slots[look] > 0 || use == Free {
			totals = append(totals, fmt.Sprintf("%d %s (%s)", slots[look], look.word, look.symbol))
		}
	}
	return totals
}

// Profiles returns them from the smallest up.
func (f Fits) Profiles() []geometry.Profile {
	return slices.SortedFunc(maps.Keys(f), geometry.Profile.Compare)
}

func (f Fits) counts() (items []string) {
	for _, profile := range f.Profiles() {
		items = append(items, fmt.Sprintf("%d x %s", f[profile], profile))
	}
	return items
}

// Troubles says what is out of service or withheld, a line for each.
func (o Overview) Troubles() (lines []string) {
	add := func(parts ...string) {
		lines = append(lines, screen.Clean(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")))
	}
	for _, node := range byNode(o.GPUs) {
		if node[0].NodeProblem != "" {
			add(node[0].Node, node[0].NodeProblem)
		}
		for _, gpu := range node {
			name := fmt.Sprintf("%s GPU %d", gpu.Node, gpu.Index)
			if gpu.State != api.GPUReady {
				add(name, string(gpu.State), gpu.Message)
			} else if gpu.InService() && len(gpu.offered.Shapes) == 0 && len(gpu.Withheld) == 0 {
				add(name, "in no ResourceSlice; is its plugin running?")
			}
			for _, withheld := range gpu.Withheld {
				add(name, fmt.Sprintf("%s %s at %s", withheld.Reason, withheld.Profile, slotRange(withheld.Slice)), withheld.Message)
			}
		}
	}
	return lines
}

func slotRange(slice geometry.Slice) string {
	if slice.Size > 1 {
		return fmt.Sprintf("%d-%d", slice.Start, slice.Start+slice.Size-1)
	}
	return strconv.Itoa(slice.Start)
}

func (o Overview) drawWaiters(page *screen.Page, view View) {
	if len(o.Waiting) == 0 {
		return
	}
	page.Gap()
	var rows [][]string
	if len(o.Waiting) <= maxRows || view.Full {
		for _, waiter := range o.Waiting {
			rows = append(rows, []string{waiter.Namespace, waiter.Pod, waiter.Reason, waiter.Message})
		}
		page.Table([]string{"NAMESPACE", "WAITING", "REASON", "MESSAGE"}, rows)
		return
	}
	byReason := map[string][]Waiter{}
	for _, waiter := range o.Waiting {
		byReason[waiter.Reason] = append(byReason[waiter.Reason], waiter)
	}
	for _, group := range slices.SortedFunc(maps.Values(byReason), func(a, b []Waiter) int {
		return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a[0].Reason, b[0].Reason))
	}) {
		first := group[0]
		rows = append(rows, []string{strconv.Itoa(len(group)), first.Reason, fmt.Sprintf("%s/%s: %s", first.Namespace, first.Pod, first.Message)})
	}
	page.Table([]string{"WAITING", "REASON", "FOR EXAMPLE"}, rows)
}
