//go:build !installed

package e2e

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/mig/emulator"
)

// witness checks the promises that hold at every moment.
type witness struct {
	t        *testing.T
	machines map[string]*emulator.Machine

	mutex sync.Mutex
	ran   sets.Set[types.UID]
	users map[usedSlice]string
	// resets has when each GPU last was, which takes the slices of its pods.
	resets map[*emulator.GPU]time.Time
}

// usedSlice is one compute instance. No other ever has its serial.
type usedSlice struct {
	gpu    *emulator.GPU
	serial int
}

func newWitness(t *testing.T) *witness {
	return &witness{t: t, ran: sets.New[types.UID](), users: map[usedSlice]string{}, resets: map[*emulator.GPU]time.Time{}}
}

// onRun checks that a pod's slices exist and are its alone, and later that they have lasted.
func (w *witness) onRun(pod *corev1.Pod, env []string) func() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.ran.Insert(pod.UID)
	complain := func(gpu *emulator.GPU, what string) {
		if w.resets[gpu].Before(api.Condition(pod, corev1.PodScheduled).LastTransitionTime.Time) {
			w.t.Errorf("At %s, pod %s on %s with %v %s", time.Now().Format(time.StampMilli), pod.Name, pod.Spec.NodeName, env, what)
		}
	}
	if len(env) == 0 {
		w.t.Errorf("Pod %s runs without a slice", pod.Name)
	}
	var used []usedSlice
	for _, variable := range env {
		var index, start int
		var uuid string
		if _, err := fmt.Sscanf(variable, "MIGSLICE_GPU%d_SLOT%d=%s", &index, &start, &uuid); err != nil {
			w.t.Error(err)
		}
		gpu := w.machines[pod.Spec.NodeName].GPUs()[index]
		slice, found := w.find(gpu, func(i emulator.Instance) bool { return i.Start == start && i.Compute[0].UUID == uuid })
		if !found {
			complain(gpu, "starts without its slice")
		} else if other := w.users[slice]; other != "" {
			complain(gpu, "shares a slice with "+other)
		} else {
			w.users[slice], used = pod.Name, append(used, slice)
		}
	}
	return func() {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		for _, slice := range used {
			delete(w.users, slice)
			if _, found := w.find(slice.gpu, func(i emulator.Instance) bool { return i.Compute[0].Serial == slice.serial }); !found {
				complain(slice.gpu, "has lost a slice while it ran")
			}
		}
	}
}

func (w *witness) find(gpu *emulator.GPU, matches func(emulator.Instance) bool) (usedSlice, bool) {
	instances, err := gpu.Instances()
	if err != nil {
		w.t.Error(err)
	}
	i := slices.IndexFunc(instances, func(i emulator.Instance) bool { return len(i.Compute) > 0 && matches(i) })
	if i < 0 {
		return usedSlice{}, false
	}
	return usedSlice{gpu, instances[i].Compute[0].Serial}, true
}

func (w *witness) hasRun(pod *corev1.Pod) bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.ran.Has(pod.UID)
}

func (w *witness) reset(gpu *emulator.GPU) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	defer func() { w.resets[gpu] = time.Now() }()
	return gpu.Reset()
}

// watchAllocations looks at the claims, because the plugin would keep an overlap from
// reaching the GPU. It counts the pods that are bound and alive both before and after.
func (w *witness) watchAllocations(ctx context.Context, client kubernetes.Interface) {
	alive := func() sets.Set[types.UID] {
		uids := sets.New[types.UID]()
		if list, err := client.CoreV1().Pods(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName!="}); err == nil {
			for _, pod := range list.Items {
				if !api.Ended(&pod) {
					uids.Insert(pod.UID)
				}
			}
		}
		return uids
	}
	for ; ctx.Err() == nil; time.Sleep(300 * time.Millisecond) {
		before := alive()
		claims, err := client.ResourceV1().ResourceClaims(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
		if err != nil {
			continue
		}
		counted, taken := before.Intersection(alive()), map[string]geometry.Mask{}
		for _, claim := range claims.Items {
			if len(claim.Status.ReservedFor) == 0 || !counted.Has(claim.Status.ReservedFor[0].UID) {
				continue
			}
			devices, _ := api.AllocatedDevices(&claim)
			for _, device := range devices {
				gpu := fmt.Sprint(device.Node, "/", device.GPU)
				if taken[gpu]&device.Mask() != 0 {
					w.t.Errorf("At %s, %s of claim %s overlaps another on %s", time.Now().Format(time.StampMilli), api.DeviceName(device.Slice), claim.Name, device.Node)
				}
				taken[gpu] |= device.Mask()
			}
		}
	}
}
