package gpumodel

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/migslice/migslice/test/check"
)

const example = "../../examples/models/six-slot.yaml"

func TestParseGPUs(t *testing.T) {
	own, err := Read(example)
	check.NoError(t, err)
	models, err := ParseGPUs(" a100-40gb : 2, six-slot", own...)
	check.NoError(t, err)
	var ids []string
	for _, model := range models {
		ids = append(ids, model.ID)
	}
	check.Equal(t, "models", []string{"A100-40GB", "A100-40GB", "Six-Slot"}, ids)

	for list, message := range map[string]string{
		"":                              `unknown GPU model ""`,
		"A100:2":                        "the models are A30-24GB, A100-40GB",
		"A100-40GB:0":                   "whole number above 0",
		"A100-40GB:two":                 "whole number above 0",
		"A30-24GB,A100-40GB:9999999999": "limit of 64 GPUs",
	} {
		_, err := ParseGPUs(list)
		check.Error(t, err, message)
	}
}

func TestRead(t *testing.T) {
	content, err := os.ReadFile(example)
	check.NoError(t, err)
	clean := string(content)
	read := func(text string) ([]Model, error) {
		path := filepath.Join(t.TempDir(), "models.yaml")
		check.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return Read(path)
	}
	want, err := read(clean)
	check.NoError(t, err)

	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	check.NoError(t, err)
	for name, text := range map[string]string{"Notepad": "\ufeff" + windows, "PowerShell": wide, "documents": "---\n# none\n---\n" + clean} {
		got, err := read(text)
		check.NoError(t, err)
		check.Equal(t, "models from "+name, want, got)
	}

	with := func(old, replacement string) string { return strings.Replace(clean, old, replacement, 1) }
	for message, text := range map[string]string{
		"there is no model":                      "",
		"limit of 1 MiB":                         strings.Repeat("#", maxFileSize+1),
		"a YAML list of models":                  "id: one",
		`unknown field "slots"`:                  with("size:", "slots:"),
		"an earlier model has that id":           clean + "---\n" + clean,
		`model "../x": id must be`:               with("Six-Slot", "../x"),
		"architecture must be one of Ampere":     with("Blackwell", "Kepler"),
		"a profile with index 0":                 with("index: 0", "index: 7"),
		`profile "1G.6GB": name must be spelled`: with("1g.6gb", "1G.6GB"),
		"an earlier profile has its name":        with("id: 14", "id: 19"),
		"within the slots 0 to 63":               with("[0, 3]", "[0, 62]"),
		"ascending order":                        with("[0, 3]", "[3, 0]"),
		"engines must be the most":               with("decoders: 6", "decoders: 9"),
	} {
		_, err := read(text)
		check.Error(t, err, "models.yaml", message)
	}
}
