package webhook

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/quota"
)

// checkQuota refuses, as the API server does, a pod that never reaches the
// allocator. The API server's own check does not count the converted pods.
func (c *watchedCluster) checkQuota(ctx context.Context, namespace string, pod *corev1.Pod) error {
	limits := quota.OfLimits(pod)
	if len(limits) == 0 {
		return nil
	}
	all, err := c.client.CoreV1().ResourceQuotas(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("list the ResourceQuotas: %w", err)
	}
	quotas := slices.DeleteFunc(all.Items, func(q corev1.ResourceQuota) bool { return !quota.LimitsSlices(&q) || !quota.InScope(&q, pod) })
	if len(quotas) == 0 {
		return nil
	}
	holders, err := c.holders(ctx, namespace)
	if err != nil {
		return fmt.Errorf("count the namespace's slices: %w", err)
	}
	for _, q := range quotas {
		if exceeded := quota.Exceeded(&q, quota.Used(&q, holders), limits); exceeded != "" {
			return errors.New("exceeded quota: " + exceeded)
		}
	}
	return nil
}

func (c *watchedCluster) holders(ctx context.Context, namespace string) ([]quota.Holder, error) {
	pods, podsErr := c.client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	claims, claimsErr := c.client.ResourceV1().ResourceClaims(namespace).List(ctx, metav1.ListOptions{})
	if err := errors.Join(podsErr, claimsErr); err != nil {
		return nil, err
	}
	devicesOfPod := map[types.UID][]api.AllocatedDevice{}
	for _, claim := range claims.Items {
		devices, err := api.AllocatedDevices(&claim)
		if err != nil {
			return nil, err
		}
		for _, consumer := range claim.Status.ReservedFor {
			devicesOfPod[consumer.UID] = append(devicesOfPod[consumer.UID], devices...)
		}
	}
	var holders []quota.Holder
	for _, pod := range pods.Items {
		if !api.Ended(&pod) {
			holders = append(holders, quota.Holder{Pod: &pod, Limits: quota.OfLimits(&pod), Devices: devicesOfPod[pod.UID]})
		}
	}
	return holders, nil
}
