// demo shows seven pods sharing a Kueue quota of three MIG slices.
package main

import (
	"github.com/migslice/migslice/test/demo"
	"github.com/migslice/migslice/test/devcluster"
)

func main() {
	devcluster.Main(demo.Run)
}
