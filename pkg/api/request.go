package api

import (
	"fmt"
	"regexp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/migslice/migslice/pkg/geometry"
)

const (
	// MaxSlicesPerClaim is the most devices that Kubernetes allocates to one claim.
	MaxSlicesPerClaim = resourceapi.AllocationResultsMaxSize
	// RequestName names the only request in a generated claim.
	RequestName = "slices"
)

// Request is what one generated claim asks for. It is spelled out in the name
// of the claim or template that the pod refers to, because that name, unlike an
// annotation, cannot be edited after a quota was charged for it.
type Request struct {
	Profile geometry.Profile
	Count   int
}

var requestSuffix = regexp.MustCompile(`(?:^|\.)migslice\.([1-9]\d?)x\.(\d+g\.[a-z0-9.-]+)$`)

// TemplateName returns a name such as "migslice.2x.1g.5gb".
func (r Request) TemplateName() string {
	return fmt.Sprintf("migslice.%dx.%s", r.Count, r.Profile.Dotted())
}

// ClaimName returns a claim's name, given a prefix that no other claim has.
func (r Request) ClaimName(prefix string) string {
	return prefix + "." + r.TemplateName()
}

// ParseTemplateName is the inverse of [Request.TemplateName].
func ParseTemplateName(name string) (Request, bool) {
	request, ok := parseRequest(name)
	return request, ok && request.TemplateName() == name
}

func parseRequest(name string) (Request, bool) {
	match := requestSuffix.FindStringSubmatch(name)
	if match == nil {
		return Request{}, false
	}
	count, _ := strconv.Atoi(match[1])
	profile, err := geometry.ParseProfile(match[2])
	return Request{Profile: profile, Count: count}, err == nil && count <= MaxSlicesPerClaim
}

// ClaimSpec returns the spec of a claim for the request. It has no selector,
// constraint or config, because Kueue does not charge a claim that has one.
func (r Request) ClaimSpec() resourceapi.ResourceClaimSpec {
	return resourceapi.ResourceClaimSpec{Devices: resourceapi.DeviceClaim{
		Requests: []resourceapi.DeviceRequest{{
			Name: RequestName,
			Exactly: &resourceapi.ExactDeviceRequest{
				DeviceClassName: ClassName(r.Profile),
				AllocationMode:  resourceapi.DeviceAllocationModeExactCount,
				Count:           int64(r.Count),
			},
		}},
	}}
}

// Template returns the template that a namespace's pods share for the request.
func (r Request) Template(namespace string) *resourceapi.ResourceClaimTemplate {
	return &resourceapi.ResourceClaimTemplate{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: r.TemplateName(), Labels: ManagedLabels()},
		Spec: resourceapi.ResourceClaimTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: ManagedLabels()},
			Spec:       r.ClaimSpec(),
		},
	}
}

// PodClaim is an entry of a pod's spec.resourceClaims that the webhook wrote.
type PodClaim struct {
	corev1.PodResourceClaim
	Request
}

// FromTemplate reports whether kube-controller-manager creates the claim.
// Otherwise the allocator does.
func (c PodClaim) FromTemplate() bool {
	return c.ResourceClaimTemplateName != nil
}

// PodClaims returns the pod's generated claims, in the order of its spec.
func PodClaims(pod *corev1.Pod) []PodClaim {
	var claims []PodClaim
	for _, entry := range pod.Spec.ResourceClaims {
		request, ok := parseRequest(ptr.Deref(entry.ResourceClaimName, ""))
		if entry.ResourceClaimTemplateName != nil {
			request, ok = ParseTemplateName(*entry.ResourceClaimTemplateName)
		}
		if ok {
			claims = append(claims, PodClaim{entry, request})
		}
	}
	return claims
}
