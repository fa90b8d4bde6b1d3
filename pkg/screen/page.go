// Package screen lays out text for people. Whatever goes through it stays text: a
// message or an annotation cannot steer the terminal.
package screen

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mitchellh/go-wordwrap"
	"golang.org/x/term"
	"k8s.io/cli-runtime/pkg/printers"
)

const (
	columnGap = 3
	// minWrapWidth is the narrowest that a paragraph is still good to read in.
	minWrapWidth = 30
)

// Style is a terminal's code for a colour or a weight.
type Style string

// The styles. They add to what the text says, which must do without them.
const (
	Plain   Style = ""
	Bold    Style = "1"
	Faint   Style = "2"
	Red     Style = "31"
	Green   Style = "32"
	Yellow  Style = "33"
	Magenta Style = "35"
	Cyan    Style = "36"
)

// Span is a piece of a line.
type Span struct {
	Text  string
	Style Style
}

// Page collects lines. Its zero value suits a pipe: no colour, and no line is broken.
type Page struct {
	// Width is that of the terminal, or 0.
	Width int
	Color bool

	lines []line
}

type line struct {
	text string
	// rows is more than 1 if the terminal has to break the line.
	rows int
}

// For returns an empty page that suits out.
func For(out io.Writer) *Page {
	width, _ := Size(out)
	return &Page{Width: width, Color: printers.AllowsColorOutput(out)}
}

// Size returns the size of a terminal, and zeros for any other writer.
func Size(out io.Writer) (width, height int) {
	if file, ok := out.(*os.File); ok {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil {
			return width, height
		}
	}
	return 0, 0
}

// Line adds a line that is never broken.
func (p *Page) Line(spans ...Span) {
	var text strings.Builder
	codes := 0
	for _, span := range spans {
		if p.Color && span.Style != Plain {
			on, off := "\x1b["+string(span.Style)+"m", "\x1b[0m"
			text.WriteString(on + Clean(span.Text) + off)
			codes += len(on) + len(off)
		} else {
			text.WriteString(Clean(span.Text))
		}
	}
	added := line{text: strings.TrimRight(text.String(), " "), rows: 1}
	if p.Width > 0 {
		added.rows += max(0, utf8.RuneCountInString(added.text)-codes-1) / p.Width
	}
	p.lines = append(p.lines, added)
}

// Gap separates what follows from what is there.
func (p *Page) Gap() {
	if len(p.lines) > 0 && p.lines[len(p.lines)-1].text != "" {
		p.Line()
	}
}

// Paragraph adds text that is wrapped to the right of a label. It keeps the text's
// own line breaks, and starts below a label that leaves too little room.
func (p *Page) Paragraph(label Span, text string) {
	indent := utf8.RuneCountInString(label.Text)
	if room := p.Width - indent; p.Width > 0 && utf8.RuneCountInString(text) > room {
		tooLong := func(word string) bool { return utf8.RuneCountInString(word) > room }
		if room < minWrapWidth || indent > minWrapWidth && slices.ContainsFunc(strings.Fields(text), tooLong) {
			p.Line(label)
			label, indent = Span{Text: strings.Repeat(" ", columnGap)}, columnGap
		}
		text = wordwrap.WrapString(text, uint(max(1, p.Width-indent)))
	}
	for part := range strings.SplitSeq(strings.TrimRight(text, "\n"), "\n") {
		p.Line(label, Span{Text: part})
		label = Span{Text: strings.Repeat(" ", indent)}
	}
}

// List is a paragraph of items, none of which is split over two lines.
func (p *Page) List(label Span, items []string) {
	lines := []string{""}
	for i, item := range items {
		if i < len(items)-1 {
			item += ","
		}
		switch last := &lines[len(lines)-1]; {
		case i == 0:
			*last = item
		case p.Width > 0 && utf8.RuneCountInString(label.Text+*last+" "+item) > p.Width:
			lines = append(lines, item)
		default:
			*last += " " + item
		}
	}
	p.Paragraph(label, strings.Join(lines, "\n"))
}

// Table adds rows in columns, of which the last may be wrapped. No cell is cut short,
// since names are there to be copied: if the columns do not fit, they are not aligned.
func (p *Page) Table(header []string, rows [][]string) {
	rows = append([][]string{header}, rows...)
	last := len(header) - 1
	widths := make([]int, last)
	for _, row := range rows {
		for i, cell := range row[:last] {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	total := columnGap * (last - 1)
	for _, width := range widths {
		total += width
	}
	if p.Width > 0 && total > p.Width {
		clear(widths)
	}
	for _, row := range rows {
		var columns strings.Builder
		for i, cell := range row[:last] {
			fmt.Fprintf(&columns, "%-*s%*s", widths[i], cell, columnGap, "")
		}
		p.Paragraph(Span{Text: columns.String()}, Clean(row[last]))
	}
}

// Height returns the number of rows that the page takes on its terminal.
func (p *Page) Height() (rows int) {
	for _, line := range p.lines {
		rows += line.rows
	}
	return rows
}

// Truncate keeps the first lines, as many as fit in a height.
func (p *Page) Truncate(height int) {
	for i, line := range p.lines {
		if height -= line.rows; height < 0 {
			p.lines = p.lines[:i]
			return
		}
	}
}

// String returns the page's lines, each with its line break.
func (p *Page) String() string {
	var text strings.Builder
	for _, line := range p.lines {
		text.WriteString(line.text)
		text.WriteByte('\n')
	}
	return text.String()
}

// Print draws a page that suits out, and writes it there.
func Print(out io.Writer, draw func(*Page)) error {
	page := For(out)
	draw(page)
	_, err := io.WriteString(out, page.String())
	return err
}
