package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	kueueclient "sigs.k8s.io/kueue/client-go/clientset/versioned/typed/kueue/v1beta2"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/inventory"
)

// DefaultNamespace is where the documentation installs the chart.
const DefaultNamespace = "migslice-system"

// Gather collects the facts. A request that fails only leaves a gap, unless the API
// server does not answer at all. If namespace is empty, it looks for migslice's.
func Gather(ctx context.Context, client kubernetes.Interface, queues kueueclient.KueueV1beta2Interface, namespace string) (*Facts, error) {
	server, err := client.Discovery().ServerVersion()
	if err != nil {
		return nil, fmt.Errorf("ask the API server for its version: %w", err)
	}
	if namespace == "" {
		namespace = findNamespace(ctx, client)
	}
	f := &Facts{Namespace: namespace, Now: time.Now(), Version: server.GitVersion}
	var all metav1.ListOptions
	admission, core, slices := client.AdmissionregistrationV1(), client.CoreV1(), client.ResourceV1().ResourceSlices()
	var group sync.WaitGroup
	for _, request := range []func(){
		func() { f.APIs.Value, f.APIs.Err = groupVersions(client) },
		func() { f.Webhooks.setList(admission.MutatingWebhookConfigurations().List(ctx, all)) },
		func() { f.Probe.Value, f.Probe.Err = probe(ctx, client, namespace) },
		func() { f.Policies.setList(admission.ValidatingAdmissionPolicies().List(ctx, all)) },
		func() { f.Bindings.setList(admission.ValidatingAdmissionPolicyBindings().List(ctx, all)) },
		func() { f.Programs.setList(core.Pods(namespace).List(ctx, all)) },
		func() { f.Nodes.setList(core.Nodes().List(ctx, all)) },
		func() {
			f.ResourceSlices.setList(slices.List(ctx, metav1.ListOptions{FieldSelector: inventory.Selector.String()}))
		},
		func() {
			f.NVIDIASlices.setList(slices.List(ctx, metav1.ListOptions{FieldSelector: resourceapi.ResourceSliceSelectorDriver + "=" + inventory.NVIDIADomain}))
		},
		func() { f.DaemonSets.setList(client.AppsV1().DaemonSets("").List(ctx, all)) },
		func() { f.Kueue, f.KueueConfig = findKueue(ctx, client) },
		func() { f.ClusterQueues.setList(queues.ClusterQueues().List(ctx, all)) },
		func() { f.LocalQueues.setList(queues.LocalQueues("").List(ctx, all)) },
		func() { f.Workloads.setList(queues.Workloads("").List(ctx, all)) },
		func() {
			f.PendingPods.setList(core.Pods("").List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Pending"}))
		},
		func() { f.Quotas.setList(core.ResourceQuotas("").List(ctx, all)) },
	} {
		group.Go(request)
	}
	group.Wait()

	// The Lease is read after the clock, so that a slow request cannot make it look old.
	if f.Probe.Err == nil {
		f.Now = f.Probe.Value.CreationTimestamp.Time
	}
	f.Lease.Value, f.Lease.Err = client.CoordinationV1().Leases(namespace).Get(ctx, api.AllocatorName, metav1.GetOptions{})
	return f, ctx.Err()
}

// setList takes the result of a List call. T is the type of the list's Items.
func (e *Evidence[T]) setList(list runtime.Object, err error) {
	if e.Err = err; err != nil {
		return
	}
	var items any
	if items, e.Err = meta.GetItemsPtr(list); e.Err == nil {
		e.Value = *items.(*T)
	}
}

func findNamespace(ctx context.Context, client kubernetes.Interface) string {
	binding, err := client.RbacV1().ClusterRoleBindings().Get(ctx, api.AllocatorName, metav1.GetOptions{})
	if err != nil || len(binding.Subjects) == 0 {
		return DefaultNamespace
	}
	return cmp.Or(binding.Subjects[0].Namespace, DefaultNamespace)
}

func groupVersions(client kubernetes.Interface) ([]string, error) {
	groups, err := client.Discovery().ServerGroups()
	if err != nil {
		return nil, err
	}
	return metav1.ExtractGroupVersions(groups), nil
}

// probe sends a pod that Pod Security and the usual quotas have nothing against.
func probe(ctx context.Context, client kubernetes.Interface, namespace string) (*corev1.Pod, error) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "migslice-doctor-", Labels: map[string]string{api.ConvertLabel: "true"}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "probe", Image: "pause",
			Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("16Mi"), api.ResourceName("1g.5gb"): resource.MustParse("1"),
			}},
			SecurityContext: &corev1.SecurityContext{
				RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
				Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
		}}},
	}
	// The webhook warns if no node has the profile, which does not matter here.
	admitted := &corev1.Pod{}
	err := client.CoreV1().RESTClient().Post().Namespace(namespace).Resource("pods").Param("dryRun", metav1.DryRunAll).
		WarningHandler(rest.NoWarnings{}).Body(pod).Do(ctx).Into(admitted)
	return admitted, err
}

// findKueue goes by what Kueue's Helm chart and its release manifests have in common.
func findKueue(ctx context.Context, client kubernetes.Interface) (deployment Evidence[*appsv1.Deployment], config Evidence[string]) {
	list, err := client.AppsV1().Deployments("").List(ctx, metav1.ListOptions{LabelSelector: kueueSelector})
	if err != nil || len(list.Items) == 0 {
		return Evidence[*appsv1.Deployment]{Err: err}, Evidence[string]{Err: cmp.Or(err, errNoKueueDeployment)}
	}
	deployment.Value, config.Err = &list.Items[0], errors.New("its Deployment has no ConfigMap in a volume named manager-config")
	for _, volume := range deployment.Value.Spec.Template.Spec.Volumes {
		if volume.Name == "manager-config" && volume.ConfigMap != nil {
			var configMap *corev1.ConfigMap
			configMap, config.Err = client.CoreV1().ConfigMaps(deployment.Value.Namespace).Get(ctx, volume.ConfigMap.Name, metav1.GetOptions{})
			if config.Err == nil {
				config.Value = configMap.Data["controller_manager_config.yaml"]
			}
		}
	}
	return deployment, config
}
