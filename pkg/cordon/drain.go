package cordon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kubectl/pkg/drain"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/inventory"
	"github.com/migslice/migslice/pkg/screen"
)

const (
	pollInterval = 500 * time.Millisecond
	// evictionRetryDelay is how soon an eviction that a disruption budget refused is
	// tried again.
	evictionRetryDelay = 2 * time.Second
)

// Drainer empties a GPU. Its options mean what those of `kubectl drain` do.
type Drainer struct {
	Client             kubernetes.Interface
	Force              bool
	DeleteEmptyDirData bool
	// GracePeriodSeconds, if negative, leaves each pod its own.
	GracePeriodSeconds int
	// DryRun only names the pods.
	DryRun      bool
	Out, ErrOut io.Writer
}

// Drain cordons the GPU, evicts its pods and waits until no claim has a slice of it.
// The GPU stays cordoned, also after an error.
func (d Drainer) Drain(ctx context.Context, gpu GPU) error {
	if d.DryRun {
		return d.rehearse(ctx, gpu)
	}
	done, err := Set(ctx, d.Client, gpu, true)
	if err != nil {
		return err
	}
	fmt.Fprintln(d.Out, done)

	// Until the plugin has withdrawn the GPU, an evicted pod's successor could land on it.
	if err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		return d.withdrawn(ctx, gpu)
	}); err != nil {
		return fmt.Errorf("wait for the plugin on %s to withdraw the GPU (`kubectl migslice doctor` checks it): %w", gpu.Node, err)
	}
	// More than one round is needed for a pod that was allocated, but not yet bound.
	var left tenants
	if err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		now, err := d.tenants(ctx, gpu)
		if err != nil {
			return false, err
		}
		left = now
		return len(left.claims) == 0, d.evict(ctx, left.pods)
	}); err != nil && ctx.Err() != nil && len(left.claims) > 0 {
		return fmt.Errorf("gave up on %s, which stays cordoned and still has %s", gpu, left)
	} else if err != nil {
		return fmt.Errorf("%s is cordoned, but not drained: %w", gpu, err)
	}

	report, err := d.report(ctx, gpu)
	if err != nil {
		return err
	}
	for _, withheld := range report.Withheld {
		if withheld.Reason != api.WithheldFailing {
			fmt.Fprintf(d.ErrOut, "Warning: a %s slice is left at slot %d (%s)\n", withheld.Profile, withheld.Start, withheld.Reason)
		}
	}
	fmt.Fprintln(d.Out, gpu, "drained")
	return nil
}

func (d Drainer) rehearse(ctx context.Context, gpu GPU) error {
	found, err := d.tenants(ctx, gpu)
	if err != nil {
		return err
	}
	fmt.Fprintln(d.Out, gpu, "cordoned (dry run)")
	if err := d.objections(found.pods); err != nil {
		return err
	}
	for _, pod := range found.pods {
		fmt.Fprintf(d.Out, "evicting pod %s (dry run)\n", podName(pod))
	}
	return nil
}

// withdrawn goes by the ResourceSlices, as the allocator does.
func (d Drainer) withdrawn(ctx context.Context, gpu GPU) (bool, error) {
	published, err := d.Client.ResourceV1().ResourceSlices().List(ctx, metav1.ListOptions{
		FieldSelector: fields.AndSelectors(inventory.Selector, fields.OneTermEqualSelector(resourceapi.ResourceSliceSelectorNodeName, gpu.Node)).String(),
	})
	if err != nil {
		return false, fmt.Errorf("list ResourceSlices: %w", err)
	}
	pool := inventory.Pool{}
	for _, slice := range published.Items {
		pool[slice.Name] = &slice
	}
	return !slices.ContainsFunc(pool.GPUs(), func(offered geometry.GPU) bool { return offered.Index == gpu.Index }), nil
}

// report returns the zero value for a GPU that its node no longer has.
func (d Drainer) report(ctx context.Context, gpu GPU) (api.GPUReport, error) {
	node, err := d.Client.CoreV1().Nodes().Get(ctx, gpu.Node, metav1.GetOptions{})
	if err != nil {
		return api.GPUReport{}, err
	}
	report, err := api.ReportOf(node)
	if i := slices.IndexFunc(report.GPUs, func(other api.GPUReport) bool { return other.UUID == gpu.UUID }); i >= 0 {
		return report.GPUs[i], nil
	}
	return api.GPUReport{}, err
}

// tenants are the claims that have slices of a GPU, and their bound, unfinished pods.
type tenants struct {
	claims []string
	pods   []corev1.Pod
}

func (t tenants) String() string {
	if len(t.pods) == 0 {
		return "the slices of ResourceClaim " + screen.Some(t.claims)
	}
	return "pod " + screen.Some(namesOf(t.pods, func(corev1.Pod) bool { return true }))
}

func (d Drainer) tenants(ctx context.Context, gpu GPU) (tenants, error) {
	claims, err := d.Client.ResourceV1().ResourceClaims(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return tenants{}, fmt.Errorf("list ResourceClaims: %w", err)
	}
	pods, err := d.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("spec.nodeName", gpu.Node).String(),
	})
	if err != nil {
		return tenants{}, fmt.Errorf("list pods: %w", err)
	}
	return tenantsOf(gpu, claims.Items, pods.Items), nil
}

func tenantsOf(gpu GPU, claims []resourceapi.ResourceClaim, podsOfNode []corev1.Pod) (found tenants) {
	users := sets.New[types.UID]()
	for _, claim := range claims {
		devices, _ := api.AllocatedDevices(&claim)
		if slices.ContainsFunc(devices, func(device api.AllocatedDevice) bool { return device.Node == gpu.Node && device.GPU == gpu.Index }) {
			found.claims = append(found.claims, claim.Namespace+"/"+claim.Name)
			for _, consumer := range claim.Status.ReservedFor {
				users.Insert(consumer.UID)
			}
		}
	}
	for _, pod := range podsOfNode {
		if users.Has(pod.UID) && !api.Ended(&pod) {
			found.pods = append(found.pods, pod)
		}
	}
	return found
}

// evict touches no pod if there is an objection to any. It returns when all are gone.
func (d Drainer) evict(ctx context.Context, pods []corev1.Pod) error {
	if err := d.objections(pods); err != nil {
		return err
	}
	helper := drain.Helper{
		Ctx: ctx, Client: d.Client, Out: d.Out, ErrOut: d.ErrOut,
		GracePeriodSeconds: d.GracePeriodSeconds, EvictErrorRetryDelay: evictionRetryDelay,
	}
	return helper.DeleteOrEvictPods(pods)
}

// objections are those of `kubectl drain`, whose own filters take in the whole node. A
// DaemonSet's pod is none here: its successor can have another GPU.
func (d Drainer) objections(pods []corev1.Pod) error {
	var errs []error
	object := func(overridden bool, format string, applies func(corev1.Pod) bool) {
		names := namesOf(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil && applies(pod) })
		if !overridden && len(names) > 0 {
			errs = append(errs, fmt.Errorf(format, screen.Some(names)))
		}
	}
	object(d.Force, "no controller would recreate pod %s; --force evicts it all the same", func(pod corev1.Pod) bool {
		return metav1.GetControllerOf(&pod) == nil
	})
	object(d.DeleteEmptyDirData, "pod %s would lose its emptyDir data; --delete-emptydir-data evicts it all the same", func(pod corev1.Pod) bool {
		return slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.EmptyDir != nil })
	})
	return errors.Join(errs...)
}

func namesOf(pods []corev1.Pod, matches func(corev1.Pod) bool) (names []string) {
	for _, pod := range pods {
		if matches(pod) {
			names = append(names, podName(pod))
		}
	}
	return names
}

func podName(pod corev1.Pod) string {
	return pod.Namespace + "/" + pod.Name
}
