package cli

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/metadata"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/screen"
)

// completionTimeout keeps a cluster that does not answer from freezing the shell.
const completionTimeout = 5 * time.Second

var (
	nodesResource = corev1.SchemeGroupVersion.WithResource("nodes")
	podsResource  = corev1.SchemeGroupVersion.WithResource("pods")
	jobsResource  = batchv1.SchemeGroupVersion.WithResource("jobs")
)

// completeFlag panics if the command has no such flag.
func completeFlag(command *cobra.Command, name string, complete cobra.CompletionFunc) {
	if err := command.RegisterFlagCompletionFunc(name, complete); err != nil {
		panic(err)
	}
}

// completing offers the candidates that start with what was typed. A completion has
// nowhere to show an error, so candidates returns none then.
func completing(candidates func(ctx context.Context, args []string, typed string) []string) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		return slices.DeleteFunc(candidates(ctx, args, typed), func(candidate string) bool { return !strings.HasPrefix(candidate, typed) }),
			cobra.ShellCompDirectiveNoFileComp
	}
}

func completeContexts(cluster *genericclioptions.ConfigFlags) cobra.CompletionFunc {
	return completing(func(context.Context, []string, string) []string {
		config, _ := cluster.ToRawKubeConfigLoader().RawConfig()
		return slices.Sorted(maps.Keys(config.Contexts))
	})
}

func completeNamespaces(cluster *genericclioptions.ConfigFlags) cobra.CompletionFunc {
	return completing(func(ctx context.Context, _ []string, _ string) []string {
		return listNames(ctx, cluster, corev1.SchemeGroupVersion.WithResource("namespaces"), "", "")
	})
}

func completeNodes(cluster *genericclioptions.ConfigFlags) cobra.CompletionFunc {
	return completing(func(ctx context.Context, args []string, _ string) []string {
		return slices.DeleteFunc(listNames(ctx, cluster, nodesResource, "", ""), func(name string) bool { return slices.Contains(args, name) })
	})
}

// completeSubject completes POD, pod/POD and job/JOB.
func completeSubject(cluster *genericclioptions.ConfigFlags) cobra.CompletionFunc {
	return completing(func(ctx context.Context, args []string, typed string) []string {
		namespace, err := currentNamespace(cluster)
		switch {
		case err != nil || len(args) > 0:
			return nil
		case strings.HasPrefix(typed, "job/"):
			return listNames(ctx, cluster, jobsResource, namespace, "job/")
		case strings.HasPrefix(typed, "pod/"):
			return listNames(ctx, cluster, podsResource, namespace, "pod/")
		default:
			return listNames(ctx, cluster, podsResource, namespace, "")
		}
	})
}

// completeGPU completes NODE GPU.
func completeGPU(cluster *genericclioptions.ConfigFlags) cobra.CompletionFunc {
	return completing(func(ctx context.Context, args []string, typed string) (gpus []string) {
		if len(args) == 0 {
			return listNames(ctx, cluster, nodesResource, "", "")
		}
		client, err := connect(cluster)
		if err != nil || len(args) > 1 {
			return nil
		}
		node, err := client.CoreV1().Nodes().Get(ctx, args[0], metav1.GetOptions{})
		if err != nil {
			return nil
		}
		report, _ := api.ReportOf(node)
		for _, gpu := range report.GPUs {
			name := strconv.Itoa(gpu.Index)
			if strings.HasPrefix(typed, "G") {
				name = gpu.UUID
			}
			gpus = append(gpus, cobra.CompletionWithDesc(screen.Clean(name), screen.Clean(gpu.Product+", "+string(gpu.State))))
		}
		return gpus
	})
}

func listNames(ctx context.Context, cluster *genericclioptions.ConfigFlags, resource schema.GroupVersionResource, namespace, prefix string) (names []string) {
	client, err := connectWith(cluster, metadata.NewForConfig)
	if err != nil {
		return nil
	}
	list, err := client.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	for _, item := range list.Items {
		names = append(names, prefix+item.Name)
	}
	return names
}
