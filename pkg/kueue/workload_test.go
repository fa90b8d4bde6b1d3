package kueue_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/yaml"

	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/kueue"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/pods"
)

func TestUncharged(t *testing.T) {
	// Each of three pods has 2 x 1g, 1 x 3g and a CPU.
	pod := pods.New("p", pods.Limit("cpu", "1"), pods.UsingTemplate("migslice.2x.1g.5gb"), pods.UsingTemplate("migslice.1x.3g.20gb"))
	for usage, want := range map[string][]geometry.Profile{
		"{cpu: 3, nvidia.com/mig-1g.5gb: 6, nvidia.com/mig-3g.20gb: 3}": nil,
		"{cpu: 3, nvidia.com/mig-1g.5gb: 9, nvidia.com/mig-3g.20gb: 3}": nil,
		"{cpu: 3, small: 6, large: 3}":                                  nil,
		"{cpu: 3, slices: 9}":                                           nil,
		"{cpu: 3, pods: 3}":                                             {"1g.5gb", "3g.20gb"},
		"{cpu: 3, credits: 300}":                                        {"1g.5gb", "3g.20gb"},
		"{cpu: 3, nvidia.com/mig-1g.5gb: 6}":                            {"3g.20gb"},
	} {
		assignment := kueueapi.PodSetAssignment{Name: "main"}
		check.NoError(t, yaml.Unmarshal([]byte(usage), &assignment.ResourceUsage))
		workload := &kueueapi.Workload{
			Spec:   kueueapi.WorkloadSpec{PodSets: []kueueapi.PodSet{{Name: "main", Count: 3, Template: corev1.PodTemplateSpec{Spec: pod.Spec}}}},
			Status: kueueapi.WorkloadStatus{Admission: &kueueapi.Admission{PodSetAssignments: []kueueapi.PodSetAssignment{assignment}}},
		}
		check.Equal(t, "profiles left by "+usage, want, kueue.Uncharged(workload))
	}
}
