package why

import (
	"fmt"
	"strings"

	"github.com/migslice/migslice/pkg/screen"
)

// State is where a pod or a Job stands.
type State string

// The states.
const (
	Waiting     State = "Waiting"
	Starting    State = "Starting"
	Running     State = "Running"
	Terminating State = "Terminating"
	Succeeded   State = "Succeeded"
	Failed      State = "Failed"
)

// Reasons for what the condition migslice.dev/Allocated does not cover.
const (
	// ReasonNoSlices is for a pod that asks for none.
	ReasonNoSlices = "NoSlices"
	// ReasonUnconverted is for a pod that has kept its MIG limits.
	ReasonUnconverted = "Unconverted"
	// ReasonPrepareFailed means that the kubelet could not get the pod's slices.
	ReasonPrepareFailed = "PrepareFailed"
	// ReasonSuspended is for a Job that someone other than Kueue has suspended.
	ReasonSuspended = "Suspended"
	// ReasonNoPods is for a Job that should have pods and has none.
	ReasonNoPods = "NoPods"
)

// Answer is the output that scripts read.
type Answer struct {
	Namespace string `json:"namespace"`
	Job       string `json:"job,omitempty"`
	Pod       string `json:"pod,omitempty"`
	State     State  `json:"state"`
	Reason    string `json:"reason,omitempty"`
	Message   string `json:"message"`
	Kueue     Queue  `json:"kueue,omitzero"`
	// Details are further facts that bear on it.
	Details []string      `json:"details,omitempty"`
	Advice  []screen.Step `json:"advice,omitempty"`
}

// Explain answers from the facts.
func Explain(facts Facts) Answer {
	var answer Answer
	if facts.Pod != nil {
		answer = explainPod(facts)
		answer.Namespace, answer.Pod = facts.Pod.Namespace, facts.Pod.Name
	} else {
		answer = explainJob(facts)
	}
	if facts.Job != nil {
		answer.Namespace, answer.Job = facts.Job.Namespace, facts.Job.Name
		answer.Details = append(answer.Details, tally(facts.Pods)...)
	}
	answer.Kueue = facts.Queue
	return answer
}

var stateStyles = map[State]screen.Style{Waiting: screen.Yellow, Running: screen.Green, Succeeded: screen.Green, Failed: screen.Red}

// Draw shows the answer to people.
func (a Answer) Draw(page *screen.Page) {
	label := func(text string) screen.Span { return screen.Span{Text: fmt.Sprintf("%-9s", text), Style: screen.Bold} }
	if a.Job != "" {
		page.Paragraph(label("Job"), a.Namespace+"/"+a.Job)
	}
	if a.Pod != "" {
		page.Paragraph(label("Pod"), a.Namespace+"/"+a.Pod)
	}
	page.Line(label("State"), screen.Span{Text: strings.TrimSuffix(string(a.State)+": "+a.Reason, ": "), Style: stateStyles[a.State]})
	page.Paragraph(label("Why"), a.Message)
	if a.Kueue != (Queue{}) {
		var names []string
		if a.Kueue.Workload != "" {
			names = append(names, "Workload "+a.Kueue.Workload)
		}
		if a.Kueue.LocalQueue != "" {
			names = append(names, "LocalQueue "+a.Kueue.LocalQueue)
		}
		page.Paragraph(label("Kueue"), a.Kueue.Message)
		page.List(label(""), names)
	}
	if len(a.Details) > 0 {
		page.Paragraph(label("Details"), strings.Join(a.Details, "\n"))
	}
	if len(a.Advice) > 0 {
		page.Gap()
		page.Line(screen.Span{Text: "What to do", Style: screen.Bold})
	}
	for _, step := range a.Advice {
		page.Step(screen.Span{Text: "- "}, step)
	}
}

func kubectl(namespace string, words ...string) string {
	return "kubectl " + strings.Join(words, " ") + " -n " + namespace
}

func askDoctor(what string) screen.Step {
	return screen.Step{Text: "If it lasts, an administrator can check " + what + ".", Command: "kubectl migslice doctor"}
}
