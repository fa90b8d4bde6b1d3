// Package doctor checks an installation of migslice and its surroundings. It changes
// nothing in the cluster.
package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/migslice/migslice/pkg/screen"
)

// Severity says how much a finding matters.
type Severity string

// The severities.
const (
	OK Severity = "OK"
	// Note is something that may well be meant.
	Note Severity = "Note"
	// Unchecked means that the evidence could not be had.
	Unchecked Severity = "Unchecked"
	// Problem keeps pods from their slices, or will.
	Problem Severity = "Problem"
)

// Finding is one thing that a check found. A [Problem] always has a fix.
type Finding struct {
	Check    string      `json:"check"`
	Severity Severity    `json:"severity"`
	Message  string      `json:"message"`
	Fix      screen.Step `json:"fix,omitzero"`
}

// Report is the output that scripts read.
type Report struct {
	Findings []Finding `json:"findings"`
}

// A check's run returns what is not in order, and what to say if that is nothing.
var checks = []struct {
	name string
	run  func(*Facts) (found findings, ok string)
}{
	{"kubernetes", checkKubernetes},
	{"webhook", checkWebhook},
	{"policies", checkPolicies},
	{"leader", checkLeader},
	{"plugins", checkPlugins},
	{"mig-mode", checkMIGMode},
	{"gpus", checkGPUs},
	{"rivals", checkRivals},
	{"kueue", checkKueue},
	{"mappings", checkMappings},
	{"quotas", checkQuotas},
}

// Diagnose returns at least one finding for each check.
func Diagnose(facts *Facts) Report {
	var report Report
	for _, check := range checks {
		found, ok := check.run(facts)
		if len(found) == 0 {
			found = findings{{Severity: OK, Message: ok}}
		}
		for _, finding := range found {
			finding.Check = check.name
			report.Findings = append(report.Findings, finding)
		}
	}
	return report
}

// Count returns the number of findings of a severity.
func (r Report) Count(severity Severity) int {
	return len(slices.DeleteFunc(slices.Clone(r.Findings), func(finding Finding) bool { return finding.Severity != severity }))
}

var styles = map[Severity]screen.Style{OK: screen.Green, Note: screen.Cyan, Unchecked: screen.Yellow, Problem: screen.Red}

// Draw shows the report to people.
func (r Report) Draw(page *screen.Page) {
	for _, finding := range r.Findings {
		label := fmt.Sprintf("%-10s%-11s", finding.Severity, finding.Check)
		page.Paragraph(screen.Span{Text: label, Style: styles[finding.Severity]}, screen.Clean(finding.Message))
		if finding.Fix.Text != "" {
			page.Step(screen.Span{Text: fmt.Sprintf("%*s", len(label), "Fix: "), Style: screen.Bold}, finding.Fix)
		}
	}
	if r.Count(Problem) > 0 {
		return
	}
	page.Gap()
	if unchecked := r.Count(Unchecked); unchecked > 0 {
		page.Line(screen.Span{Text: fmt.Sprintf("No problems found, but %s could not be checked.", screen.Count(unchecked, "thing"))})
	} else {
		page.Line(screen.Span{Text: "No problems found."})
	}
}

type findings []Finding

func (f *findings) add(severity Severity, message string, fix screen.Step) {
	*f = append(*f, Finding{Severity: severity, Message: message, Fix: fix})
}

// addFor makes one finding of however many subjects there are, if there are any.
func (f *findings) addFor(subjects []string, severity Severity, what string, fix screen.Step) {
	if len(subjects) > 0 {
		f.add(severity, what+": "+screen.Some(subjects), fix)
	}
}

// lacks notes the first of the errors with which evidence was gathered, if any.
func (f *findings) lacks(errs ...error) bool {
	for _, err := range errs {
		if err != nil {
			f.add(Unchecked, err.Error(), screen.Step{})
			return true
		}
	}
	return false
}

// withDetail returns "subject (detail)", or the subject alone.
func withDetail(subject, detail string) string {
	return strings.TrimSuffix(subject+" ("+detail+")", " ()")
}
