package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/kueue"
	"github.com/migslice/migslice/pkg/screen"
)

const (
	kueueSelector = "app.kubernetes.io/name=kueue,control-plane=controller-manager"
	noKueue       = "Kueue is not installed"
)

var (
	errNoKueueDeployment = errors.New("no Deployment of Kueue was found")
	oldestKueue          = version.MajorMinor(0, 17)
	imageVersion         = regexp.MustCompile(`:(v?\d+\.\d+\.\d+)[^/]*$`)
	// unmappedClass is in the message of a Workload that Kueue cannot charge.
	unmappedClass = regexp.MustCompile(`DeviceClass (\S+) is not mapped`)
)

// hasKueue reports whether the cluster has Kueue's API, in any version.
func (f *Facts) hasKueue() bool {
	return slices.ContainsFunc(f.APIs.Value, func(name string) bool { return strings.HasPrefix(name, kueueapi.GroupVersion.Group+"/") })
}

func checkKueue(f *Facts) (found findings, ok string) {
	if found.lacks(f.APIs.Err) || !f.hasKueue() {
		return found, noKueue
	}
	upgrade := screen.Step{Text: fmt.Sprintf("Upgrade Kueue to %s or later.", oldestKueue)}
	deployment := f.Kueue.Value
	switch running := kueueVersion(deployment); {
	case !slices.Contains(f.APIs.Value, kueueapi.GroupVersion.String()):
		found.add(Problem, "Kueue is too old: it does not serve "+kueueapi.GroupVersion.String(), upgrade)
	case deployment == nil:
		found.lacks(fmt.Errorf("its API is there, but its version is unknown: %w", cmp.Or(f.Kueue.Err, errNoKueueDeployment)))
	case running == nil:
		found.lacks(errors.New("neither its image nor its labels give Kueue's version"))
	case !running.AtLeast(oldestKueue):
		found.add(Problem, fmt.Sprintf("Kueue %s is too old", running), upgrade)
	default:
		ok = "Kueue " + running.String()
	}
	if deployment != nil && deployment.Status.AvailableReplicas == 0 {
		found.add(Problem, "no replica of Kueue is available", screen.Step{
			Text: "Read its log.", Command: fmt.Sprintf("kubectl logs -n %s deployment/%s", deployment.Namespace, deployment.Name),
		})
	}
	return found, ok
}

// kueueVersion returns nil if the Deployment, which may be nil, does not tell.
func kueueVersion(deployment *appsv1.Deployment) *version.Version {
	if deployment == nil {
		return nil
	}
	text := deployment.Labels["app.kubernetes.io/version"]
	for _, container := range deployment.Spec.Template.Spec.Containers {
		if match := imageVersion.FindStringSubmatch(container.Image); match != nil && container.Name == "manager" {
			text = match[1]
		}
	}
	parsed, _ := version.ParseGeneric(text)
	return parsed
}

// checkMappings goes by Kueue's configuration, and by the pods that suffer from it.
func checkMappings(f *Facts) (found findings, ok string) {
	if found.lacks(f.APIs.Err) || !f.hasKueue() {
		return found, noKueue
	}
	configure := screen.Step{Text: "Merge this command's output into Kueue's configuration, and restart Kueue.", Command: "kubectl migslice kueue-config"}
	var uncharged []string
	for _, pod := range f.PendingPods.Value {
		if api.Condition(&pod, api.AllocatedCondition).Reason == api.ReasonUncharged {
			uncharged = append(uncharged, pod.Namespace+"/"+pod.Name)
		}
	}
	found.addFor(uncharged, Problem, "Kueue admitted pods without charging for their slices, and they must be created again", configure)

	unmapped := refusedClasses(f.Workloads.Value)
	settings, err := f.kueueSettings()
	if err == nil && settings.ManagesPods() {
		wanted := classesWithQuota(f.ClusterQueues.Value)
		if gate, on := settings.ChargesClaims(kueueVersion(f.Kueue.Value)); !on && wanted.Len() > 0 {
			found.add(Problem, "Kueue's feature gate "+gate+" is off, so it does not charge plain pods for their slices", configure)
		}
		unmapped = unmapped.Union(wanted.Difference(settings.MappedClasses()))
	}
	found.addFor(sets.List(unmapped), Problem, "Kueue has no mapping for the DeviceClass, so it admits no plain pod of", configure)
	found.lacks(err, f.ClusterQueues.Err, f.Workloads.Err, f.PendingPods.Err)
	return found, "Kueue charges for each profile that a ClusterQueue has quota of"
}

func (f *Facts) kueueSettings() (kueue.Settings, error) {
	if f.KueueConfig.Err != nil {
		return kueue.Settings{}, fmt.Errorf("cannot read Kueue's configuration: %w", f.KueueConfig.Err)
	}
	var args []string
	for _, container := range f.Kueue.Value.Spec.Template.Spec.Containers {
		args = append(args, container.Args...)
	}
	return kueue.ReadSettings(f.KueueConfig.Value, args)
}

func refusedClasses(workloads []kueueapi.Workload) sets.Set[string] {
	classes := sets.New[string]()
	for _, workload := range workloads {
		if stage, message := kueue.StageOf(&workload); stage == kueue.StageInadmissible {
			if match := unmappedClass.FindStringSubmatch(message); match != nil && isOurClass(match[1]) {
				classes.Insert(match[1])
			}
		}
	}
	return classes
}

func classesWithQuota(queues []kueueapi.ClusterQueue) sets.Set[string] {
	classes := sets.New[string]()
	for _, queue := range queues {
		for _, group := range queue.Spec.ResourceGroups {
			for _, name := range group.CoveredResources {
				if profile, err := api.ResourceProfile(name); err == nil && api.IsMIGResource(name) {
					classes.Insert(api.ClassName(profile))
				}
			}
		}
	}
	return classes
}

func isOurClass(name string) bool {
	_, ofProfile := api.ClassProfile(name)
	return ofProfile || name == api.AnyProfileClass
}

// checkQuotas looks for quotas that the claims of queued pods can use up.
func checkQuotas(f *Facts) (found findings, ok string) {
	if found.lacks(f.APIs.Err) || !f.hasKueue() {
		return found, noKueue
	}
	queueing := sets.New[string]()
	for _, queue := range f.LocalQueues.Value {
		queueing.Insert(queue.Namespace)
	}
	for _, pod := range f.PendingPods.Value {
		if kueue.Gated(&pod) {
			queueing.Insert(pod.Namespace)
		}
	}
	var blocking []string
	for _, quota := range f.Quotas.Value {
		for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
			if class, ofClass := strings.CutSuffix(string(name), corev1.ResourceClaimsPerClass); ofClass && isOurClass(class) && queueing.Has(quota.Namespace) {
				blocking = append(blocking, withDetail(quota.Namespace+"/"+quota.Name, class))
			}
		}
	}
	found.addFor(blocking, Problem, "queued pods can use up a ResourceQuota on a DeviceClass, and block admitted pods for good", screen.Step{
		Text: "Replace the entry with requests." + api.ResourcePrefix + "PROFILE, which counts only the pods that have slices.",
	})
	found.lacks(f.Quotas.Err, f.LocalQueues.Err, f.PendingPods.Err)
	return found, "no namespace with queues has a quota on a DeviceClass of migslice"
}
