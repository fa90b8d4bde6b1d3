package doctor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	admissionapi "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/screen"
)

// kueuePodWebhook is the entry of Kueue's that has to run before ours.
const kueuePodWebhook = "mpod.kb.io"

var (
	oldestKubernetes = version.MajorMinor(1, 34)
	policyNames      = []string{"migslice-one-writer", "migslice-own-node", "migslice-true-templates"}
	applyChart       = screen.Step{Text: "Install migslice's chart, or apply it again with `helm upgrade`."}
)

func checkKubernetes(f *Facts) (found findings, ok string) {
	switch server, err := version.ParseGeneric(f.Version); {
	case found.lacks(err):
	case !server.AtLeast(oldestKubernetes):
		found.add(Problem, fmt.Sprintf("Kubernetes is %s, and migslice needs %s or later", f.Version, oldestKubernetes), screen.Step{Text: "Upgrade the cluster."})
	case found.lacks(f.APIs.Err):
	case !slices.Contains(f.APIs.Value, resourceapi.SchemeGroupVersion.String()):
		found.add(Problem, "the API server does not serve "+resourceapi.SchemeGroupVersion.String(),
			screen.Step{Text: "Take out of its --runtime-config and --feature-gates what turns Dynamic Resource Allocation off."})
	}
	return found, f.Version
}

func checkWebhook(f *Facts) (found findings, ok string) {
	if f.Webhooks.Err == nil && !slices.ContainsFunc(f.Webhooks.Value, func(c admissionapi.MutatingWebhookConfiguration) bool { return c.Name == api.WebhookConfigurationName }) {
		found.add(Problem, "the MutatingWebhookConfiguration "+api.WebhookConfigurationName+" is missing, so no pod is converted", applyChart)
		return found, ""
	}
	readLog := f.readLog("webhook", "Check that the webhook runs, and that the API server can reach it and trusts its certificate.")
	switch err := f.Probe.Err; {
	case apierrors.IsInternalError(err) || apierrors.IsTimeout(err):
		found.add(Problem, "a pod with a MIG limit cannot be created: "+err.Error(), readLog)
	case err != nil:
		found.lacks(fmt.Errorf("a trial pod was refused in a dry run: %w", err))
	case len(api.PodClaims(f.Probe.Value)) == 0:
		found.add(Problem, "a pod with a MIG limit was not converted in a dry run", applyChart)
	}
	found.addFor(f.unready(api.WebhookName), Problem, "replicas are not ready", readLog)
	for _, c := range f.Webhooks.Value {
		if c.Name > api.WebhookConfigurationName && slices.ContainsFunc(c.Webhooks, func(w admissionapi.MutatingWebhook) bool { return w.Name == kueuePodWebhook }) {
			found.add(Problem, "Kueue's webhook configuration "+c.Name+" runs after migslice's, so Kueue cannot charge plain pods",
				screen.Step{Text: `Configurations run in name order. Install Kueue under a name that sorts before "migslice", such as "kueue".`})
		}
	}
	found.lacks(f.Webhooks.Err)
	return found, "converts a trial pod"
}

func checkPolicies(f *Facts) (found findings, ok string) {
	if found.lacks(f.Policies.Err, f.Bindings.Err) {
		return found, ""
	}
	var missing, unbound []string
	for _, name := range policyNames {
		enforces := func(binding admissionapi.ValidatingAdmissionPolicyBinding) bool {
			return binding.Spec.PolicyName == name && slices.Contains(binding.Spec.ValidationActions, admissionapi.Deny)
		}
		if !slices.ContainsFunc(f.Policies.Value, func(policy admissionapi.ValidatingAdmissionPolicy) bool { return policy.Name == name }) {
			missing = append(missing, name)
		} else if !slices.ContainsFunc(f.Bindings.Value, enforces) {
			unbound = append(unbound, name)
		}
	}
	found.addFor(missing, Problem, "a ValidatingAdmissionPolicy is missing, so slices and quotas are not guarded", applyChart)
	found.addFor(unbound, Problem, "a ValidatingAdmissionPolicy has no binding with the action Deny, so it refuses nothing", applyChart)
	return found, fmt.Sprintf("all %d are enforced", len(policyNames))
}

func checkLeader(f *Facts) (found findings, ok string) {
	readLog := f.readLog("allocator", "No pod gets a slice until an allocator leads. Check that one runs.")
	if apierrors.IsNotFound(f.Lease.Err) {
		found.add(Problem, fmt.Sprintf("no allocator has ever led in namespace %s (-n names another)", f.Namespace), readLog)
		return found, ""
	}
	if found.lacks(f.Lease.Err) {
		return found, ""
	}
	lease := f.Lease.Value.Spec
	holder, lasts := ptr.Deref(lease.HolderIdentity, ""), time.Duration(ptr.Deref(lease.LeaseDurationSeconds, 0))*time.Second
	if holder == "" || lease.RenewTime == nil {
		found.add(Problem, "no allocator holds the Lease", readLog)
	} else if age := f.Now.Sub(lease.RenewTime.Time); age > lasts {
		found.add(Problem, fmt.Sprintf("the allocator's Lease was last renewed %s ago", age.Round(time.Second)), readLog)
	}
	found.addFor(f.unready(api.AllocatorName), Problem, "allocators are not ready", f.readLog("allocator", "Read their logs."))
	host, _, _ := strings.Cut(holder, "_")
	return found, "the allocator on " + host + " leads"
}

// podsOf returns the live pods of the program with that service account.
func (f *Facts) podsOf(account string) (pods []*corev1.Pod) {
	for _, pod := range f.Programs.Value {
		if pod.Spec.ServiceAccountName == account && pod.DeletionTimestamp == nil && !api.Ended(&pod) {
			pods = append(pods, &pod)
		}
	}
	return pods
}

func (f *Facts) unready(account string) (names []string) {
	for _, pod := range f.podsOf(account) {
		if api.Condition(pod, corev1.PodReady).Status != corev1.ConditionTrue {
			names = append(names, withDetail(pod.Name, pod.Spec.NodeName))
		}
	}
	return names
}

func (f *Facts) readLog(component, text string) screen.Step {
	return screen.Step{Text: text, Command: fmt.Sprintf("kubectl logs -n %s -l app.kubernetes.io/component=%s --prefix", f.Namespace, component)}
}
