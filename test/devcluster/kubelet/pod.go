package kubelet

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/klog/v2"
	drapb "k8s.io/kubelet/pkg/apis/dra/v1"
	"tags.cncf.io/container-device-interface/pkg/cdi"
)

const retryDelay = time.Second

// podWorker takes one pod through its life.
type podWorker struct {
	*Kubelet
	pod *corev1.Pod
	// claims have been sent to the plugin, whatever it answered.
	claims  []*drapb.Claim
	started metav1.Time

	// deleted ends when the pod is, and wanted also at the pod's deadline.
	deleted, wanted     context.Context
	markDeleted, expire context.CancelFunc
}

func newPodWorker(ctx context.Context, k *Kubelet, pod *corev1.Pod) *podWorker {
	w := &podWorker{Kubelet: k, pod: pod, started: metav1.Now()}
	w.deleted, w.markDeleted = context.WithCancel(ctx)
	w.wanted, w.expire = context.WithCancel(w.deleted)
	return w
}

func (w *podWorker) update(pod *corev1.Pod) {
	if pod.DeletionTimestamp != nil {
		w.markDeleted()
	}
	if seconds := pod.Spec.ActiveDeadlineSeconds; seconds != nil {
		time.AfterFunc(time.Until(w.started.Add(time.Duration(*seconds)*time.Second)), w.expire)
	}
}

// run follows the real kubelet's order: prepare, run, unprepare, and only then
// report the end.
func (w *podWorker) run(ctx context.Context) {
	outcome := w.live(ctx)
	if unused := w.users.leave(w.pod.UID, w.claims); len(unused) > 0 {
		w.persist(ctx, func() error { return w.plugin.unprepare(ctx, unused) })
	}
	w.persist(ctx, func() error { return w.report(ctx, outcome, "") })

	<-w.deleted.Done()
	w.persist(ctx, func() error {
		return unlessGone(w.client.CoreV1().Pods(w.pod.Namespace).Delete(ctx, w.pod.Name,
			metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &w.pod.UID}}))
	})
}

// live prepares the pod anew in each boot.
func (w *podWorker) live(ctx context.Context) corev1.PodPhase {
	for w.wanted.Err() == nil {
		boot := w.power.boot()
		env, err := w.prepare(ctx)
		if err != nil {
			w.persist(ctx, func() error { return w.report(ctx, corev1.PodPending, err.Error()) })
			select {
			case <-time.After(cmp.Or(w.PrepareRetryDelay, time.Minute)):
			case <-boot.Done():
			case <-w.wanted.Done():
			}
		} else if outcome := w.runContainers(ctx, boot, env); outcome != corev1.PodPending {
			return outcome
		}
	}
	return corev1.PodFailed
}

// runContainers returns Pending if they are to start again after a reboot.
func (w *podWorker) runContainers(ctx, boot context.Context, env []string) corev1.PodPhase {
	w.power.running.RLock()
	defer w.power.running.RUnlock()
	if boot.Err() != nil {
		return corev1.PodPending
	}
	if w.OnRun != nil {
		defer w.OnRun(w.pod, env)()
	}
	lifetime, ending := simulate(w.pod)
	ended := time.After(lifetime)
	reporting, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(boot, cancel)()
	w.persist(reporting, func() error { return w.report(ctx, corev1.PodRunning, "") })
	var killed <-chan time.Time
	for terminated := w.wanted.Done(); ; terminated = nil {
		select {
		case <-ended:
			return ending
		case <-terminated:
			killed = time.After(timeToStop(w.pod))
		case <-killed:
			return corev1.PodFailed
		case <-ctx.Done():
			return corev1.PodFailed
		case <-boot.Done():
			if w.pod.Spec.RestartPolicy == corev1.RestartPolicyNever {
				return corev1.PodFailed
			}
			return corev1.PodPending
		}
	}
}

// prepare returns the environment that the pod's CDI devices set.
func (w *podWorker) prepare(ctx context.Context) (env []string, err error) {
	var claims []*drapb.Claim
	for _, entry := range w.pod.Spec.ResourceClaims {
		claim, err := w.reservedClaim(ctx, entry)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(claim.Status.Allocation.Devices.Results, func(result resourceapi.DeviceRequestAllocationResult) bool {
			return result.Driver == w.plugin.driver
		}) {
			claims = append(claims, &drapb.Claim{Namespace: claim.Namespace, Name: claim.Name, Uid: string(claim.UID)})
		}
	}
	if len(claims) == 0 {
		return nil, nil
	}
	w.claims = claims
	w.users.join(w.pod.UID, claims)
	devices, err := w.plugin.prepare(ctx, claims)
	if err != nil {
		return nil, err
	}
	return w.resolve(claims, devices)
}

// resolve reads only the specs that are named after the claims. A runtime has the others cached.
func (w *podWorker) resolve(claims []*drapb.Claim, devices []string) (env []string, _ error) {
	known := map[string]*cdi.Device{}
	for _, claim := range claims {
		paths, _ := filepath.Glob(filepath.Join(w.CDIDir, "*"+claim.GetUid()+".json"))
		for _, path := range paths {
			spec, err := cdi.ReadSpec(path, 0)
			if err != nil {
				return nil, err
			}
			for _, device := range spec.Devices {
				known[spec.Kind+"="+device.Name] = spec.GetDevice(device.Name)
			}
		}
	}
	for _, device := range devices {
		if known[device] == nil {
			return nil, fmt.Errorf("unresolvable CDI device %s", device)
		}
		env = append(env, known[device].ContainerEdits.Env...)
	}
	return env, nil
}

func (w *podWorker) reservedClaim(ctx context.Context, entry corev1.PodResourceClaim) (*resourceapi.ResourceClaim, error) {
	name, mustOwn, err := resourceclaim.Name(w.pod, &entry)
	if err != nil {
		return nil, err
	}
	claim, err := w.client.ResourceV1().ResourceClaims(w.pod.Namespace).Get(ctx, *name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if !resourceclaim.IsReservedForPod(w.pod, claim, false) {
		return nil, fmt.Errorf("the pod is not allowed to use ResourceClaim %s", claim.Name)
	}
	if mustOwn {
		err = resourceclaim.IsForPod(w.pod, claim, false)
	}
	return claim, err
}

// persist repeats a step until it works or the kubelet stops.
func (w *podWorker) persist(ctx context.Context, step func() error) {
	_ = wait.PollUntilContextCancel(ctx, retryDelay, true, func(ctx context.Context) (bool, error) {
		err := step()
		if err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "The kubelet will try again", "pod", klog.KObj(w.pod))
		}
		return err == nil, nil
	})
}

// unlessGone ignores that the pod no longer exists under its UID.
func unlessGone(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
