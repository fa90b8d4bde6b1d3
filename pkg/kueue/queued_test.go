package kueue

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/yaml"

	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/test/check"
)

func TestStageOf(t *testing.T) {
	const reserved = `admission: {clusterQueue: q}, conditions: [{type: QuotaReserved, status: "True"}`
	const unreserved = `conditions: [{type: QuotaReserved, status: "False", reason: Pending, message: `
	for _, test := range []struct {
		workload string
		stage    Stage
		message  string
	}{
		{`{}`, StageNew, "Kueue has not come to it yet; other workloads may be ahead of it"},
		{`status: {` + unreserved + `no quota}]}`, StageNoQuota, "no quota"},
		{`status: {conditions: [{type: QuotaReserved, status: "False", reason: Inadmissible, message: no queue}]}`, StageInadmissible, "no queue"},
		{`status: {` + reserved + `], admissionChecks: [{name: a, state: Ready}, {name: b, state: Pending, message: soon}, {name: c, state: Pending}]}`,
			StageChecks, "it has quota; AdmissionCheck b is Pending: soon; AdmissionCheck c is Pending"},
		{`status: {` + unreserved + `no room}, {type: Evicted, status: "True", reason: AdmissionCheck, message: no room}]}`, StageChecks, "evicted: no room"},
		{`status: {` + reserved + `, {type: Evicted, status: "True", message: preempted}]}`, StageEvicted, "evicted: preempted"},
		{`status: {` + unreserved + `no quota}, {type: Evicted, status: "True", message: preempted}]}`, StageNoQuota, "no quota; evicted: preempted"},
		{`spec: {active: false}`, StageDeactivated, "the Workload is deactivated"},
		{`status: {` + reserved + `, {type: Admitted, status: "True"}]}`, StageAdmitted, "admitted by ClusterQueue q"},
		{`status: {conditions: [{type: Finished, status: "True", message: done}]}`, StageFinished, "done"},
	} {
		t.Run(string(test.stage), func(t *testing.T) {
			var workload kueueapi.Workload
			check.NoError(t, yaml.UnmarshalStrict([]byte(test.workload), &workload))
			stage, message := StageOf(&workload)
			check.Equal(t, "stage", test.stage, stage)
			check.Equal(t, "message", test.message, message)
		})
	}
}

func TestSettings(t *testing.T) {
	ours := Config([]geometry.Profile{"1g.5gb+me"})
	v17, v18 := version.MajorMinor(0, 17), version.MajorMinor(0, 18)
	for name, test := range map[string]struct {
		file    string
		args    []string
		version *version.Version
		on      bool
	}{
		"our own configuration":     {file: ours, version: v17, on: true},
		"off by default":            {version: v17},
		"a flag":                    {args: []string{"--feature-gates=A=false,DynamicResourceAllocation=true"}, version: v17, on: true},
		"a flag in two words":       {args: []string{"-feature-gates", "DynamicResourceAllocation=true"}, version: v17, on: true},
		"later on by default":       {version: v18, on: true},
		"later turned off":          {file: "featureGates: {KueueDRAIntegration: false}", version: v18},
		"turned off in any version": {file: "featureGates: {DynamicResourceAllocation: false}"},
	} {
		t.Run(name, func(t *testing.T) {
			settings, err := ReadSettings(test.file, test.args)
			check.NoError(t, err)
			_, on := settings.ChargesClaims(test.version)
			check.Equal(t, "gate", test.on, on)
		})
	}
	settings, err := ReadSettings(ours, nil)
	check.NoError(t, err)
	check.Equal(t, "classes", sets.New("1g.5gb.me.migslice.dev"), settings.MappedClasses())
	_, err = ReadSettings("[", nil)
	check.Error(t, err, "read Kueue's configuration")
}
