package cli

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/migslice/migslice/pkg/screen"
)

// outputFormat is the flag -o. Its zero value is text for people.
type outputFormat string

const (
	outputText outputFormat = ""
	outputJSON outputFormat = "json"
	outputYAML outputFormat = "yaml"
)

func addOutputFlag(command *cobra.Command) *outputFormat {
	format := new(outputFormat)
	command.Flags().VarP(format, "output", "o", "json or yaml; leave it out for text")
	completeFlag(command, "output", cobra.FixedCompletions([]string{string(outputJSON), string(outputYAML)}, cobra.ShellCompDirectiveNoFileComp))
	return format
}

func (f *outputFormat) String() string { return string(*f) }
func (f *outputFormat) Type() string   { return "format" }

func (f *outputFormat) Set(value string) error {
	switch *f = outputFormat(value); *f {
	case outputText, outputJSON, outputYAML:
		return nil
	default:
		return errors.New("unknown output format; use json or yaml, or leave it out for text")
	}
}

// print encodes the value, or has draw show it to people.
func (f *outputFormat) print(out io.Writer, value any, draw func(*screen.Page)) error {
	switch *f {
	case outputJSON:
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	case outputYAML:
		data, err := yaml.Marshal(value)
		if err == nil {
			_, err = out.Write(data)
		}
		return err
	default:
		return screen.Print(out, draw)
	}
}
