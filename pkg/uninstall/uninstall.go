// Package uninstall takes migslice out of a cluster in an order that strands no
// pod and leaks no slice.
package uninstall

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/inventory"
	"github.com/migslice/migslice/pkg/screen"
)

const pollInterval = 500 * time.Millisecond

var managed = metav1.ListOptions{LabelSelector: api.ManagedLabel + "=true"}

// Uninstaller removes all that deleting the chart's objects would leave or break.
type Uninstaller struct {
	Client kubernetes.Interface
	// Namespace is where the chart is installed.
	Namespace  string
	DeletePods bool
	Out        io.Writer
}

// Run changes nothing if it would have to delete pods and may not.
func (u Uninstaller) Run(ctx context.Context) error {
	if _, err := u.Client.CoreV1().ServiceAccounts(u.Namespace).Get(ctx, api.AllocatorName, metav1.GetOptions{}); err != nil {
		return fmt.Errorf("look for migslice in namespace %s (-n names another): %w", u.Namespace, err)
	}
	if _, err := u.podsToDelete(ctx); err != nil {
		return err
	}
	for _, step := range []struct {
		what string
		run  func(context.Context) (pending []string, err error)
	}{
		{"Stopping the conversion of new pods", u.removeWebhook},
		{"Waiting until no pod has or wants a slice", u.drain},
		{"Stopping the webhook, the allocator and the plugins", u.stopPrograms},
		{"Removing the DeviceClasses, templates, ResourceSlices and Lease", u.removeGenerated},
		{"Removing the nodes' annotations", u.removeAnnotations},
	} {
		fmt.Fprintln(u.Out, step.what)
		if err := await(ctx, step.run); err != nil {
			return err
		}
	}
	fmt.Fprintf(u.Out, "Now remove the chart: helm uninstall migslice -n %s\n", u.Namespace)
	return nil
}

// await repeats a step until nothing is pending.
func await(ctx context.Context, step func(context.Context) ([]string, error)) error {
	var pending []string
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		now, err := step(ctx)
		if err == nil {
			pending = now
		}
		return len(now) == 0, err
	})
	if ctx.Err() != nil && len(pending) > 0 {
		return fmt.Errorf("gave up waiting for %s", screen.Some(pending))
	}
	return err
}

func podNames(pods []corev1.Pod) []string {
	var names []string
	for _, pod := range pods {
		names = append(names, "pod "+pod.Namespace+"/"+pod.Name)
	}
	return names
}

// podsToDelete returns the unfinished pods that depend on us.
func (u Uninstaller) podsToDelete(ctx context.Context) ([]corev1.Pod, error) {
	all, err := u.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list pods: %w", err)
	}
	pods := slices.DeleteFunc(all.Items, func(pod corev1.Pod) bool { return !api.Served(&pod) || api.Ended(&pod) })
	if len(pods) > 0 && !u.DeletePods {
		return nil, fmt.Errorf("slices are held or awaited by %s; let them finish, or pass --delete-pods", screen.Some(podNames(pods)))
	}
	return pods, nil
}

func (u Uninstaller) removeWebhook(ctx context.Context) ([]string, error) {
	admission := u.Client.AdmissionregistrationV1()
	return nil, errors.Join(
		client.IgnoreNotFound(admission.MutatingWebhookConfigurations().Delete(ctx, api.WebhookConfigurationName, metav1.DeleteOptions{})),
		client.IgnoreNotFound(admission.ValidatingWebhookConfigurations().Delete(ctx, api.WebhookConfigurationName, metav1.DeleteOptions{})),
	)
}

// drain ends when the kubelets, through the plugins, have destroyed all slices.
func (u Uninstaller) drain(ctx context.Context) ([]string, error) {
	pods, err := u.podsToDelete(ctx)
	if err != nil {
		return nil, err
	}
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
		// With no grace period the pod would vanish before its slice is destroyed.
		options := metav1.NewPreconditionDeleteOptions(string(pod.UID))
		options.GracePeriodSeconds = new(max(1, ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0)))
		err := u.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *options)
		if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return nil, err
		}
	}
	claims, err := u.Client.ResourceV1().ResourceClaims(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list ResourceClaims: %w", err)
	}
	pending := podNames(pods)
	for _, claim := range claims.Items {
		if devices, _ := api.AllocatedDevices(&claim); len(devices) > 0 || claim.Labels[api.ManagedLabel] == "true" {
			pending = append(pending, "ResourceClaim "+claim.Namespace+"/"+claim.Name)
		}
	}
	return pending, nil
}

// stopPrograms comes before removeGenerated, which they would undo.
func (u Uninstaller) stopPrograms(ctx context.Context) ([]string, error) {
	apps := u.Client.AppsV1()
	if err := errors.Join(
		client.IgnoreNotFound(apps.StatefulSets(u.Namespace).Delete(ctx, api.WebhookName, metav1.DeleteOptions{})),
		client.IgnoreNotFound(apps.Deployments(u.Namespace).Delete(ctx, api.AllocatorName, metav1.DeleteOptions{})),
		client.IgnoreNotFound(apps.DaemonSets(u.Namespace).Delete(ctx, api.PluginName, metav1.DeleteOptions{})),
	); err != nil {
		return nil, err
	}
	pods, err := u.Client.CoreV1().Pods(u.Namespace).List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=migslice"})
	if err != nil {
		return nil, fmt.Errorf("list migslice's pods: %w", err)
	}
	return podNames(pods.Items), nil
}

func (u Uninstaller) removeGenerated(ctx context.Context) ([]string, error) {
	resources := u.Client.ResourceV1()
	templates, err := resources.ResourceClaimTemplates(metav1.NamespaceAll).List(ctx, managed)
	if err != nil {
		return nil, fmt.Errorf("list ResourceClaimTemplates: %w", err)
	}
	errs := []error{
		resources.DeviceClasses().DeleteCollection(ctx, metav1.DeleteOptions{}, managed),
		resources.ResourceSlices().DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{FieldSelector: inventory.Selector.String()}),
		client.IgnoreNotFound(u.Client.CoordinationV1().Leases(u.Namespace).Delete(ctx, api.AllocatorName, metav1.DeleteOptions{})),
	}
	for _, template := range templates.Items {
		errs = append(errs, client.IgnoreNotFound(resources.ResourceClaimTemplates(template.Namespace).Delete(ctx, template.Name, metav1.DeleteOptions{})))
	}
	return nil, errors.Join(errs...)
}

func (u Uninstaller) removeAnnotations(ctx context.Context) ([]string, error) {
	nodes, err := u.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	for _, node := range nodes.Items {
		bare := node.DeepCopy()
		maps.DeleteFunc(bare.Annotations, func(key, _ string) bool { return key == api.GPUsAnnotation || strings.HasPrefix(key, api.CordonPrefix) })
		if len(bare.Annotations) == len(node.Annotations) {
			continue
		}
		patch, err := client.MergeFrom(&node).Data(bare)
		if err == nil {
			_, err = u.Client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		}
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	return nil, nil
}
