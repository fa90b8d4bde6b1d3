// Package kubelet stands in for the kubelet. It calls a DRA plugin as the real
// one does and reports on pods, but runs no container.
package kubelet

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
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
	Behaviour
}

// Behaviour is what a test can change about the kubelets.
type Behaviour struct {
	// PrepareRetryDelay is by default as long as the real kubelet's, so that a Prepare
	// which fails where it should have waited is not overlooked.
	PrepareRetryDelay time.Duration
	// Serialize makes one call to a node's plugin at a time, as a lock per node would.
	Serialize bool
	// OnRun is told when a pod's containers start, with the environment that CDI gives
	// them. What it returns is called when they stop.
	OnRun func(pod *corev1.Pod, env []string) (stopped func())
}

// Kubelet is the stand-in for one node.
type Kubelet struct {
	Config
	client kubernetes.Interface
	power  power
	plugin plugin
	users  claimUsers
}

// Register creates the Node, and the directory in which a plugin announces itself.
func Register(ctx context.Context, client kubernetes.Interface, config Config) (*Kubelet, error) {
	k := &Kubelet{Config: config, client: client}
	k.plugin.calls = semaphore.NewWeighted(math.MaxInt64)
	if config.Serialize {
		k.plugin.calls = semaphore.NewWeighted(1)
	}
	k.power.on()
	if err := os.MkdirAll(k.registryDir(), 0o750); err != nil {
		return nil, err
	}
	// kube-controller-manager ignores the renewals of a lease that it first saw without a time.
	_, err := client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Create(ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: config.NodeName}, Spec: coordinationv1.LeaseSpec{RenewTime: new(metav1.NowMicro())},
	}, metav1.CreateOptions{})
	if err := errors.Join(err, k.CreateNode(ctx)); err != nil {
		return nil, fmt.Errorf("register %s: %w", config.NodeName, err)
	}
	return k, nil
}

// CreateNode does what a kubelet does that starts and finds no Node.
func (k *Kubelet) CreateNode(ctx context.Context) error {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("64"),
		corev1.ResourceMemory:           resource.MustParse("512Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("1Ti"),
		corev1.ResourcePods:             resource.MustParse("110"),
	}
	_, err := k.client.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:   k.NodeName,
			Labels: map[string]string{corev1.LabelHostname: k.NodeName, corev1.LabelOSStable: "linux"},
		},
		Status: corev1.NodeStatus{
			Capacity:    capacity,
			Allocatable: capacity,
			Conditions:  ready(),
		},
	}, metav1.CreateOptions{})
	return err
}

func ready() []corev1.NodeCondition {
	return []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now()}}
}

// reassure is for a node that kube-controller-manager has given up on, as after an outage.
func (k *Kubelet) reassure(ctx context.Context) error {
	node, err := k.client.CoreV1().Nodes().Get(ctx, k.NodeName, metav1.GetOptions{ResourceVersion: "0"})
	if err == nil && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Reason == "NodeStatusUnknown" }) {
		node.Status.Conditions = ready()
		_, err = k.client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
	}
	return unlessGone(err)
}

func (k *Kubelet) registryDir() string {
	return filepath.Join(k.RootDir, "plugins_registry")
}

func (k *Kubelet) heartbeat(ctx context.Context) {
	renewal := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, time.Now().Format(metav1.RFC3339Micro))
	_, err := k.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Patch(ctx, k.NodeName, types.MergePatchType, renewal, metav1.PatchOptions{})
	if err := errors.Join(err, k.reassure(ctx)); err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Could not send a heartbeat", "node", k.NodeName)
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
	workers := map[types.UID]*podWorker{}
	observe := func(pod *corev1.Pod) {
		k := byNode[pod.Spec.NodeName]
		if k == nil {
			return
		}
		if workers[pod.UID] == nil {
			w := newPodWorker(ctx, k, pod)
			workers[pod.UID] = w
			group.Go(func() { w.run(ctx) })
		}
		workers[pod.UID].update(pod)
	}
	forget := func(pod *corev1.Pod) {
		if w := workers[pod.UID]; w != nil {
			w.markDeleted()
			delete(workers, pod.UID)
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
