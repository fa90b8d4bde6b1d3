package simulate

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/test/check"
)

const header = "arrival_s,duration_s,profile\n"

var offered = []geometry.Profile{g1, "1g.5gb+me", g7}

func TestTraceAsSpreadsheetsSaveIt(t *testing.T) {
	const plain = header + "0,1500.5,1g.5gb+me\n2,30,7g.40gb\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(plain, ",", "\t"))
	check.NoError(t, err)
	for name, text := range map[string]string{
		"plain":                   plain,
		"Windows":                 "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"old Mac":                 strings.ReplaceAll(plain, "\n", "\r"),
		"UTF-16 with tabs":        wide,
		"German":                  "sep=;\narrival_s;duration_s;profile\n0;1.500,5;1g.5gb+me\n2;30;7g.40gb\n",
		"grouped digits":          header + "0,\"1,500.5\",1g.5gb+me\n2,3.0E+01,7g.40gb",
		"title and empty rows":    "Our \"GPU jobs,,\n,,\n" + header + ",,\n0,1500.5,1g.5gb+me\n\n2,30,7g.40gb\n,,\n",
		"other columns and order": "Team, Profile ,Duration (s),Arrival\nb, nvidia.com/mig-7g.40gb ,30,2\n\"a, b\",1G.5GB.ME,1500.5,0\n",
	} {
		t.Run(name, func(t *testing.T) {
			got, err := ReadTrace(strings.NewReader(text), offered, "")
			check.NoError(t, err)
			check.Equal(t, "requests", []Request{{0, 1500.5, "1g.5gb+me"}, {2, 30, g7}}, got)
		})
	}
}

func TestBadTrace(t *testing.T) {
	for text, want := range map[string]string{
		"":                                         "no header",
		"0,1,1g.5gb\n":                             "no header",
		header:                                     "no request",
		"arrival_s,duration_ms,profile\n":          "line 1: the header must have one column named duration_s",
		header + "0,1,1g.5gb\n\n0,-1,1g.5gb\n":     `line 4: duration_s "-1" is not a number`,
		header + "NaN,1,1g.5gb\n":                  `line 2: arrival_s "NaN"`,
		header + "0,1e99,1g.5gb\n":                 `line 2: duration_s "1e99"`,
		header + "0,,1g.5gb\n":                     `line 2: duration_s ""`,
		header + "0,1\n":                           `line 2: profile ""`,
		header + "0,1,\x1b[2J\n":                   `line 2: profile "\x1b[2J" is none that the GPUs offer`,
		header + "0,1,5,1g.5gb\n":                  "line 2: it has 4 cells",
		header + "0,1,\"1g.5gb\n0,1,1g.5gb\n":      "line 2: ",
		"arrival;duration;profile\n0;1.500;1g.5gb": "line 2: duration_s \"1.500\" can be read in two ways",
	} {
		_, err := ReadTrace(strings.NewReader(text), offered, "")
		check.Error(t, err, want)
	}
}

func TestDecimalMarkSettlesAmbiguity(t *testing.T) {
	for mark, want := range map[DecimalMark]float64{Point: 1.5, Comma: 1500} {
		got, err := ReadTrace(strings.NewReader("arrival;duration;profile\n0;1.500;1g.5gb"), offered, mark)
		check.NoError(t, err)
		check.Equal(t, "requests", []Request{{0, want, g1}}, got)
	}
}
