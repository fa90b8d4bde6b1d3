// Package kubelet stands in for the kubelet. It calls a DRA plugin as the real
// one does and reports on pods, but runs no container.
package kubelet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

const heartbeatInterval = 10 * time.Second

// Config describes one node.
type Config struct {
	NodeName, RootDir, CDIDir string
}

// Kubelet is the stand-in for one node.
type Kubelet struct {
	Config
	client kubernetes.Interface
	lease  *coordinationv1.Lease
	plugin plugin
	users  claimUsers
}

// Register creates the Node, and the directory in which a plugin announces itself.
func Register(ctx context.Context, client kubernetes.Interface, config Config) (*Kubelet, error) {
	k := &Kubelet{Config: config, client: client}
	if err := os.MkdirAll(k.registryDir(), 0o750); err != nil {
		return nil, err
	}
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("64"),
		corev1.ResourceMemory:           resource.MustParse("512Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("1Ti"),
		corev1.ResourcePods:             resource.MustParse("110"),
	}
	_, nodeErr := client.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:   config.NodeName,
			Labels: map[string]string{corev1.LabelHostname: config.NodeName, corev1.LabelOSStable: "linux"},
		},
		Status: corev1.NodeStatus{
			Capacity:    capacity,
			Allocatable: capacity,
			Conditions: []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
			}},
		},
	}, metav1.CreateOptions{})
	var leaseErr error
	k.lease, leaseErr = client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Create(ctx,
		&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: config.NodeName}}, metav1.CreateOptions{})
	if err := errors.Join(nodeErr, leaseErr); err != nil {
		return nil, fmt.Errorf("register %s: %w", config.NodeName, err)
	}
	return k, nil
}

func (k *Kubelet) registryDir() string {
	return filepath.Join(k.RootDir, "plugins_registry")
}

func (k *Kubelet) heartbeat(ctx context.Context) {
	renewal := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, time.Now().Format(metav1.RFC3339Micro))
	_, err := k.client.CoordinationV1().Leases(k.lease.Namespace).Patch(ctx, k.lease.Name, types.MergePatchType, renewal, metav1.PatchOptions{})
	if err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Could not renew a lease", "node", k.NodeName)
	}
}

// Run serves the pods of all the kubelets, from one watch, until ctx ends.
func Run(ctx context.Context, client kubernetes.Interface, kubelets []*Kubelet) error {
	var group sync.WaitGroup
	byNode := map[string]*Kubelet{}
	for _, k := range kubelets {
		byNode[k.NodeName] = k
		group.Go(func() { wait.JitterUntilWithContext(ctx, k.heartbeat, heartbeatInterval, 0.5, true) })
		defer k.plugin.close()
	}
	defer group.Wait()

	// An informer calls a handler from one goroutine, so this needs no lock.
	terminate := map[types.UID]context.CancelFunc{}
	observe := func(pod *corev1.Pod) {
		k := byNode[pod.Spec.NodeName]
		if k == nil {
			return
		}
		if terminate[pod.UID] == nil {
			wanted, cancel := context.WithCancel(ctx)
			terminate[pod.UID] = cancel
			group.Go(func() { (&podWorker{Kubelet: k, pod: pod}).run(ctx, wanted) })
		}
		if pod.DeletionTimestamp != nil {
			terminate[pod.UID]()
		}
	}
	forget := func(pod *corev1.Pod) {
		if cancel := terminate[pod.UID]; cancel != nil {
			cancel()
			delete(terminate, pod.UID)
		}
	}
	informer := coreinformers.NewFilteredPodInformer(client, metav1.NamespaceAll, 0, nil,
		func(options *metav1.ListOptions) { options.FieldSelector = "spec.nodeName!=" })
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { observe(object.(*corev1.Pod)) },
		UpdateFunc: func(old, object any) {
			if old.(*corev1.Pod).UID != object.(*corev1.Pod).UID {
				forget(old.(*corev1.Pod))
			}
			observe(object.(*corev1.Pod))
		},
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			forget(object.(*corev1.Pod))
		},
	}); err != nil {
		return err
	}
	informer.RunWithContext(ctx)
	return nil
}
