// Package demo plays the Kueue example on a development cluster.
package demo

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/migslice/migslice/pkg/screen"
	"github.com/migslice/migslice/pkg/status"
	"github.com/migslice/migslice/test/devcluster"
)

const (
	frameInterval = 300 * time.Millisecond
	timeout       = 3 * time.Minute
)

// Run starts a cluster, prints what happens in it and stops it.
func Run(ctx context.Context, checkout string) error {
	options := devcluster.Options{Checkout: checkout, Progress: devcluster.Announce, Nodes: []string{"A100-40GB:2"}, Kueue: true}
	if err := devcluster.With(ctx, options, play); err != nil {
		return err
	}
	devcluster.Announce("The cluster is stopped and its files are gone")
	return nil
}

func play(ctx context.Context, cluster *devcluster.Cluster) error {
	for _, step := range []struct{ what, file string }{
		{"A queue with a quota of 3 nvidia.com/mig-1g.5gb", "examples/kueue/queues.yaml"},
		{"Seven pods that each need one slice for 5 seconds", "examples/kueue/pods.yaml"},
	} {
		devcluster.Announce(step.what + ": kubectl apply -f " + step.file)
		if output, err := cluster.Kubectl(ctx, "apply", "-f", step.file).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
	}

	start := time.Now()
	var seen, shown string
	err := wait.PollUntilContextTimeout(ctx, frameInterval, timeout, true, func(ctx context.Context) (bool, error) {
		picture, done, err := look(ctx, cluster)
		// A picture that lasts for less than a frame shows a change half made.
		if (picture == seen || done) && picture != shown {
			fmt.Printf("\n--- %.0f s ---\n%s", time.Since(start).Seconds(), picture)
			shown = picture
		}
		seen = picture
		return done, err
	})
	if err != nil {
		return fmt.Errorf("wait for the pods to finish: %w", err)
	}
	fmt.Println()
	devcluster.Announce("Every pod has finished, and no slice or claim is left")
	return nil
}

func look(ctx context.Context, cluster *devcluster.Cluster) (picture string, done bool, err error) {
	pods, err := cluster.Clientset.CoreV1().Pods(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", false, err
	}
	claims, err := cluster.Clientset.ResourceV1().ResourceClaims(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", false, err
	}
	report, err := status.Read(ctx, cluster.Clientset, metav1.NamespaceAll)
	if err != nil {
		return "", false, err
	}
	instances, err := devcluster.Instances(cluster.Machines)
	if err != nil {
		return "", false, err
	}

	var text strings.Builder
	for _, state := range []string{"Succeeded", "Failed", "Running", "Pending", corev1.PodReasonSchedulingGated} {
		var names []string
		for _, pod := range pods.Items {
			if stateOf(pod) == state {
				names = append(names, pod.Name)
			}
		}
		if len(names) > 0 {
			fmt.Fprintf(&text, "%-16s %s\n", state+":", strings.Join(names, " "))
		}
	}
	page := screen.For(os.Stdout)
	report.Draw(page, status.View{})
	fmt.Fprintf(&text, "\n%s", page)
	unfinished := slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Status.Phase != corev1.PodSucceeded })
	return text.String(), !unfinished && len(claims.Items) == 0 && len(instances) == 0, nil
}

func stateOf(pod corev1.Pod) string {
	if len(pod.Spec.SchedulingGates) > 0 {
		return corev1.PodReasonSchedulingGated
	}
	return string(pod.Status.Phase)
}
