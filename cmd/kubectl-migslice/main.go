// kubectl-migslice is the kubectl plugin of migslice.
package main

import (
	"context"
	"os"

	_ "k8s.io/client-go/plugin/pkg/client/auth"

	"github.com/migslice/migslice/pkg/cli"
)

func main() {
	if cli.Execute(context.Background(), os.Args) != nil {
		os.Exit(1)
	}
}
