package api_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/test/check"
)

// These spellings are stored in pods and claims, so they must never change.
func TestNames(t *testing.T) {
	for _, tc := range []struct {
		profile                 geometry.Profile
		resource, class, device string
	}{
		{"1g.5gb", "nvidia.com/mig-1g.5gb", "1g.5gb.migslice.dev", "gpu-2-1g5gb-3-5"},
		{"1g.24gb+me", "nvidia.com/mig-1g.24gb.me", "1g.24gb.me.migslice.dev", "gpu-2-1g24gb-me-3-5"},
		{"1g.24gb-me", "nvidia.com/mig-1g.24gb-me", "1g.24gb-me.migslice.dev", "gpu-2-1g24gb-no-me-3-5"},
		{"1g.24gb+me.all", "nvidia.com/mig-1g.24gb.me.all", "1g.24gb.me.all.migslice.dev", "gpu-2-1g24gb-me-all-3-5"},
		{"4g.96gb+gfx", "nvidia.com/mig-4g.96gb.gfx", "4g.96gb.gfx.migslice.dev", "gpu-2-4g96gb-gfx-3-5"},
	} {
		t.Run(string(tc.profile), func(t *testing.T) {
			check.Equal(t, "resource", tc.resource, string(api.ResourceName(tc.profile)))
			profile, err := api.ResourceProfile(corev1.ResourceName(tc.resource))
			check.NoError(t, err)
			check.Equal(t, "profile of the resource", tc.profile, profile)

			check.Equal(t, "class", tc.class, api.ClassName(tc.profile))
			profile, _ = api.ClassProfile(tc.class)
			check.Equal(t, "profile of the class", tc.profile, profile)

			slice := geometry.Slice{GPU: 2, Profile: tc.profile, Start: 3, Size: 3}
			check.Equal(t, "device", tc.device, api.DeviceName(slice))
			check.Equal(t, "label errors", nil, validation.IsDNS1123Label(tc.device))
			parsed, err := api.ParseDeviceName(tc.device)
			check.NoError(t, err)
			check.Equal(t, "slice", slice, parsed)
		})
	}
}

func TestMalformedNames(t *testing.T) {
	for _, profile := range []string{"", "1g", "1g5gb", "1G.5GB", "1g.5gb+me", "1g.5gb.", "1g.5gb.foo", "01g.5gb", "0g.5gb", "1c.2g.10gb", "1g.5gb\n"} {
		_, err := api.ResourceProfile(corev1.ResourceName(api.ResourcePrefix + profile))
		check.Error(t, err, "is not a MIG profile", "such as nvidia.com/mig-1g.5gb")
	}
	for _, device := range []string{"gpu-0", "gpu-0-1g5gb-3-2", "gpu-0-1g5gb-0-64", "gpu-0-1g5gb-foo-0-0"} {
		_, err := api.ParseDeviceName(device)
		check.Error(t, err, "is not a device")
	}
}

func TestPodClaims(t *testing.T) {
	pod := &corev1.Pod{Spec: corev1.PodSpec{ResourceClaims: []corev1.PodResourceClaim{
		{Name: "direct", ResourceClaimName: new("web-1g.5gb-abc-0.migslice.2x.1g.24gb-me")},
		{Name: "templated", ResourceClaimTemplateName: new("migslice.32x.1g.5gb.me")},
		{Name: "own", ResourceClaimName: new("my-claim")},
		{Name: "own-template", ResourceClaimTemplateName: new("my.migslice.1x.1g.5gb")},
		{Name: "too-many", ResourceClaimName: new("p.migslice.33x.1g.5gb")},
		{Name: "none", ResourceClaimName: new("p.migslice.0x.1g.5gb")},
	}}}
	check.Equal(t, "claims", []api.PodClaim{
		{PodResourceClaim: pod.Spec.ResourceClaims[0], Request: api.Request{Profile: "1g.24gb-me", Count: 2}},
		{PodResourceClaim: pod.Spec.ResourceClaims[1], Request: api.Request{Profile: "1g.5gb+me", Count: 32}},
	}, api.PodClaims(pod))
}
