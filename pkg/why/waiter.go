package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/kueue"
	"github.com/migslice/migslice/pkg/nodefit"
	"github.com/migslice/migslice/pkg/screen"
	"github.com/migslice/migslice/pkg/status"
)

// aboutRoom are the reasons that the state of the GPUs, or the namespace's other
// slices, have a bearing on.
var aboutRoom = []string{api.ReasonNoCapacity, api.ReasonFragmented, api.ReasonGPUUnhealthy, api.ReasonProfileNotOffered, api.ReasonOverQuota}

// maxTroubles bounds the GPUs out of service that an answer lists.
const maxTroubles = 3

func explainWaiter(facts Facts) Answer {
	waiter := status.WaiterOf(facts.Pod)
	answer := Answer{Reason: waiter.Reason, Message: waiter.Message, Advice: advise(facts, waiter.Reason)}
	if slices.Contains(aboutRoom, waiter.Reason) {
		answer.Details = room(facts.Cluster)
	}
	return answer
}

func advise(facts Facts, reason string) []screen.Step {
	pod := facts.Pod
	switch reason {
	case api.ReasonQueued:
		return facts.Queue.advice(pod.Namespace)
	case api.ReasonGated:
		return []screen.Step{{Text: "Whoever added the gate has to remove it. migslice allocates once its own gate is the only one left."}}
	case api.ReasonNoCapacity:
		return []screen.Step{
			{Text: "Wait: the pod starts as soon as there is room for it. Ending a pod that has a slice makes room."},
			{Text: "Or ask for a smaller profile, for fewer slices, or for less of any resource that is named above."},
		}
	case api.ReasonPreempting, api.ReasonDefragmenting:
		return []screen.Step{{Text: "Wait: room is kept for the pod, and it starts once the pods that are leaving have ended."}}
	case api.ReasonFragmented:
		return []screen.Step{
			{Text: "Enough slots are free, but not side by side where the profile can start. Wait for the pods in the way to end, or ask for a smaller profile."},
			{Text: "Annotate pods that can stand a restart with " + api.MovableAnnotation + `: "true", so that they can be moved out of the way.`},
			{Text: "An administrator can see which moves would make room.", Command: "kubectl migslice defrag"},
		}
	case api.ReasonGPUUnhealthy:
		return []screen.Step{{Text: "The pod starts once a GPU is back in service, or a healthy one has room."}, askDoctor("the GPUs")}
	case api.ReasonProfileNotOffered:
		return []screen.Step{{Text: "A pod's limits cannot be edited, so create it again with profiles that one node offers. Their names differ between GPU models."}, askDoctor("why a node offers nothing")}
	case api.ReasonNodeConstraints:
		return append(staticSelectors(pod), screen.Step{Text: "Drop or loosen the rules named above and create the pod again, or have a node changed to meet them."})
	case api.ReasonOverQuota:
		return []screen.Step{{Text: "End other pods of the namespace that have slices, or ask an administrator to raise the quota.", Command: kubectl(pod.Namespace, "get resourcequota")}}
	case api.ReasonUncharged:
		return []screen.Step{{Text: "An administrator has to add this output to Kueue's configuration and restart it. Then create the pod again.", Command: "kubectl migslice kueue-config"}}
	case api.ReasonClaimMissing:
		return []screen.Step{{Text: "Create the claim in the pod's namespace; the pod then goes on by itself.", Command: kubectl(pod.Namespace, "get resourceclaims")}}
	case api.ReasonClaimRefused:
		return []screen.Step{{Text: "Mend what is named above. A claim cannot be edited, so create a faulty one again; a refused write is tried again by itself."}}
	case api.ReasonSchedulerVeto:
		return []screen.Step{{Text: "migslice keeps trying the nodes with room. Mend what the scheduler names, such as a volume or another driver's claim."}, describe(pod)}
	case status.ReasonPending:
		if facts.Queue.Stage != "" && facts.Queue.Stage != kueue.StageAdmitted {
			return facts.Queue.advice(pod.Namespace)
		}
		return []screen.Step{{Text: "This normally passes within seconds."}, askDoctor("that an allocator leads")}
	default:
		return []screen.Step{describe(pod), askDoctor("migslice itself")}
	}
}

// staticSelectors points out the commonest leftover of static MIG.
func staticSelectors(pod *corev1.Pod) (steps []screen.Step) {
	for _, key := range nodefit.Of(pod).SelectorKeys() {
		if api.DependsOnStaticMIG(key) {
			steps = append(steps, screen.Step{Text: "The node label " + key + " describes static MIG. Do not select by it: the pod's limit finds a node with the profile."})
		}
	}
	return steps
}

// room says what else the GPUs could do, and what the namespace itself holds.
func room(cluster status.Overview) (details []string) {
	if len(cluster.GPUs) > 0 {
		var fitting []string
		for _, profile := range cluster.Fits.Profiles() {
			if cluster.Fits[profile] > 0 {
				fitting = append(fitting, profile.Dotted())
			}
		}
		details = append(details, "fits in the cluster now: "+cmp.Or(strings.Join(fitting, ", "), "nothing"))
	}
	troubles := cluster.Troubles()
	details = append(details, troubles[:min(len(troubles), maxTroubles)]...)
	if len(troubles) > maxTroubles {
		details = append(details, fmt.Sprintf("and %d more; `kubectl migslice status` lists them", len(troubles)-maxTroubles))
	}
	var held []string
	for _, slice := range cluster.Slices {
		held = append(held, fmt.Sprintf("%s (%s)", slice.Pod, slice.Profile))
	}
	if len(held) > 0 {
		details = append(details, "slices of this namespace: "+screen.Some(held))
	}
	return details
}
