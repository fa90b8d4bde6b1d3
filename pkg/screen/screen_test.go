package screen

import (
	"fmt"
	"strings"
	"testing"

	"github.com/migslice/migslice/test/check"
)

func TestTextCannotSteerTheTerminal(t *testing.T) {
	const hostile = "a\x1b[2Jb\rc\u009bd\u202ee\af"
	var out strings.Builder
	check.NoError(t, Print(&out, func(page *Page) {
		page.Line(Span{hostile, Red})
		page.Paragraph(Span{Text: "> "}, hostile+"\nnext")
		page.Table([]string{"A", "B"}, [][]string{{"x\ny", "z\n" + hostile}})
	}))
	fmt.Fprintln(Cleaning(&out), hostile)
	check.Equal(t, "output", `a [2Jb c d e f
> a [2Jb c d e f
  next
A     B
x y   z a [2Jb c d e f
a [2Jb c d e f
`, out.String())
}

func TestColor(t *testing.T) {
	page := Page{Color: true}
	page.Line(Span{"\x1b[0mbad", Red}, Span{Text: "plain"})
	check.Equal(t, "line", "\x1b[31m [0mbad\x1b[0mplain\n", page.String())
}

func TestWrapping(t *testing.T) {
	const text = "one two three four five six seven eight nine ten"
	page := Page{Width: 40}
	page.Paragraph(Span{Text: "Short "}, text)
	page.Paragraph(Span{Text: "A label that leaves no room "}, text)
	page.List(Span{Text: "List "}, []string{"7 x 1g.5gb", "1 x 1g.5gb+me", "4 x 1g.10gb"})
	page.Step(Span{Text: "- "}, Step{"Run:", text})
	check.Equal(t, "page", `Short one two three four five six seven
      eight nine ten
A label that leaves no room
   one two three four five six seven
   eight nine ten
List 7 x 1g.5gb, 1 x 1g.5gb+me,
     4 x 1g.10gb
- Run:
    `+text+"\n", page.String())
}
