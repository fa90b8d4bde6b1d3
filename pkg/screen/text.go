package screen

import (
	"fmt"
	"io"
	"strings"
	"unicode"
)

// maxNamed bounds the items that [Some] names.
const maxNamed = 5

// Clean turns control characters, line breaks among them, into spaces.
func Clean(text string) string {
	return strings.Map(func(char rune) rune {
		if unicode.IsPrint(char) {
			return char
		}
		return ' '
	}, text)
}

// Cleaning returns a writer that cleans each line on its way to out.
func Cleaning(out io.Writer) io.Writer {
	return cleaningWriter{out}
}

type cleaningWriter struct{ out io.Writer }

func (w cleaningWriter) Write(data []byte) (int, error) {
	lines := strings.Split(string(data), "\n")
	for i, line := range lines {
		lines[i] = Clean(line)
	}
	if _, err := io.WriteString(w.out, strings.Join(lines, "\n")); err != nil {
		return 0, err
	}
	return len(data), nil
}

// Some names the first few items, and counts the rest.
func Some(items []string) string {
	if len(items) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:maxNamed], ", "), len(items)-maxNamed)
	}
	return strings.Join(items, ", ")
}

// Count returns "1 pod" or "2 pods".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Step is something that the reader can do.
type Step struct {
	Text    string `json:"text"`
	Command string `json:"command,omitempty"`
}

// Step adds a step, with its command on one line so that it can be copied.
func (p *Page) Step(label Span, step Step) {
	p.Paragraph(label, step.Text)
	if step.Command != "" {
		p.Line(Span{Text: strings.Repeat(" ", len(label.Text)+2)}, Span{step.Command, Cyan})
	}
}
