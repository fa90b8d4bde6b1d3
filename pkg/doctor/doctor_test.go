package doctor

import (
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	admissionapi "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/yaml"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/kueue"
	"github.com/migslice/migslice/pkg/screen"
	"github.com/migslice/migslice/test/check"
)

const managesPods = "integrations: {frameworks: [pod]}\n"

func parse[T any](text string) (value T) {
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		panic(err)
	}
	return value
}

// add appends an object, given as YAML, to a list.
func add[T any](list *Evidence[[]T], text string) {
	list.Value = append(list.Value, parse[T](text))
}

// healthy is an installed cluster with Kueue, a GPU node and a node without GPUs.
func healthy() *Facts {
	f := &Facts{Namespace: "ns", Version: "v1.34.3-gke.1", Now: time.Date(2026, 1, 1, 0, 0, 5, 0, time.UTC)}
	f.APIs.Value = []string{"resource.k8s.io/v1", "kueue.x-k8s.io/v1beta2"}
	add(&f.Webhooks, `{metadata: {name: kueue-mutating}, webhooks: [{name: mpod.kb.io}]}`)
	add(&f.Webhooks, `metadata: {name: migslice}`)
	f.Probe.Value = parse[*corev1.Pod](`spec: {resourceClaims: [{resourceClaimName: p.migslice.1x.1g.5gb}]}`)
	for _, name := range policyNames {
		add(&f.Policies, `metadata: {name: `+name+`}`)
		add(&f.Bindings, `spec: {policyName: `+name+`, validationActions: [Deny]}`)
	}
	f.Lease.Value = parse[*coordinationv1.Lease](`spec: {holderIdentity: host_1, leaseDurationSeconds: 12, renewTime: "2026-01-01T00:00:00.000000Z"}`)
	for _, program := range [][2]string{{api.WebhookName, "cpu"}, {api.AllocatorName, "cpu"}, {api.PluginName, "gpu"}, {api.PluginName, "cpu"}} {
		add(&f.Programs, `{metadata: {name: p}, spec: {serviceAccountName: `+program[0]+`, nodeName: `+program[1]+`}, status: {conditions: [{type: Ready, status: "True"}]}}`)
	}
	add(&f.Nodes, `metadata: {name: gpu, labels: {nvidia.com/gpu.deploy.device-plugin: "false"}, annotations: {migslice.dev/gpus: '{"gpus":[{"state":"Ready"}]}'}}`)
	add(&f.Nodes, `metadata: {name: cpu, annotations: {migslice.dev/gpus: '{"problem":"no driver"}'}}`)
	add(&f.ResourceSlices, `spec: {nodeName: gpu, devices: [{name: d}]}`)
	add(&f.DaemonSets, `{metadata: {name: nvidia-device-plugin-daemonset}, spec: {template: {spec: {nodeSelector: {nvidia.com/gpu.deploy.device-plugin: "true"}}}}}`)
	add(&f.DaemonSets, `metadata: {name: nvdp-nvidia-device-plugin-gpu-feature-discovery}`)
	f.Kueue.Value = parse[*appsv1.Deployment](`{metadata: {labels: {app.kubernetes.io/version: v0.17.0}},
		spec: {template: {spec: {containers: [{name: manager, image: "registry:5000/kueue:test"}]}}}, status: {availableReplicas: 1}}`)
	f.KueueConfig.Value = managesPods + kueue.Config([]geometry.Profile{"1g.5gb"})
	add(&f.ClusterQueues, `spec: {resourceGroups: [{coveredResources: [cpu, nvidia.com/mig-1g.5gb]}]}`)
	add(&f.LocalQueues, `metadata: {namespace: team}`)
	add(&f.Quotas, `{metadata: {namespace: team}, spec: {hard: {requests.nvidia.com/mig-1g.5gb: 1, nic.example.com.deviceclass.resource.k8s.io/devices: 1}}}`)
	add(&f.Quotas, `{metadata: {namespace: other, name: q}, spec: {hard: {1g.5gb.migslice.dev.deviceclass.resource.k8s.io/devices: 1}}}`)
	return f
}

// secondGPU gives the GPU node another GPU, with these fields of its report.
func secondGPU(fields string) func(*Facts) {
	return func(f *Facts) {
		f.Nodes.Value[0].Annotations[api.GPUsAnnotation] = `{"gpus":[{"state":"Ready"},{"index":1,` + fields + `}]}`
	}
}

func withholds(reason api.WithheldReason) func(*Facts) {
	return secondGPU(`"state":"Ready","withheld":[{"profile":"1g.5gb","start":2,"reason":"` + string(reason) + `"}]`)
}

func advertises(resources string) func(*Facts) {
	return func(f *Facts) { f.Nodes.Value[0].Status.Capacity = parse[corev1.ResourceList](resources) }
}

func unready(program int) func(*Facts) {
	return func(f *Facts) { f.Programs.Value[program].Status.Conditions = nil }
}

func unusual(f *Facts) []Finding {
	return slices.DeleteFunc(Diagnose(f).Findings, func(finding Finding) bool { return finding.Severity == OK })
}

func TestEachFinding(t *testing.T) {
	for _, test := range []struct {
		check    string
		severity Severity
		message  string
		change   func(*Facts)
	}{
		{"kubernetes", Problem, "v1.33.9, and migslice needs 1.34", func(f *Facts) { f.Version = "v1.33.9" }},
		{"kubernetes", Problem, "does not serve resource.k8s.io/v1", func(f *Facts) { f.APIs.Value = f.APIs.Value[1:] }},
		{"kubernetes", Unchecked, "could not parse", func(f *Facts) { f.Version = "dev" }},

		{"webhook", Problem, "migslice is missing", func(f *Facts) { f.Webhooks.Value = nil }},
		{"webhook", Problem, "failed calling webhook", func(f *Facts) { f.Probe.Err = apierrors.NewInternalError(errors.New("failed calling webhook")) }},
		{"webhook", Problem, "not converted", func(f *Facts) { f.Probe.Value = &corev1.Pod{} }},
		{"webhook", Problem, "replicas are not ready: p (cpu)", unready(0)},
		{"webhook", Problem, "queues-mutating runs after", func(f *Facts) { f.Webhooks.Value[0].Name = "queues-mutating" }},
		{"webhook", Unchecked, "trial pod was refused", func(f *Facts) { f.Probe.Err = errors.New("a policy forbids the image") }},

		{"policies", Problem, "is missing, so slices and quotas are not guarded: migslice-one-writer", func(f *Facts) { f.Policies.Value = f.Policies.Value[1:] }},
		{"policies", Problem, "refuses nothing: migslice-own-node", func(f *Facts) { f.Bindings.Value[1].Spec.ValidationActions[0] = admissionapi.Warn }},

		{"leader", Problem, "has ever led in namespace ns", func(f *Facts) { f.Lease.Err = apierrors.NewNotFound(coordinationv1.Resource("leases"), "") }},
		{"leader", Problem, "no allocator holds", func(f *Facts) { f.Lease.Value.Spec.HolderIdentity = new("") }},
		{"leader", Problem, "last renewed 13s ago", func(f *Facts) { f.Now = f.Now.Add(8 * time.Second) }},
		{"leader", Problem, "allocators are not ready", unready(1)},

		{"plugins", Problem, "cannot end: p (gpu)", unready(2)},
		{"plugins", Problem, "offer nothing: cpu (no driver)", func(f *Facts) { f.Nodes.Value[1].Labels = map[string]string{"nvidia.com/gpu.present": "true"} }},
		{"plugins", Problem, "no ResourceSlice: gpu", func(f *Facts) { f.ResourceSlices.Value = nil }},
		{"plugins", Problem, "cannot be read on: cpu", func(f *Facts) { f.Nodes.Value[1].Annotations[api.GPUsAnnotation] = "{" }},
		{"plugins", Problem, "no node offers", func(f *Facts) { f.ResourceSlices.Value, f.Nodes.Value = nil, f.Nodes.Value[1:] }},
		{"plugins", Note, "have no plugin: new", func(f *Facts) { add(&f.Nodes, `metadata: {name: new, labels: {nvidia.com/mig.capable: "true"}}`) }},

		{"mig-mode", Problem, "is off: gpu GPU 1", secondGPU(`"state":"MIGOff"`)},
		{"mig-mode", Problem, "waits for a reset: gpu GPU 1", secondGPU(`"state":"ResetPending"`)},
		{"mig-mode", Unchecked, "no plugin has reported", func(f *Facts) { f.Nodes.Value[0].Annotations = nil }},

		{"gpus", Problem, "unhealthy: gpu GPU 1 (Xid 79)", secondGPU(`"state":"Unhealthy","message":"Xid 79"`)},
		{"gpus", Problem, "creating a slice fails: gpu GPU 1 1g.5gb at 2", withholds(api.WithheldFailing)},
		{"gpus", Problem, "cannot be destroyed", withholds(api.WithheldStuck)},
		{"gpus", Note, "did not make", withholds(api.WithheldForeign)},
		{"gpus", Note, "cordoned: gpu GPU 1", secondGPU(`"state":"Cordoned"`)},

		{"rivals", Problem, "advertises MIG slices", advertises(`nvidia.com/mig-1g.5gb: 7`)},
		{"rivals", Problem, "a device plugin, which", advertises(`nvidia.com/gpu: 7`)},
		{"rivals", Problem, "a device plugin, which", func(f *Facts) { add(&f.DaemonSets, `metadata: {name: nvdp-nvidia-device-plugin}`) }},
		{"rivals", Problem, "a MIG manager", func(f *Facts) { f.Nodes.Value[0].Labels[migManagerLabel] = "true" }},
		{"rivals", Problem, "a MIG manager", func(f *Facts) { add(&f.DaemonSets, `metadata: {name: nvidia-mig-manager}`) }},
		{"rivals", Problem, "DRA driver also offers the GPUs of: gpu", func(f *Facts) { f.NVIDIASlices = f.ResourceSlices }},

		{"kueue", Problem, "does not serve kueue.x-k8s.io/v1beta2", func(f *Facts) { f.APIs.Value[1] = "kueue.x-k8s.io/v1beta1" }},
		{"kueue", Problem, "0.16.4 is too old", func(f *Facts) { f.Kueue.Value.Spec.Template.Spec.Containers[0].Image = "kueue:v0.16.4@sha256:00" }},
		{"kueue", Problem, "no replica", func(f *Facts) { f.Kueue.Value.Status.AvailableReplicas = 0 }},
		{"kueue", Unchecked, "neither its image nor its labels", func(f *Facts) { f.Kueue.Value.Labels = nil }},
		{"kueue", Unchecked, "no Deployment", func(f *Facts) { f.Kueue.Value, f.KueueConfig.Err = nil, errNoKueueDeployment }},

		{"mappings", Problem, "DynamicResourceAllocation is off", func(f *Facts) {
			f.Kueue.Value.Spec.Template.Spec.Containers[0].Args = []string{"--feature-gates=DynamicResourceAllocation=false"}
		}},
		{"mappings", Problem, "no plain pod of: 3g.20gb.migslice.dev", func(f *Facts) {
			add(&f.ClusterQueues, `spec: {resourceGroups: [{coveredResources: [nvidia.com/mig-3g.20gb]}]}`)
		}},
		{"mappings", Problem, "no plain pod of: 2g.10gb.migslice.dev", func(f *Facts) {
			add(&f.Workloads, `status: {conditions: [{type: QuotaReserved, status: "False", reason: Inadmissible, message: DeviceClass 2g.10gb.migslice.dev is not mapped}]}`)
		}},
		{"mappings", Problem, "created again: team/p", func(f *Facts) {
			add(&f.PendingPods, `{metadata: {namespace: team, name: p}, status: {conditions: [{type: migslice.dev/Allocated, reason: Uncharged}]}}`)
		}},
		{"mappings", Unchecked, "read Kueue's configuration", func(f *Facts) { f.KueueConfig.Value = "[" }},

		{"quotas", Problem, "other/q (1g.5gb.migslice.dev)", func(f *Facts) { add(&f.LocalQueues, `metadata: {namespace: other}`) }},
		{"quotas", Problem, "other/q (1g.5gb.migslice.dev)", func(f *Facts) {
			add(&f.PendingPods, `{metadata: {namespace: other}, spec: {schedulingGates: [{name: kueue.x-k8s.io/admission}]}}`)
		}},
	} {
		t.Run(test.check+": "+test.message, func(t *testing.T) {
			f := healthy()
			test.change(f)
			// One gap in the evidence can leave other checks unmade as well.
			found := slices.DeleteFunc(unusual(f), func(finding Finding) bool { return finding.Severity == Unchecked && finding.Check != test.check })
			if len(found) != 1 {
				t.Fatalf("Want one finding, got %+v", found)
			}
			check.Equal(t, "check", test.check, found[0].Check)
			check.Equal(t, "severity", test.severity, found[0].Severity)
			check.Contains(t, found[0].Message, test.message)
			check.Equal(t, "that there is a fix", test.severity != Unchecked, found[0].Fix.Text != "")
		})
	}
}

func TestWhatIsNoFinding(t *testing.T) {
	for name, change := range map[string]func(*Facts){
		"a healthy cluster": func(*Facts) {},
		"no Kueue": func(f *Facts) {
			f.APIs.Value, f.Kueue.Value, f.Workloads.Err = f.APIs.Value[:1], nil, errors.New("not found")
		},
		"programs as process":  func(f *Facts) { f.Programs.Value = nil },
		"Kueue for Jobs alone": func(f *Facts) { f.KueueConfig.Value = "integrations: {frameworks: [batch/job]}" },
		"a plugin on its way out": func(f *Facts) {
			add(&f.Programs, `{metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}, spec: {serviceAccountName: `+api.PluginName+`}}`)
		},
		"a node of whole GPUs": func(f *Facts) {
			f.Nodes.Value[1] = parse[corev1.Node](`{metadata: {name: cpu, labels: {nvidia.com/gpu.deploy.device-plugin: "true"},
				annotations: {migslice.dev/gpus: '{"gpus":[{"state":"MIGOff"}]}'}}, status: {capacity: {nvidia.com/gpu: 1}}}`)
		},
		"a static node that our plugin has left": func(f *Facts) {
			add(&f.Nodes, `{metadata: {name: static, labels: {nvidia.com/mig.capable: "true"}, annotations: {migslice.dev/gpus: '{"gpus":[{"state":"Unhealthy"}]}'}},
				status: {capacity: {nvidia.com/mig-1g.5gb: 7}}}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := healthy()
			change(f)
			check.Equal(t, "findings", nil, unusual(f))
		})
	}
}

// TestMissingEvidence fails each request in turn.
func TestMissingEvidence(t *testing.T) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Facts]()) {
		f := healthy()
		evidence := reflect.ValueOf(f).Elem().FieldByIndex(field.Index)
		if evidence.Kind() != reflect.Struct || !evidence.FieldByName("Err").IsValid() {
			continue
		}
		t.Run(field.Name, func(t *testing.T) {
			evidence.SetZero()
			evidence.FieldByName("Err").Set(reflect.ValueOf(errors.New("forbidden")))
			if field.Name == "Kueue" {
				f.KueueConfig.Err = f.Kueue.Err
			}
			var page screen.Page
			report := Diagnose(f)
			report.Draw(&page)
			check.Equal(t, "problems", 0, report.Count(Problem))
			check.Contains(t, page.String(), "Unchecked", "forbidden", "could not be checked")
		})
	}
}

func TestDraw(t *testing.T) {
	page := screen.Page{Width: 80}
	Report{[]Finding{
		{"leader", OK, "leads", screen.Step{}},
		{"gpus", Problem, "GPUs are\x1b[2J\nunhealthy", screen.Step{Text: "Drain it.", Command: "kubectl migslice drain NODE GPU"}},
	}}.Draw(&page)
	check.Equal(t, "page", `OK        leader     leads
Problem   gpus       GPUs are [2J unhealthy
                Fix: Drain it.
                       kubectl migslice drain NODE GPU
`, page.String())
}
