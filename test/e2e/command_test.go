package e2e

import (
	"context"
	"encoding/json"
	"os/exec"
	"slices"
	"strings"

	"github.com/migslice/migslice/pkg/doctor"
)

// migsliceCommand returns `kubectl migslice` with the words of a line.
func (c cluster) migsliceCommand(ctx context.Context, line string) *exec.Cmd {
	command := c.Kubectl(ctx, append([]string{"migslice"}, strings.Fields(line)...)...)
	// Otherwise a program built for the race detector idles for a second before it exits.
	command.Env = append(command.Env, "GORACE=atexit_sleep_ms=0")
	return command
}

// decode reads what a command line prints as JSON, whatever its exit status.
func decode[T any](c cluster, line string) (value T) {
	c.t.Helper()
	var stderr strings.Builder
	command := c.migsliceCommand(c.ctx, line+" -o json")
	command.Stderr = &stderr
	output, exit := command.Output()
	if err := json.Unmarshal(output, &value); err != nil {
		c.t.Fatalf("kubectl migslice %s: %v, %v\n%s%s", line, exit, err, output, &stderr)
	}
	return value
}

// findings returns the doctor's findings of the severities given.
func (c cluster) findings(severities ...doctor.Severity) []doctor.Finding {
	c.t.Helper()
	return slices.DeleteFunc(decode[doctor.Report](c, "doctor").Findings, func(finding doctor.Finding) bool {
		return !slices.Contains(severities, finding.Severity)
	})
}
