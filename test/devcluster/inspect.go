package devcluster

import (
	"context"
	"os"
	"os/exec"

	"github.com/migslice/migslice/pkg/mig/emulator"
)

// Kubectl returns a command that runs in the checkout, against the cluster, with
// our plugin on its PATH.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, c.toolPath("kubectl"), args...)
	command.Dir = c.options.Checkout
	command.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig(), "KUBECACHEDIR="+c.statePath("kubectl"),
		"PATH="+c.options.Programs+string(os.PathListSeparator)+os.Getenv("PATH"))
	return command
}

// Instance is a GPU instance on a node.
type Instance struct {
	emulator.Instance
	Node string
}

// Instances asks the emulated GPUs of each node which slices they have.
func Instances(machines map[string]*emulator.Machine) ([]Instance, error) {
	var all []Instance
	for node, machine := range machines {
		for _, gpu := range machine.GPUs() {
			instances, err := gpu.Instances()
			if err != nil {
				return nil, err
			}
			for _, instance := range instances {
				all = append(all, Instance{instance, node})
			}
		}
	}
	return all, nil
}
