// bench-placement measures the placement policies. Its arguments, if any, are CSV
// traces for the A100-40GB that replace the built-in ones.
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/migslice/migslice/test/placement"
)

func main() {
	seeds := flag.Uint("seeds", 10, "paired runs of each mix")
	flag.Parse()

	traces, err := placement.TraceMixes(flag.Args())
	if err == nil {
		err = placement.Run(os.Stdout, traces, max(int(*seeds), 1))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}
