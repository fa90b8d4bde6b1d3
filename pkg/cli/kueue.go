package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/inventory"
	"github.com/migslice/migslice/pkg/kueue"
)

func newKueueConfigCommand(cluster *genericclioptions.ConfigFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "kueue-config [PROFILE...]",
		Short: "Print the configuration that makes Kueue charge for slices",
		Long: `Print the part of Kueue's configuration that makes it charge plain pods for
their slices: for the profiles named, or for all in the cluster.`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			profiles, err := namedProfiles(args)
			if err == nil && len(args) == 0 {
				profiles, err = offeredProfiles(command.Context(), cluster)
			}
			if err != nil {
				return err
			}
			if profiles.Len() > kueue.MaxMappings {
				return fmt.Errorf("there are %d profiles, and Kueue maps at most %d; name some of %v", profiles.Len(), kueue.MaxMappings, sets.List(profiles))
			}
			_, err = fmt.Fprint(command.OutOrStdout(), kueue.Config(profiles.UnsortedList()))
			return err
		},
	}
}

// namedProfiles takes each spelling: 1g.5gb+me, 1g.5gb.me or nvidia.com/mig-1g.5gb.me.
func namedProfiles(names []string) (sets.Set[geometry.Profile], error) {
	profiles := sets.New[geometry.Profile]()
	for _, name := range names {
		profile, err := api.ResourceProfile(corev1.ResourceName(strings.Replace(name, "+", ".", 1)))
		if err != nil {
			return nil, err
		}
		profiles.Insert(profile)
	}
	return profiles, nil
}

func offeredProfiles(ctx context.Context, cluster *genericclioptions.ConfigFlags) (sets.Set[geometry.Profile], error) {
	client, err := connect(cluster)
	if err != nil {
		return nil, err
	}
	published, err := client.ResourceV1().ResourceSlices().List(ctx, metav1.ListOptions{FieldSelector: inventory.Selector.String()})
	if err != nil {
		return nil, fmt.Errorf("list ResourceSlices: %w", err)
	}
	profiles := sets.New[geometry.Profile]()
	for _, slice := range published.Items {
		profiles.Insert(inventory.Profiles(&slice)...)
	}
	if profiles.Len() == 0 {
		return nil, errors.New("no node offers a MIG profile; name the profiles instead")
	}
	return profiles, nil
}
