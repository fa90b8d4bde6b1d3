package status

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// Query says what to report on.
type Query struct {
	// Namespace, unless it is empty, is the only one whose pods are named.
	Namespace string
	// Home stands in for an empty Namespace if the user may not see all namespaces.
	Home string
	// Nodes, if any, are the only ones whose GPUs and slices are reported.
	Nodes []string
	// SkipWaiting leaves out the pods that are not bound, which can be very many.
	SkipWaiting bool
}

// Snapshot is the objects that an [Overview] is built from.
type Snapshot struct {
	// Pods must include those in the phase Pending.
	Pods           []*corev1.Pod
	Claims         []*resourceapi.ResourceClaim
	ResourceSlices []*resourceapi.ResourceSlice
	// Twins are nodes whose ResourceSlices are left out.
	Twins  Twins
	Nodes  []*corev1.Node
	Denied Denied
}

// Denied is what the user may not list.
type Denied struct {
	OtherNamespaces, ResourceSlices, Nodes bool
}

// Read reports on one namespace, or on all if namespace is empty.
func Read(ctx context.Context, client kubernetes.Interface, namespace string) (Overview, error) {
	return Query{Namespace: namespace}.Read(ctx, client)
}

// Read answers the query, with as much as the user may see.
func (q Query) Read(ctx context.Context, client kubernetes.Interface) (Overview, error) {
	snapshot, err := q.gather(ctx, client)
	if err != nil {
		return Overview{}, err
	}
	return q.Build(snapshot)
}

// gather lists all namespaces even for a query about one, because what fits depends
// on everybody's slices.
func (q Query) gather(ctx context.Context, client kubernetes.Interface) (Snapshot, error) {
	var s Snapshot
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		s.Pods, s.Claims, err = q.listUsers(ctx, client, metav1.NamespaceAll)
		if s.Denied.OtherNamespaces = apierrors.IsForbidden(err); !s.Denied.OtherNamespaces {
			return err
		}
		if own := q.own(); own != "" {
			s.Pods, s.Claims, err = q.listUsers(ctx, client, own)
		}
		if apierrors.IsForbidden(err) && q.Namespace == "" {
			return fmt.Errorf("%w; name a namespace with -n", err)
		}
		return err
	})
	group.Go(func() error {
		list, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err == nil {
			s.Nodes = Pointers(list.Items)
		} else if s.Denied.Nodes = apierrors.IsForbidden(err); !s.Denied.Nodes {
			return fmt.Errorf("list nodes: %w", err)
		}
		s.ResourceSlices, s.Twins, err = q.listOffers(ctx, client, s.Nodes)
		if s.Denied.ResourceSlices = apierrors.IsForbidden(err); err != nil && !s.Denied.ResourceSlices {
			return fmt.Errorf("list ResourceSlices: %w", err)
		}
		return nil
	})
	err := group.Wait()
	return s, err
}

func (q Query) listUsers(ctx context.Context, client kubernetes.Interface, namespace string) (pods []*corev1.Pod, claims []*resourceapi.ResourceClaim, err error) {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		list, err := client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{FieldSelector: q.podSelector()})
		if err != nil {
			return fmt.Errorf("list pods: %w", err)
		}
		pods = Pointers(list.Items)
		return nil
	})
	group.Go(func() error {
		list, err := client.ResourceV1().ResourceClaims(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return fmt.Errorf("list ResourceClaims: %w", err)
		}
		claims = Pointers(list.Items)
		return nil
	})
	err = group.Wait()
	return pods, claims, err
}

// own returns the namespace to make do with where the others are denied.
func (q Query) own() string {
	return cmp.Or(q.Namespace, q.Home)
}

func (q Query) podSelector() string {
	if q.SkipWaiting {
		return "status.phase=Pending,spec.nodeName!="
	}
	return "status.phase=Pending"
}

// Pointers returns the address of each item of a list.
func Pointers[T any](items []T) []*T {
	pointers := make([]*T, len(items))
	for i := range items {
		pointers[i] = &items[i]
	}
	return pointers
}
