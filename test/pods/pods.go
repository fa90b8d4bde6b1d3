// Package pods builds the pods of tests and benchmarks.
package pods

import (
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
)

// Image is what every container runs.
const Image = "busybox:1.37"

// Option changes a pod. One that is about a container applies to the last.
type Option func(*corev1.Pod)

// New returns a pod in the default namespace that runs until it is deleted.
func New(name string, options ...Option) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
		Spec:       corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, TerminationGracePeriodSeconds: new(int64(1))},
	}
	Container("main")(pod)
	for _, option := range options {
		option(pod)
	}
	return pod
}

func last(pod *corev1.Pod) *corev1.Container {
	return &pod.Spec.Containers[len(pod.Spec.Containers)-1]
}

// Container adds a container.
func Container(name string) Option {
	return func(pod *corev1.Pod) {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: name, Image: Image, Command: []string{"sleep", "3600"}})
	}
}

// Init adds an init container that ends at once.
func Init(name string, options ...Option) Option {
	return func(pod *corev1.Pod) {
		container := *last(New("", append([]Option{Container(name), Script("sleep 0")}, options...)...))
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, container)
	}
}

// Sidecar adds an init container that keeps running.
func Sidecar(name string, options ...Option) Option {
	return Init(name, append(options, Script("sleep 3600"), func(pod *corev1.Pod) {
		last(pod).RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	})...)
}

// Script sets a container's command.
func Script(script string) Option {
	return func(pod *corev1.Pod) { last(pod).Command = []string{"sh", "-c", script} }
}

// Slices adds a MIG limit.
func Slices(profile geometry.Profile, count int) Option {
	return Limit(api.ResourceName(profile), resource.NewQuantity(int64(count), resource.DecimalSI).String())
}

// Limit adds a limit, and the request that the API server defaults from it.
func Limit(name corev1.ResourceName, quantity string) Option {
	return func(pod *corev1.Pod) {
		resources := &last(pod).Resources
		if resources.Limits == nil {
			resources.Limits, resources.Requests = corev1.ResourceList{}, corev1.ResourceList{}
		}
		resources.Limits[name], resources.Requests[name] = resource.MustParse(quantity), resource.MustParse(quantity)
	}
}

// Label adds a label.
func Label(key, value string) Option {
	return func(pod *corev1.Pod) { metav1.SetMetaDataLabel(&pod.ObjectMeta, key, value) }
}

// Gate adds a scheduling gate.
func Gate(name string) Option {
	return func(pod *corev1.Pod) {
		pod.Spec.SchedulingGates = append(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: name})
	}
}

// On selects a node by its host name.
func On(node string) Option {
	return func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node} }
}

// Using has a container use a ResourceClaim.
func Using(claim string) Option {
	return using(corev1.PodResourceClaim{Name: "gpu", ResourceClaimName: &claim})
}

// UsingTemplate has a container use a claim from a ResourceClaimTemplate.
func UsingTemplate(template string) Option {
	return using(corev1.PodResourceClaim{Name: "gpu", ResourceClaimTemplateName: &template})
}

func using(entry corev1.PodResourceClaim) Option {
	return func(pod *corev1.Pod) {
		pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, entry)
		last(pod).Resources.Claims = append(last(pod).Resources.Claims, corev1.ResourceClaim{Name: entry.Name})
	}
}

// Spec sets the fields of the pod's spec that a piece of YAML has.
func Spec(fields string) Option {
	return func(pod *corev1.Pod) {
		if err := yaml.UnmarshalStrict([]byte(fields), &pod.Spec); err != nil {
			panic(err)
		}
	}
}

// Claim returns a ResourceClaim in the default namespace, given the YAML of its
// spec.devices. It has the API server's defaults.
func Claim(name, devices string) *resourceapi.ResourceClaim {
	claim := &resourceapi.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}}
	if err := yaml.UnmarshalStrict([]byte(devices), &claim.Spec.Devices); err != nil {
		panic(err)
	}
	setDefaults := func(mode *resourceapi.DeviceAllocationMode, count *int64) {
		if *mode == "" {
			*mode, *count = resourceapi.DeviceAllocationModeExactCount, max(*count, 1)
		}
	}
	for _, request := range claim.Spec.Devices.Requests {
		if request.Exactly != nil {
			setDefaults(&request.Exactly.AllocationMode, &request.Exactly.Count)
		}
		for i := range request.FirstAvailable {
			setDefaults(&request.FirstAvailable[i].AllocationMode, &request.FirstAvailable[i].Count)
		}
	}
	return claim
}
