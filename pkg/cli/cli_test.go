package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/migslice/migslice/pkg/screen"
	"github.com/migslice/migslice/test/check"
)

// run executes a command line that needs no cluster.
func run(t *testing.T, args ...string) (string, error) {
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	check.NoError(t, os.WriteFile(kubeconfig, []byte(`{current-context: prod, contexts: [{name: prod, context: {cluster: c}}, {name: dev, context: {cluster: c}}],
clusters: [{name: c, cluster: {server: "http://127.0.0.1:0"}}]}`), 0o600))
	t.Setenv("KUBECONFIG", kubeconfig)
	var out strings.Builder
	root := NewCommand()
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(&out)
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

func TestBadInput(t *testing.T) {
	for line, want := range map[string]string{
		"status -o wide":          "use json or yaml",
		"status --context=typo":   `"typo" does not exist`,
		"why":                     "got 0 arguments; usage: kubectl migslice why (POD | job/JOB)",
		"why deployment/d":        `cannot explain a "deployment"`,
		"why pod/":                "name may not be empty",
		"why pod/../secrets":      "invalid resource name",
		"cordon node-0":           "usage: kubectl migslice cordon NODE GPU",
		"drain a/b 0":             "invalid resource name",
		"drain n 0 --timeout=-1s": "must not be negative",
		"doctor now":              "got 1 argument",
	} {
		t.Run(line, func(t *testing.T) {
			_, err := run(t, strings.Fields(line)...)
			check.Error(t, err, want)
		})
	}
}

func TestCompletionOfFlags(t *testing.T) {
	for line, want := range map[string]string{"why -o ": "json\nyaml\n:4\n", "status --context d": "dev\n:4\n", "unc": "uncordon\t"} {
		out, err := run(t, strings.Split("__complete "+line, " ")...)
		check.NoError(t, err)
		if !strings.HasPrefix(out, want) {
			t.Errorf("%q is completed with %q; want %q", line, out, want)
		}
	}
}

func TestHelpFits80Columns(t *testing.T) {
	for _, command := range append(NewCommand().Commands(), NewCommand()) {
		out, err := run(t, append(strings.Fields(command.CommandPath())[2:], "--help")...)
		check.NoError(t, err)
		for line := range strings.SplitSeq(out, "\n") {
			// The default of --cache-dir is a path of any length.
			if len(line) > 80 && !strings.Contains(line, ".kube") {
				t.Errorf("The help of %s has the line %q", command.Name(), line)
			}
		}
	}
}

func TestOutputFormats(t *testing.T) {
	value := struct {
		Name string `json:"name"`
	}{"a"}
	for format, want := range map[outputFormat]string{outputText: "text\n", outputJSON: "{\n  \"name\": \"a\"\n}\n", outputYAML: "name: a\n"} {
		var out strings.Builder
		check.NoError(t, format.print(&out, value, func(page *screen.Page) { page.Line(screen.Span{Text: "text", Style: screen.Red}) }))
		check.Equal(t, "output", want, out.String())
	}
}
