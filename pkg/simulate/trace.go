package simulate

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/migslice/migslice/pkg/geometry"
)

// The limits of a trace.
const (
	MaxRequests  = 1_000_000
	MaxTraceSize = 64 << 20
	// maxTitleRows is how far down the header may be.
	maxTitleRows = 50
)

// The columns, in the order of a row's cells.
const (
	arrivalColumn = iota
	durationColumn
	profileColumn
)

var (
	columnNames = [...]string{"arrival_s", "duration_s", "profile"}
	// columnPatterns match a header cell in lower case, without all but its letters.
	columnPatterns = [...]*regexp.Regexp{
		regexp.MustCompile(`^arrival(time)?(s|sec|secs|seconds)?$`), regexp.MustCompile(`^duration(s|sec|secs|seconds)?$`), regexp.MustCompile(`^(mig)?profile$`),
	}
	notLetters = regexp.MustCompile(`\PL`)

	errTooLarge = fmt.Errorf("the file is over the limit of %d MiB", MaxTraceSize>>20)
	errNoHeader = fmt.Errorf("no header names the columns %s; the file must be CSV, with a line such as %q",
		strings.Join(columnNames[:], ", "), strings.Join(columnNames[:], ","))
)

// row is the cells that matter of one line.
type row struct {
	line  int
	cells [len(columnNames)]string
}

// ReadTrace reads CSV as spreadsheets save it, and returns its requests in the order
// of arrival, profile and duration. Each must be for an offered profile.
func ReadTrace(source io.Reader, offered []geometry.Profile, mark DecimalMark) ([]Request, error) {
	if mark != "" && mark != Point && mark != Comma {
		return nil, fmt.Errorf("the decimal mark must be . or , and is %q", mark)
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), MaxTraceSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxTraceSize {
		return nil, errTooLarge
	}
	rows, delimiter, err := readRows(bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n")))
	if err != nil {
		return nil, err
	}
	if mark == "" {
		mark = decimalMarkOf(rows, delimiter)
	}
	requests := make([]Request, len(rows))
	for i, r := range rows {
		if requests[i], err = r.request(offered, mark); err != nil {
			return nil, fmt.Errorf("line %d: %w", r.line, err)
		}
	}
	slices.SortFunc(requests, func(a, b Request) int {
		return cmp.Or(cmp.Compare(a.Arrival, b.Arrival), cmp.Compare(a.Profile, b.Profile), cmp.Compare(a.Duration, b.Duration))
	})
	return requests, nil
}

// readRows takes the delimiter to be the one with which a line reads as the header.
func readRows(text []byte) ([]row, rune, error) {
	problem := errNoHeader
	for _, delimiter := range ",;\t|" {
		reader := csv.NewReader(bytes.NewReader(text))
		reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = delimiter, -1, delimiter != '\t'
		// A title may hold a stray quote. In the rows one could swallow the lines after it.
		reader.LazyQuotes = true
		for range maxTitleRows {
			header, err := reader.Read()
			if err != nil {
				break
			}
			positions, found, err := columnsOf(header)
			if line, _ := reader.FieldPos(0); err == nil {
				reader.LazyQuotes = false
				rows, err := readBody(reader, header, positions)
				return rows, delimiter, err
			} else if found > 1 {
				problem = fmt.Errorf("line %d: %w", line, err)
			}
		}
	}
	return nil, 0, problem
}

func columnsOf(header []string) (positions [len(columnNames)]int, found int, err error) {
	for column, pattern := range columnPatterns {
		matches := 0
		for i, cell := range header {
			if pattern.MatchString(notLetters.ReplaceAllString(strings.ToLower(cell), "")) {
				positions[column], matches = i, matches+1
			}
		}
		if found += min(matches, 1); matches != 1 {
			err = fmt.Errorf("the header must have one column named %s, and has %d", columnNames[column], matches)
		}
	}
	return positions, found, err
}

func readBody(reader *csv.Reader, header []string, positions [len(columnNames)]int) (rows []row, err error) {
	isBlank := func(cells []string) bool { return strings.TrimSpace(strings.Join(cells, "")) == "" }
	for {
		record, err := reader.Read()
		malformed, _ := errors.AsType[*csv.ParseError](err)
		switch {
		case errors.Is(err, io.EOF) && len(rows) == 0:
			return nil, errors.New("there is no request below the header")
		case errors.Is(err, io.EOF):
			return rows, nil
		case malformed != nil:
			return nil, fmt.Errorf("line %d: %w", malformed.StartLine, malformed.Err)
		case err != nil:
			return nil, err
		case isBlank(record) || slices.Equal(record, header):
			continue
		case len(rows) == MaxRequests:
			return nil, fmt.Errorf("there are more than the limit of %d requests", MaxRequests)
		}
		var r row
		if r.line, _ = reader.FieldPos(0); len(record) > len(header) && !isBlank(record[len(header):]) {
			return nil, fmt.Errorf("line %d: it has %d cells, and the header %d; quote a cell that holds %q", r.line, len(record), len(header), reader.Comma)
		}
		for column, position := range positions {
			if position < len(record) {
				r.cells[column] = strings.TrimSpace(record[position])
			}
		}
		rows = append(rows, r)
	}
}

func (r row) request(offered []geometry.Profile, mark DecimalMark) (request Request, err error) {
	problem := func(column int, err error) (Request, error) {
		return Request{}, fmt.Errorf("%s %.40q %w", columnNames[column], r.cells[column], err)
	}
	if request.Arrival, err = mark.seconds(r.cells[arrivalColumn]); err != nil {
		return problem(arrivalColumn, err)
	}
	if request.Duration, err = mark.seconds(r.cells[durationColumn]); err != nil {
		return problem(durationColumn, err)
	}
	name := strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(r.cells[profileColumn]), "nvidia.com/"), "mig-")
	i := slices.IndexFunc(offered, func(profile geometry.Profile) bool { return name == string(profile) || name == profile.Dotted() })
	if i < 0 {
		return problem(profileColumn, fmt.Errorf("is none that the GPUs offer: %v", offered))
	}
	request.Profile = offered[i]
	return request, nil
}
