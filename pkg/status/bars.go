package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/migslice/migslice/pkg/screen"
)

const (
	// pipeWidth is what bars are drawn for where there is no terminal.
	pipeWidth = 80
	// maxSlotWidth keeps a bar together on a wide terminal.
	maxSlotWidth = 20
	indexWidth   = len("  0 ")
)

// look is how a use is drawn. The symbols differ so that no colour is needed.
type look struct {
	symbol, word string
	style        screen.Style
}

var looks = map[Use]look{
	InUse:      {"=", "in use", screen.Green},
	Starting:   {"+", "starting", screen.Cyan},
	Free:       {".", "free", screen.Faint},
	Unusable:   {"_", "unusable", screen.Faint},
	Foreign:    {"#", "foreign", screen.Magenta},
	Stuck:      {"!", "stuck", screen.Red},
	Failing:    {"?", "failing", screen.Red},
	Unhealthy:  {"x", "unhealthy", screen.Red},
	NotOffered: {"/", "not offered", screen.Yellow},
}

// lookOf takes a use that a newer plugin reports for someone else's slice.
func lookOf(use Use) look {
	return cmp.Or(looks[use], looks[Foreign])
}

// byNode splits GPUs that are sorted by node.
func byNode(gpus []GPU) (nodes [][]GPU) {
	for len(gpus) > 0 {
		end := slices.IndexFunc(gpus, func(gpu GPU) bool { return gpu.Node != gpus[0].Node })
		if end < 0 {
			end = len(gpus)
		}
		nodes, gpus = append(nodes, gpus[:end]), gpus[end:]
	}
	return nodes
}

// drawBars gives each GPU a line, with the pods' names on their slots.
func drawBars(page *screen.Page, gpus []GPU) {
	mostSlots := max(1, slices.MaxFunc(gpus, func(a, b GPU) int { return cmp.Compare(a.Slots, b.Slots) }).Slots)
	slotWidth := min(max((cmp.Or(page.Width, pipeWidth)-indexWidth-1)/mostSlots, 2), maxSlotWidth)
	for _, node := range byNode(gpus) {
		for i, gpu := range node {
			if i == 0 || gpu.Product != "" && gpu.Product != node[i-1].Product {
				page.Line(screen.Span{Text: gpu.Node, Style: screen.Bold}, screen.Span{Text: "  " + gpu.Product})
			}
			line := []screen.Span{{Text: fmt.Sprintf("%*d [", indexWidth-1, gpu.Index)}}
			for i, segment := range gpu.Segments {
				if i > 0 {
					line = append(line, screen.Span{Text: "|"})
				}
				line = append(line, cell(segment, segment.Size*slotWidth-1))
			}
			if len(gpu.Segments) == 0 {
				line = append(line, cell(Segment{Use: gpu.emptyUse(false, false)}, mostSlots*slotWidth-1))
			}
			page.Line(append(line, screen.Span{Text: "]"})...)
		}
	}
}

// cell labels a segment with as much as there is room for.
func cell(segment Segment, width int) screen.Span {
	look := lookOf(segment.Use)
	text := []rune(segment.Pod)
	if segment.Profile != "" && segment.Use != InUse && segment.Use != Starting {
		text = []rune(look.symbol + look.word)
	}
	if both := []rune(strings.TrimSpace(string(text) + " " + string(segment.Profile))); len(both) <= width {
		text = both
	}
	if len(text) > width {
		// The pods of one owner differ at the end.
		head := (width - 1) / 2
		text = slices.Concat(text[:head], []rune("~"), text[len(text)-(width-1-head):])
	}
	if len(text) > 0 && len(text) < width {
		text = append(text, ' ')
	}
	return screen.Span{Text: string(text) + strings.Repeat(look.symbol, width-len(text)), Style: look.style}
}

// drawStrips gives each node a line, with a character for each slot. A run of nodes
// that look the same is drawn once.
func drawStrips(page *screen.Page, gpus []GPU) {
	nameWidth := len(slices.MaxFunc(gpus, func(a, b GPU) int { return cmp.Compare(len(a.Node), len(b.Node)) }).Node)
	for nodes := byNode(gpus); len(nodes) > 0; {
		line, used := []screen.Span{{Text: fmt.Sprintf("%-*s", nameWidth, nodes[0][0].Node)}}, nameWidth
		for i, gpu := range nodes[0] {
			width := 1 + max(gpu.Slots, 1)
			if page.Width > 0 && used+width > page.Width && i > 0 {
				page.Line(line...)
				line, used = []screen.Span{{Text: strings.Repeat(" ", nameWidth)}}, nameWidth
			}
			line, used = append(append(line, screen.Span{Text: " "}), strip(gpu)...), used+width
		}
		page.Line(line...)

		same := 1
		for same < len(nodes) && slices.EqualFunc(nodes[0], nodes[same], func(a, b GPU) bool { return slices.Equal(strip(a), strip(b)) }) {
			same++
		}
		if same > 2 {
			page.Line(screen.Span{Text: fmt.Sprintf("  and %d more like it, up to %s", same-1, nodes[same-1][0].Node), Style: screen.Faint})
		} else {
			same = 1
		}
		nodes = nodes[same:]
	}
}

func strip(gpu GPU) (spans []screen.Span) {
	segments := gpu.Segments
	if len(segments) == 0 {
		segments = []Segment{{Size: 1, Use: gpu.emptyUse(false, false)}}
	}
	for i, segment := range segments {
		look := lookOf(segment.Use)
		if i == 0 || segment.Use != segments[i-1].Use {
			spans = append(spans, screen.Span{Style: look.style})
		}
		spans[len(spans)-1].Text += strings.Repeat(look.symbol, segment.Size)
	}
	return spans
}
