package webhook

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/pods"
)

const small, large = "1g.5gb", "7g.40gb"

func rewritten(t *testing.T, pod *corev1.Pod) *corev1.Pod {
	t.Helper()
	pod = pod.DeepCopy()
	restoreLimits(pod)
	check.NoError(t, rewrite(pod, "nonce").ToAggregate())
	return pod
}

// usage lists each claim with the containers that use it.
func usage(pod *corev1.Pod) (lines []string) {
	for _, claim := range api.PodClaims(pod) {
		line := fmt.Sprintf("%d x %s:", claim.Count, claim.Profile)
		for _, container := range containers(pod) {
			if len(strippedLimits(container, []api.PodClaim{claim})) > 0 {
				line += " " + container.Name
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func TestBothForms(t *testing.T) {
	for name, tc := range map[string]struct {
		option pods.Option
		entry  corev1.PodResourceClaim
	}{
		"own claim": {pods.Label("app", "a"), corev1.PodResourceClaim{Name: "migslice-0", ResourceClaimName: new("p-nonce-0.migslice.1x.1g.5gb")}},
		"template":  {pods.Label(kueueManagedLabel, "true"), corev1.PodResourceClaim{Name: "migslice-0", ResourceClaimTemplateName: new("migslice.1x.1g.5gb")}},
	} {
		t.Run(name, func(t *testing.T) {
			others := []pods.Option{tc.option, pods.Gate("other"), pods.Limit("cpu", "1"), pods.Limit("nvidia.com/gpu", "1")}
			want := pods.New("p", append(others, pods.Gate(api.Gate))...)
			want.Spec.ResourceClaims = []corev1.PodResourceClaim{tc.entry}
			want.Spec.Containers[0].Resources.Claims = []corev1.ResourceClaim{{Name: "migslice-0"}}
			check.Equal(t, "pod", want, rewritten(t, pods.New("p", append(others, pods.Slices(small, 1))...)))
		})
	}
}

func TestShares(t *testing.T) {
	for name, tc := range map[string]struct {
		pod  *corev1.Pod
		want []string
	}{
		"containers get their own": {
			pods.New("p", pods.Container("a"), pods.Slices(small, 2), pods.Slices(large, 1), pods.Container("b"), pods.Slices(small, 1)),
			[]string{"2 x 1g.5gb: a", "1 x 1g.5gb: b", "1 x 7g.40gb: a"},
		},
		"init containers reuse": {
			pods.New("p", pods.Slices(small, 1), pods.Init("init", pods.Slices(small, 3))),
			[]string{"1 x 1g.5gb: init main", "2 x 1g.5gb: init"},
		},
		"sidecars keep theirs": {
			pods.New("p", pods.Slices(large, 1), pods.Sidecar("side", pods.Slices(large, 1)), pods.Init("init", pods.Slices(large, 1))),
			[]string{"1 x 7g.40gb: side", "1 x 7g.40gb: init main"},
		},
		"more than one claim holds": {pods.New("p", pods.Slices(small, 40)), []string{"32 x 1g.5gb: main", "8 x 1g.5gb: main"}},
		"thousandths":               {pods.New("p", pods.Limit(api.ResourceName(small), "2000m")), []string{"2 x 1g.5gb: main"}},
	} {
		t.Run(name, func(t *testing.T) { check.Equal(t, "claims", tc.want, usage(rewritten(t, tc.pod))) })
	}
}

func TestOtherPodsAreUntouched(t *testing.T) {
	for _, pod := range []*corev1.Pod{pods.New("p"), pods.New("p", pods.Limit("nvidia.com/gpu", "1")), pods.New("p", pods.Slices(small, 0))} {
		pod.Spec.NodeName = "node"
		check.Equal(t, "pod", pod, rewritten(t, pod))
	}
}

func TestRefusals(t *testing.T) {
	name := api.ResourceName(small)
	unequal, unlimited := pods.New("p", pods.Slices(small, 1)), pods.New("p", pods.Slices(small, 1))
	unequal.Spec.Containers[0].Resources.Requests[name] = resource.MustParse("2")
	delete(unlimited.Spec.Containers[0].Resources.Limits, name)
	for message, pod := range map[string]*corev1.Pod{
		`"500m": must be a whole number`: pods.New("p", pods.Limit(name, "0.5")),
		`"-1": must be a whole number`:   pods.New("p", pods.Limit(name, "-1")),
		"a pod can have at most 128":     pods.New("p", pods.Limit(name, "1e30")),
		"asks for 129 slices":            pods.New("p", pods.Slices(small, 128), pods.Slices(large, 1)),
		"must equal the limit of 1":      unequal,
		"needs a limit":                  unlimited,
		"spec.initContainers[0].resources.limits[nvidia.com/mig-1g.5gb+me]": pods.New("p", pods.Init("i", pods.Limit(name+"+me", "1"))),
	} {
		check.Error(t, rewrite(pod, "nonce").ToAggregate(), message)
	}
}

func TestClaimNamesAreValid(t *testing.T) {
	for _, name := range []string{strings.Repeat("a", 253), strings.Repeat("a", claimStemLength-1) + ".b"} {
		pod := pods.New(name, pods.Slices(small, 1))
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "migslice-0", ResourceClaimName: new("theirs")}}
		claim := api.PodClaims(rewritten(t, pod))[0]
		check.Equal(t, "entry", "migslice-1", claim.Name)
		check.Equal(t, "name errors", nil, validation.IsDNS1123Subdomain(*claim.ResourceClaimName))
	}
}

func TestRewriteKeepsTheEffectiveRequestAndIsIdempotent(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	profiles := []geometry.Profile{small, large}
	for range 500 {
		pod := pods.New("p")
		for i := range 1 + random.IntN(6) {
			name, limit := fmt.Sprint("c", i), pods.Slices(profiles[random.IntN(2)], 1+random.IntN(4))
			kinds := [][]pods.Option{{pods.Container(name), limit}, {pods.Init(name, limit)}, {pods.Sidecar(name, limit)}}
			for _, option := range kinds[random.IntN(len(kinds))] {
				option(pod)
			}
		}
		once := rewritten(t, pod)
		total := corev1.ResourceList{}
		for _, claim := range api.PodClaims(once) {
			sum := total[api.ResourceName(claim.Profile)]
			sum.Add(*resource.NewQuantity(int64(claim.Count), resource.DecimalSI))
			total[api.ResourceName(claim.Profile)] = sum
		}
		check.Equal(t, "slices", resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}), total)
		check.Equal(t, "requests left", nil, resourcehelper.PodRequests(once, resourcehelper.PodResourcesOptions{}))
		check.Equal(t, "second rewrite", once, rewritten(t, once))
	}
}
