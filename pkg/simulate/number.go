package simulate

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// maxSeconds is some 3,000 years, which leaves a float its milliseconds.
const maxSeconds = 1e11

// DecimalMark is "." or ",". Empty means unknown.
type DecimalMark string

// The decimal marks.
const (
	Point DecimalMark = "."
	Comma DecimalMark = ","
)

var (
	// Spaces and apostrophes can only group digits.
	blankGroups = strings.NewReplacer("\u00a0", " ", "\u202f", " ", "'", " ", "’", " ")
	numbers     = map[DecimalMark]*regexp.Regexp{
		Point: regexp.MustCompile(`^\+?(\d*|[1-9]\d{0,2}([, ]\d{3})+)(\.\d*)?([eE][-+]?\d+)?$`),
		Comma: regexp.MustCompile(`^\+?(\d*|[1-9]\d{0,2}([. ]\d{3})+)(,\d*)?([eE][-+]?\d+)?$`),
	}
	canonical = map[DecimalMark]*strings.Replacer{
		Point: strings.NewReplacer(",", "", " ", ""),
		Comma: strings.NewReplacer(".", "", " ", "", ",", "."),
	}

	errAmbiguous = errors.New(`can be read in two ways; say which with --decimal-mark=. or --decimal-mark=,`)
)

// decimalMarkOf goes by the first number that reads with only one of the marks.
// Failing that, a file with commas between its cells has points.
func decimalMarkOf(rows []row, delimiter rune) DecimalMark {
	for _, r := range rows {
		for _, cell := range r.cells[:profileColumn] {
			if !strings.ContainsAny(cell, ".,") {
				continue
			}
			_, asPoint := Point.seconds(cell)
			_, asComma := Comma.seconds(cell)
			if asPoint == nil && asComma != nil {
				return Point
			}
			if asComma == nil && asPoint != nil {
				return Comma
			}
		}
	}
	if delimiter == ',' {
		return Point
	}
	return ""
}

// seconds returns an error that reads on from the quoted cell.
func (m DecimalMark) seconds(cell string) (float64, error) {
	if m == "" {
		value, err := Point.seconds(cell)
		if err == nil && strings.ContainsAny(cell, ".,") {
			err = errAmbiguous
		}
		return value, err
	}
	cell = blankGroups.Replace(cell)
	value, err := strconv.ParseFloat(canonical[m].Replace(cell), 64)
	if err != nil || !numbers[m].MatchString(cell) || value > maxSeconds {
		return 0, fmt.Errorf("is not a number of seconds from 0 to %g, such as 90 or 1%s5", maxSeconds, m)
	}
	return value, nil
}
