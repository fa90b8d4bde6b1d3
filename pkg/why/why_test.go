package why

import (
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/pkg/kueue"
	"github.com/migslice/migslice/pkg/screen"
	"github.com/migslice/migslice/pkg/status"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/pods"
)

// pod returns a pending pod, changed by the options and then by a piece of YAML.
func pod(fields string, options ...pods.Option) *corev1.Pod {
	p := pods.New("p", options...)
	p.Status.Phase = corev1.PodPending
	conditions := p.Status.Conditions
	p.Status.Conditions = nil
	if err := yaml.UnmarshalStrict([]byte(fields), p); err != nil {
		panic(err)
	}
	p.Status.Conditions = append(p.Status.Conditions, conditions...)
	return p
}

func condition(is corev1.ConditionStatus, reason, message string) pods.Option {
	return func(pod *corev1.Pod) {
		pod.Status.Conditions = []corev1.PodCondition{{Type: api.AllocatedCondition, Status: is, Reason: reason, Message: message}}
	}
}

func waiter(reason string, options ...pods.Option) *corev1.Pod {
	return pod("{}", append(options, condition(corev1.ConditionFalse, reason, "the allocator's words"))...)
}

func text(answer Answer) string {
	var page screen.Page
	answer.Draw(&page)
	return page.String()
}

var (
	allocated   = condition(corev1.ConditionTrue, api.ReasonAllocated, "node-0: gpu-0-1g5gb-0-0")
	sliceFailed = condition(corev1.ConditionFalse, api.ReasonSliceFailed, "no instance")
	bound       = pods.Spec("nodeName: node-0")
	limit       = pods.Slices("1g.5gb", 1)
	queued      = pod("{}", pods.Gate(api.Gate), pods.Gate("kueue.x-k8s.io/admission"))
)

func TestEachReasonHasAdvice(t *testing.T) {
	for reason, advice := range map[string]string{
		api.ReasonNoCapacity:        "smaller profile",
		api.ReasonFragmented:        `migslice.dev/movable: "true"`,
		api.ReasonGPUUnhealthy:      "back in service",
		api.ReasonProfileNotOffered: "profiles that one node offers",
		api.ReasonNodeConstraints:   "loosen the rules",
		api.ReasonOverQuota:         "kubectl get resourcequota -n default",
		api.ReasonUncharged:         "kubectl migslice kueue-config",
		api.ReasonClaimMissing:      "Create the claim",
		api.ReasonClaimRefused:      "A claim cannot be edited",
		api.ReasonSchedulerVeto:     "what the scheduler names",
		api.ReasonGated:             "Whoever added the gate",
		api.ReasonPreempting:        "room is kept",
		api.ReasonDefragmenting:     "room is kept",
		"FromANewerVersion":         "kubectl describe pod p -n default",
	} {
		t.Run(reason, func(t *testing.T) {
			check.Contains(t, text(Explain(Facts{Pod: waiter(reason)})), "Waiting: "+reason, "the allocator's words", advice)
		})
	}
}

func TestEachStageHasAdvice(t *testing.T) {
	for stage, advice := range map[kueue.Stage]string{
		kueue.StageNew:          "kubectl describe localqueue q -n default",
		kueue.StageNoQuota:      "more quota",
		kueue.StageInadmissible: "Waiting will not help",
		kueue.StageChecks:       "admission checks",
		kueue.StageEvicted:      "back in its queue",
		kueue.StageDeactivated:  `kubectl patch workload w --type=merge -p '{"spec":{"active":true}}' -n default`,
		kueue.StageAdmitted:     "in a moment",
		kueue.StageFinished:     "create it anew",
		StageMissing:            "once all its pods exist",
		StageHidden:             "right to list workloads",
	} {
		t.Run(string(stage), func(t *testing.T) {
			answer := Explain(Facts{Pod: queued, Queue: Queue{LocalQueue: "q", Workload: "w", Stage: stage, Message: "Kueue's words"}})
			check.Contains(t, text(answer), "Waiting: Queued", "Kueue's words", "Workload w, LocalQueue q", advice)
		})
	}
}

func TestWhetherWaitingForQuotaHelps(t *testing.T) {
	const never, later = "insufficient quota for x in flavor a, (4) > maximum capacity (3)", "insufficient unused quota for x in flavor b, 1 more needed"
	for message, advice := range map[string]string{never: "Waiting will not help", later: "Wait for", never + ", " + later: "Wait for"} {
		check.Contains(t, Queue{Stage: kueue.StageNoQuota, Message: message}.advice("ns")[0].Text, advice)
	}
}

func TestPodsAndJobs(t *testing.T) {
	const unschedulable = `status: {conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: 0/1 nodes}]}`
	prepareFailed := []corev1.Event{{Reason: prepareFailedEvent, Message: "earlier"}, {Reason: prepareFailedEvent, Message: "NVML failed"}, {Reason: "Other"}}
	job := func(fields string, members ...*corev1.Pod) Facts {
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "j"}}
		check.NoError(t, yaml.UnmarshalStrict([]byte(fields), job))
		return Facts{Job: job, Pods: members, Pod: furthestBehind(job, members)}
	}
	running, failed := pod("status: {phase: Running}", bound, allocated), pod("status: {phase: Failed}")
	suspended, refused := job("spec: {suspend: true}"), job("{}", failed)
	suspended.Queue, refused.Events = Queue{Stage: kueue.StageNoQuota, Message: "no quota"}, []corev1.Event{{Reason: "FailedCreate", Message: "denied"}}

	for name, test := range map[string]struct {
		facts Facts
		want  []string
	}{
		"not yet seen":    {Facts{Pod: pod("{}", pods.Gate(api.Gate))}, []string{"Waiting: Pending", "an allocator leads"}},
		"ungated early":   {Facts{Pod: pod("{}", pods.Gate(api.Gate)), Queue: suspended.Queue}, []string{"Waiting: Pending", "no quota", "more quota"}},
		"another's gate":  {Facts{Pod: pod("{}", pods.Gate(api.Gate), pods.Gate("example.com/hold"))}, []string{"Waiting: Gated", "example.com/hold"}},
		"static selector": {Facts{Pod: waiter(api.ReasonNodeConstraints, pods.Spec("nodeSelector: {nvidia.com/mig.config: all-1g.5gb}"))}, []string{"nvidia.com/mig.config describes static MIG"}},
		"not bound":       {Facts{Pod: pod("spec: {schedulerName: custom}", allocated)}, []string{"Waiting: Allocated", "scheduler custom"}},
		"starting":        {Facts{Pod: pod("{}", bound, allocated)}, []string{"Starting: Allocated", "kubelet of node-0"}},
		"Prepare fails":   {Facts{Pod: pod("{}", bound, allocated), Events: prepareFailed}, []string{"Starting: PrepareFailed", "NVML failed", "tries again"}},
		"Prepare failed, and then the image": {Facts{Events: prepareFailed, Pod: pod(`status: {conditions: [{type: PodReadyToStartContainers, status: "True"}],
			containerStatuses: [{name: main, state: {waiting: {reason: ErrImagePull}}}]}`, bound, allocated)}, []string{"Starting: Allocated", "container main: ErrImagePull\n"}},
		"running":     {Facts{Pod: running}, []string{"Running: Allocated", "node-0: gpu-0-1g5gb-0-0"}},
		"finished":    {Facts{Pod: pod("status: {phase: Succeeded}", allocated)}, []string{"Succeeded\n", "holds no slice"}},
		"terminating": {Facts{Pod: pod(`metadata: {deletionTimestamp: "2026-01-01T00:00:00Z", finalizers: [f]}`, bound, allocated)}, []string{"Terminating", "plugin on node-0", "finalizers: f"}},
		"failed": {Facts{Pod: pod("status: {phase: Failed, containerStatuses: [{name: main, state: {terminated: {exitCode: 3, reason: Error}}}]}")},
			[]string{"Failed", "exited with 3", "kubectl logs p -c main -n default"}},
		"its slice failed":        {Facts{Pod: pod("status: {phase: Failed, reason: DeadlineExceeded}", sliceFailed)}, []string{"Failed: SliceFailed", "no instance", "not the program"}},
		"its slice was just lost": {Facts{Pod: pod("status: {phase: Running}", sliceFailed)}, []string{"Failed: SliceFailed", "no instance"}},
		"no slices":               {Facts{Pod: pod(unschedulable, pods.Limit("nvidia.com/gpu", "1"))}, []string{"Waiting: NoSlices", "0/1 nodes", "nvidia.com/gpu is not converted"}},
		"left to static MIG":      {Facts{Pod: pod("metadata: {annotations: {"+api.StaticAnnotation+": x}}", limit)}, []string{"Unconverted", "left to static MIG", "convert=true"}},
		"opted out":               {Facts{Pod: pod(unschedulable, limit, pods.Label(api.ConvertLabel, "false"))}, []string{"Unconverted", "convert=false", "0/1 nodes"}},
		"namespace opted out":     {Facts{Pod: pod("status: {phase: Running}", limit, bound)}, []string{"Running: Unconverted", "off for its namespace"}},

		"a queued Job":          {suspended, []string{"Job      default/j", "Waiting: Queued", "no quota"}},
		"a suspended Job":       {job("spec: {suspend: true}", running), []string{"Waiting: Suspended", "kubectl patch job j"}},
		"a Job's pod waits":     {job("{}", running, waiter(api.ReasonNoCapacity), failed), []string{"Pod      default/p", "Waiting: NoCapacity", "1 Waiting, 1 Running, 1 Failed"}},
		"a Job's pods refused":  {refused, []string{"Waiting: NoPods", "denied"}},
		"a Job that has ended":  {job(`status: {conditions: [{type: Complete, status: "True"}]}`), []string{"Succeeded"}},
		"a Job that has failed": {job(`status: {conditions: [{type: Failed, status: "True", reason: DeadlineExceeded}]}`, running), []string{"Failed: DeadlineExceeded"}},
	} {
		t.Run(name, func(t *testing.T) { check.Contains(t, text(Explain(test.facts)), test.want...) })
	}
}

func TestWholeAnswer(t *testing.T) {
	page := screen.Page{Width: 80}
	Explain(Facts{Pod: pod("{}", condition(corev1.ConditionFalse, api.ReasonNoCapacity, "no room\x1b[2J")), Cluster: status.Overview{
		Report: status.Report{Slices: []status.Slice{{Pod: "mine", DeviceStatus: api.DeviceStatus{Slice: geometry.Slice{Profile: "3g.20gb"}}}}},
		GPUs:   []status.GPU{{Node: "node-0", GPUReport: api.GPUReport{State: api.GPUCordoned}}},
		Fits:   status.Fits{"1g.5gb": 3, "7g.40gb": 0},
	}}).Draw(&page)
	check.Equal(t, "answer", `Pod      default/p
State    Waiting: NoCapacity
Why      no room [2J
Details  fits in the cluster now: 1g.5gb
         node-0 GPU 0: Cordoned
         slices of this namespace: mine (3g.20gb)

What to do
- Wait: the pod starts as soon as there is room for it. Ending a pod that has a
  slice makes room.
- Or ask for a smaller profile, for fewer slices, or for less of any resource
  that is named above.
`, page.String())
}

func TestUsersTextStaysText(t *testing.T) {
	options, err := selectWorkload(pods.New("p"), "a,metadata.namespace=b")
	check.NoError(t, err)
	check.Equal(t, "selector", `metadata.name=a\,metadata.namespace\=b`, options.FieldSelector)

	options, err = selectWorkload(pod(`metadata: {uid: u, ownerReferences: [{uid: "x),a in (b", controller: true}]}`), "")
	check.NoError(t, err)
	check.Equal(t, "selector", kueue.JobUIDLabel+" in (u)", options.LabelSelector)

	for _, step := range (Queue{LocalQueue: "q; rm x", Stage: kueue.StageNoQuota}).advice("ns") {
		if strings.Contains(step.Command, ";") {
			t.Errorf("The advice is to run %q", step.Command)
		}
	}
}
