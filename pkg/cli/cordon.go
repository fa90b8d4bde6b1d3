package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/kubernetes"

	"github.com/migslice/migslice/pkg/cordon"
	"github.com/migslice/migslice/pkg/screen"
)

// newGPUCommand returns a command whose arguments name one GPU.
func newGPUCommand(cluster *genericclioptions.ConfigFlags, name, short string, run func(*cobra.Command, kubernetes.Interface, cordon.GPU) error) *cobra.Command {
	return &cobra.Command{
		Use:               name + " NODE GPU",
		Short:             short,
		Long:              short + ".\nGPU is its index, as `kubectl migslice status` shows it, or its UUID.",
		Example:           "  kubectl migslice " + name + " node-0 1",
		Args:              exactArgs(2),
		ValidArgsFunction: completeGPU(cluster),
		RunE: func(command *cobra.Command, args []string) error {
			client, err := connect(cluster)
			if err != nil {
				return err
			}
			gpu, err := cordon.Get(command.Context(), client, args[0], args[1])
			if err != nil {
				return err
			}
			return run(command, client, gpu)
		},
	}
}

func newCordonCommand(cluster *genericclioptions.ConfigFlags) *cobra.Command {
	return newGPUCommand(cluster, "cordon", "Stop cutting new slices on a GPU, and leave its pods running", setCordon(true))
}

func newUncordonCommand(cluster *genericclioptions.ConfigFlags) *cobra.Command {
	return newGPUCommand(cluster, "uncordon", "Cut slices on a cordoned GPU again", setCordon(false))
}

func setCordon(cordoned bool) func(*cobra.Command, kubernetes.Interface, cordon.GPU) error {
	return func(command *cobra.Command, client kubernetes.Interface, gpu cordon.GPU) error {
		done, err := cordon.Set(command.Context(), client, gpu, cordoned)
		if err == nil {
			_, err = fmt.Fprintln(command.OutOrStdout(), screen.Clean(done))
		}
		return err
	}
}

func newDrainCommand(cluster *genericclioptions.ConfigFlags) *cobra.Command {
	var drainer cordon.Drainer
	var timeout time.Duration
	command := newGPUCommand(cluster, "drain", "Cordon a GPU, evict its pods and wait until their slices are gone",
		func(command *cobra.Command, client kubernetes.Interface, gpu cordon.GPU) error {
			ctx := command.Context()
			if timeout > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, timeout)
				defer cancel()
			}
			drainer.Client, drainer.Out, drainer.ErrOut = client, screen.Cleaning(command.OutOrStdout()), command.ErrOrStderr()
			return drainer.Drain(ctx, gpu)
		})
	command.PreRunE = func(*cobra.Command, []string) error {
		if timeout < 0 {
			return fmt.Errorf("--timeout is %s, and must not be negative", timeout)
		}
		return nil
	}
	flags := command.Flags()
	flags.BoolVar(&drainer.Force, "force", false, "also evict pods that no controller would recreate")
	flags.BoolVar(&drainer.DeleteEmptyDirData, "delete-emptydir-data", false, "also evict pods that have an emptyDir volume")
	flags.IntVar(&drainer.GracePeriodSeconds, "grace-period", -1, "seconds that each pod gets to end; negative means its own")
	flags.BoolVar(&drainer.DryRun, "dry-run", false, "name the pods, and change nothing")
	flags.DurationVar(&timeout, "timeout", 10*time.Minute, "how long to wait in all; 0 means for ever")
	return command
}
