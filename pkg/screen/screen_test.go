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

func TestLongNamesInTables(t *testing.T) {
	const name = "a-very-long-name-of-an-inference-server-6dffdcfd59-97w5q"
	page := Page{Width: 80}
	page.Table([]string{"NODE", "NAMESPACE", "POD"}, [][]string{{"node-in-some-zone-0", "team-a", name}, {"n", "team-a", "big"}})
	page.Table([]string{"NAMESPACE", "WAITING", "REASON", "MESSAGE"}, [][]string{{"team-a", name, "NoCapacity", "no room"}, {"team-a", "big", "Queued", "no quota"}})
	check.Equal(t, "page", `NODE                  NAMESPACE   POD
node-in-some-zone-0   team-a
   `+name+`
n                     team-a      big
NAMESPACE   WAITING   REASON   MESSAGE
team-a   `+name+`   NoCapacity
   no room
team-a   big   Queued   no quota
`, page.String())
}

func TestHeightCountsBrokenLines(t *testing.T) {
	page := Page{Width: 4, Color: true}
	page.Line(Span{"full", Red})
	page.Line()
	page.Line(Span{Text: "three rows"})
	check.Equal(t, "height", 5, page.Height())
	page.Truncate(4)
	check.Equal(t, "height of what fits in 4", 2, page.Height())
}
