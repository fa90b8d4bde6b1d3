package e2e

import (
	"fmt"
	"testing"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

func TestA30(t *testing.T) {
	c := start(t, devcluster.Options{Nodes: []string{"A30-24GB"}})

	c.apply("a30.yaml")
	c.await(states{"small-1": "Running", "small-2": "Running", "medium": "Running"})
	check.Equal(c.t, "layout", layout{"node-0/0 1g.6gb@0": "small-1", "node-0/0 1g.6gb@1": "small-2", "node-0/0 2g.12gb@2": "medium"}, c.layout())
	c.clear()
}

func TestLargeProfiles(t *testing.T) {
	c := start(t, devcluster.Options{Nodes: []string{"A100-40GB:3"}})
	c.apply("large-profiles.yaml")
	eventually(c, "all pods", map[string]int{"Running": 4}, c.tally)
	check.Equal(t, "layout", layout{
		"node-0/0 7g.40gb@0": "whole-1", "node-0/1 7g.40gb@0": "whole-2", "node-0/2 3g.20gb@4": "half-1", "node-0/2 3g.20gb@0": "half-2",
	}, c.layout())
	c.clear()

	c.run("a GPU has media engines for one +me", func(c cluster) {
		for i := range 4 {
			c.create(pods.New(fmt.Sprint("me-", i), pods.Slices("1g.5gb+me", 1)))
		}
		c.await(states{"me-0": "Running", "me-1": "Running", "me-2": "Running", "me-3": api.ReasonNoCapacity})
		check.Equal(c.t, "layout", layout{"node-0/0 1g.5gb+me@6": "me-0", "node-0/1 1g.5gb+me@6": "me-1", "node-0/2 1g.5gb+me@6": "me-2"}, c.layout())
	})
}
