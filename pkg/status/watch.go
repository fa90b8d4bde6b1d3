package status

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	resourceinformers "k8s.io/client-go/informers/resource/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/migslice/migslice/pkg/inventory"
)

// frameGap is the least time between two overviews. A burst of changes shows as one.
const frameGap = 250 * time.Millisecond

// Watch calls show with the answer to the query, and again whenever that changes. It
// returns nil when ctx ends.
func (q Query) Watch(ctx context.Context, client kubernetes.Interface, show func(Overview) error) error {
	// The lists also find out what the user may see.
	snapshot, err := q.gather(ctx, client)
	if err != nil {
		return err
	}
	watching, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	m := q.newMirror(client, snapshot.Denied)
	if err := m.start(watching, fail); err != nil {
		return err
	}
	for shown := (Overview{}); ; snapshot = m.snapshot() {
		overview, err := q.Build(snapshot)
		if err == nil && !reflect.DeepEqual(overview, shown) {
			shown, err = overview, show(overview)
		}
		if err != nil {
			return err
		}
		if !m.awaitChange(watching) {
			break
		}
	}
	if err := context.Cause(watching); !errors.Is(err, context.Cause(ctx)) {
		return err
	}
	return nil
}

// mirror keeps the objects of a snapshot up to date.
type mirror struct {
	informers []cache.SharedIndexInformer
	denied    Denied
	changed   chan struct{}
}

func (q Query) newMirror(client kubernetes.Interface, denied Denied) *mirror {
	selecting := func(selector string) func(*metav1.ListOptions) {
		return func(options *metav1.ListOptions) { options.FieldSelector = selector }
	}
	namespace := metav1.NamespaceAll
	if denied.OtherNamespaces {
		namespace = q.own()
	}
	m := &mirror{denied: denied, changed: make(chan struct{}, 1), informers: []cache.SharedIndexInformer{
		coreinformers.NewFilteredPodInformer(client, namespace, 0, nil, selecting(q.podSelector())),
		resourceinformers.NewResourceClaimInformer(client, namespace, 0, nil),
	}}
	if !denied.ResourceSlices {
		offers := resourceinformers.NewFilteredResourceSliceInformer(client, 0, nil, selecting(inventory.Selector.String()))
		// This fails only once an informer has started.
		_ = offers.SetTransform(inventory.Compact)
		m.informers = append(m.informers, offers)
	}
	if !denied.Nodes {
		m.informers = append(m.informers, coreinformers.NewNodeInformer(client, 0, nil))
	}
	// The watches may start from a later state than the lists showed.
	m.notify()
	return m
}

func (m *mirror) notify() {
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

// start calls fail on an error that trying again does not mend.
func (m *mirror) start(ctx context.Context, fail func(error)) error {
	onError := func(ctx context.Context, reflector *cache.Reflector, err error) {
		if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
			fail(fmt.Errorf("watch: %w", err))
		} else if ctx.Err() == nil {
			cache.DefaultWatchErrorHandler(ctx, reflector, err)
		}
	}
	for _, informer := range m.informers {
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: func(any) { m.notify() }, UpdateFunc: func(_, _ any) { m.notify() }, DeleteFunc: func(any) { m.notify() },
		})
		if err := errors.Join(err, informer.SetWatchErrorHandlerWithContext(onError)); err != nil {
			return err
		}
		go informer.RunWithContext(ctx)
	}
	return nil
}

// awaitChange returns false if ctx ends first.
func (m *mirror) awaitChange(ctx context.Context) bool {
	for _, informer := range m.informers {
		if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			return false
		}
	}
	select {
	case <-time.After(frameGap):
	case <-ctx.Done():
	}
	select {
	case <-m.changed:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (m *mirror) snapshot() Snapshot {
	s := Snapshot{Denied: m.denied}
	for _, informer := range m.informers {
		for _, object := range informer.GetStore().List() {
			switch object := object.(type) {
			case *corev1.Pod:
				s.Pods = append(s.Pods, object)
			case *resourceapi.ResourceClaim:
				s.Claims = append(s.Claims, object)
			case *resourceapi.ResourceSlice:
				s.ResourceSlices = append(s.ResourceSlices, object)
			case *corev1.Node:
				s.Nodes = append(s.Nodes, object)
			}
		}
	}
	return s
}
