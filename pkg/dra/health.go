package dra

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"

	"github.com/migslice/migslice/pkg/api"
)

// healthInterval is well within the 30 s after which the kubelet forgets a device's health.
const healthInterval = 10 * time.Second

// sliceHealth is a slice that a claim has, and what is wrong with it, if anything.
type sliceHealth struct {
	record
	trouble string
}

func (h *host) sliceHealth() (all []sliceHealth) {
	for _, gpu := range h.allGPUs() {
		seen, _ := gpu.view()
		for _, r := range seen.records {
			switch {
			case r.Stuck:
			case r.Lost:
				all = append(all, sliceHealth{r, fmt.Sprintf("slice %s no longer exists: GPU %d was reset, or someone destroyed it", api.DeviceName(r.Slice), gpu.index)})
			case seen.State == api.GPUUnhealthy:
				all = append(all, sliceHealth{r, fmt.Sprintf("GPU %d of node %s is unhealthy: %s", gpu.index, h.NodeName, seen.Message)})
			default:
				all = append(all, sliceHealth{record: r})
			}
		}
	}
	return all
}

func (p *plugin) WatchHealthStatus(ctx context.Context, reports chan<- kubeletplugin.DeviceHealthReport) error {
	var last []sliceHealth
	var sent time.Time
	for ctx.Err() == nil {
		changed := p.changed.next()
		if current := p.sliceHealth(); !slices.Equal(current, last) || time.Since(sent) >= healthInterval {
			last, sent = current, time.Now()
			var report kubeletplugin.DeviceHealthReport
			for _, slice := range current {
				device := kubeletplugin.DeviceHealth{
					PoolName: p.NodeName, DeviceName: api.DeviceName(slice.Slice), Health: kubeletplugin.HealthStatusHealthy, LastUpdated: sent,
				}
				if slice.trouble != "" {
					device.Health, device.Message = kubeletplugin.HealthStatusUnhealthy, slice.trouble
				}
				report.Devices = append(report.Devices, device)
			}
			select {
			case reports <- report:
			case <-ctx.Done():
			}
		}
		pause(ctx, changed, healthInterval-time.Since(sent))
	}
	return nil
}

// teller returns a step that tells pods of trouble with their slices, once.
func (p *plugin) teller() func(context.Context) error {
	told := sets.New[sliceHealth]()
	return func(ctx context.Context) (err error) {
		current := p.sliceHealth()
		for _, slice := range current {
			if slice.trouble == "" || told.Has(slice) {
				continue
			}
			tellErr := p.tell(ctx, slice)
			if err = errors.Join(err, tellErr); tellErr == nil {
				told.Insert(slice)
			}
		}
		told = told.Intersection(sets.New(current...))
		return err
	}
}

// tell ends the pods of a lost slice, as their device files will open whichever slice
// gets its IDs next.
func (p *plugin) tell(ctx context.Context, slice sliceHealth) error {
	if slice.Lost {
		if err := p.specs.remove(slice.Claim.UID); err != nil {
			return err
		}
	}
	// A record that was rebuilt from an old CDI spec has only the claim's UID.
	if slice.Claim.Name == "" {
		return nil
	}
	claim, err := p.allocatedClaim(ctx, slice.Claim)
	if claim == nil {
		return err
	}
	reason := "GPU" + string(api.GPUUnhealthy)
	if slice.Lost {
		reason = api.ReasonSliceFailed
		if err := p.reportFailure(ctx, slice.Claim, slice.Slice, slice.trouble); err != nil {
			return err
		}
	}
	p.warnPods(claim, reason, slice.trouble)
	return nil
}

func (p *plugin) warnPods(claim *resourceapi.ResourceClaim, reason, message string) {
	for _, consumer := range claim.Status.ReservedFor {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: claim.Namespace, Name: consumer.Name, UID: consumer.UID}}
		p.events.Event(pod, corev1.EventTypeWarning, reason, message)
	}
}
