package status

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

// WriteTable prints the report for people.
func (r Report) WriteTable(out io.Writer) error {
	var rows [][]string
	if len(r.Slices) == 0 {
		rows = append(rows, []string{"No slices exist."})
	} else {
		rows = append(rows, []string{"NODE", "GPU", "PROFILE", "SLOTS", "NAMESPACE", "POD"})
	}
	for _, slice := range r.Slices {
		slots := strconv.Itoa(slice.Start)
		if slice.Size > 1 {
			slots += "-" + strconv.Itoa(slice.Start+slice.Size-1)
		}
		rows = append(rows, []string{slice.Node, strconv.Itoa(slice.GPU), string(slice.Profile), slots, slice.Namespace,
			strings.Join(append([]string{slice.Pod}, slice.SharedWith...), ",")})
	}
	if len(r.Waiting) > 0 {
		rows = append(rows, nil, []string{"NAMESPACE", "WAITING", "REASON", "MESSAGE"})
	}
	for _, waiter := range r.Waiting {
		rows = append(rows, []string{waiter.Namespace, waiter.Pod, waiter.Reason, waiter.Message})
	}

	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = strings.Map(printable, cell)
		}
		if _, err := fmt.Fprintln(table, strings.Join(row, "\t")); err != nil {
			return err
		}
	}
	return table.Flush()
}

// printable keeps a message, which can quote a pod's owner, from steering the
// terminal or the table.
func printable(char rune) rune {
	if unicode.IsPrint(char) {
		return char
	}
	return ' '
}
