package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/migslice/migslice/test/check"
)

const simulateExample = "simulate --trace ../../examples/trace.csv "

func TestSimulateJSON(t *testing.T) {
	// Of the 41 slots that the example asks for, these are lost.
	for policy, lost := range map[string]float64{"lowest": 20, "packed": 4, "no-geometry": 0} {
		output, err := run(t, strings.Fields(simulateExample+"--gpus A100-40GB:2 -o json --policy "+policy)...)
		check.NoError(t, err)
		var report map[string]any
		check.NoError(t, json.Unmarshal([]byte(output), &report))
		check.Equal[any](t, "rejections of "+policy, 100*lost/41, report["rejectedSlicesPercent"])
		check.Equal(t, "whether requests wait under "+policy, lost > 0, report["meanWaitSeconds"].(float64) > 0)
	}
}

func TestSimulateTable(t *testing.T) {
	output, err := run(t, strings.Fields(simulateExample+"--gpus A100-40GB:8 --load 0.85 --seed 2 --requests 3000 --defrag")...)
	check.NoError(t, err)
	check.Contains(t, output, "2000 requests on 8 GPUs", "lowest", "packed + defrag", "static: ", "no-geometry")
}

func TestSimulateRefusesBadInput(t *testing.T) {
	bad := filepath.Join(t.TempDir(), "bad.csv")
	check.NoError(t, os.WriteFile(bad, []byte("arrival_s,duration_s,profile\n0,5,1g.5gb\n1,soon,1g.5gb\n"), 0o600))
	for line, want := range map[string]string{
		"simulate": "--trace and --gpus are needed",
		"simulate --gpus A100-40GB --trace " + bad:                    `line 3: duration_s "soon"`,
		simulateExample + "--gpus A30-24GB":                           `line 2: profile "3g.20gb" is none that the GPUs offer`,
		simulateExample + "--gpus A100-40GB --load 0":                 "the load must be",
		simulateExample + "--gpus A100-40GB --policy static --defrag": "moves nothing",
		"defrag --placement best":                                     "packed or lowest",
	} {
		_, err := run(t, strings.Fields(line)...)
		check.Error(t, err, want)
	}
}
