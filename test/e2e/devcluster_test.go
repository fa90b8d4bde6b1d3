//go:build !installed

package e2e

import (
	"bufio"
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/migslice/migslice/test/check"
)

// processesWith returns the command lines of the processes that inherited an
// environment variable.
func processesWith(t *testing.T, variable string) (commands []string) {
	t.Helper()
	processes, err := filepath.Glob("/proc/[0-9]*")
	check.NoError(t, err)
	for _, process := range processes {
		// One that has ended meanwhile cannot be read.
		environment, _ := os.ReadFile(process + "/environ")
		if bytes.Contains(environment, []byte(variable+"\x00")) {
			command, _ := os.ReadFile(process + "/cmdline")
			commands = append(commands, string(command))
		}
	}
	return commands
}

func TestDevclusterCommand(t *testing.T) {
	t.Parallel()
	bin, dir, temp := filepath.Join(checkout(t), "bin"), filepath.Join(t.TempDir(), "a cluster"), shortTempDir(t)
	up := func(args ...string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), filepath.Join(bin, "devcluster"), append([]string{"up", "--dir", dir}, args...)...)
		command.Env = append(os.Environ(), "TMPDIR="+temp)
		return command
	}

	output, _ := up("--gpus", "A100:2").CombinedOutput()
	check.Contains(t, string(output), `unknown GPU model "A100"`, "A100-40GB")

	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		command := up("--nodes", "2", "--gpus", "A100-40GB:2,A30-24GB:1", "--set", "webhook.timeoutSeconds=7")
		command.Stderr = os.Stderr
		stdout, err := command.StdoutPipe()
		check.NoError(t, err)
		check.NoError(t, command.Start())
		lines := bufio.NewScanner(stdout)
		for !strings.Contains(lines.Text(), "Ready") {
			if !lines.Scan() {
				t.Fatal("devcluster ended before it was ready")
			}
		}
		output, err := exec.CommandContext(t.Context(), filepath.Join(bin, "kubectl"),
			"--kubeconfig", filepath.Join(dir, "kubeconfig"), "--cache-dir", t.TempDir(),
			"get", "mutatingwebhookconfiguration", "migslice", "-o", "jsonpath={.webhooks[0].timeoutSeconds}").CombinedOutput()
		check.NoError(t, err)
		check.Equal(t, "chart value", "7", string(output))
		output, _ = up().CombinedOutput()
		check.Contains(t, string(output), "another cluster is running")
		check.Equal(t, "number of processes", 9, len(processesWith(t, "TMPDIR="+temp)))

		check.NoError(t, command.Process.Signal(signal))
		if err := command.Wait(); signal == syscall.SIGINT {
			check.NoError(t, err)
			check.Equal(t, "processes left", nil, processesWith(t, "TMPDIR="+temp))
		}
		check.NoError(t, wait.PollUntilContextTimeout(t.Context(), pollInterval, patience, true, func(context.Context) (bool, error) {
			return len(processesWith(t, "TMPDIR="+temp)) == 0, nil
		}))
	}
}

func TestDemoCommand(t *testing.T) {
	t.Parallel()
	temp := shortTempDir(t)
	demo := exec.CommandContext(t.Context(), filepath.Join(checkout(t), "bin", "demo"))
	demo.Env = append(os.Environ(), "TMPDIR="+temp)
	output, err := demo.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	check.Contains(t, string(output), "SchedulingGated:", "Running:", "1g.5gb", "Succeeded:       p1 p2 p3 p4 p5 p6 p7")
	left, err := filepath.Glob(temp + "/*")
	check.NoError(t, err)
	check.Equal(t, "files left", nil, left)
	check.Equal(t, "processes left", nil, processesWith(t, "TMPDIR="+temp))
}

// shortTempDir leaves room for the paths of Unix sockets.
func shortTempDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "e2e")
	check.NoError(t, err)
	t.Cleanup(func() { check.NoError(t, os.RemoveAll(dir)) })
	return dir
}
