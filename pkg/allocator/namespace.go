package allocator

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/quota"
)

// classQuotaSuffix follows a DeviceClass's name in a ResourceQuota.
const classQuotaSuffix = ".deviceclass." + resourceapi.GroupName + "/devices"

// namespace is all that is known under a namespace's name.
type namespace struct {
	labels  labels.Set
	quotas  map[string]*corev1.ResourceQuota
	budgets map[string]budget
	// holders have slices, placed by us or static.
	holders sets.Set[*pod]
	// standalone are the allocated claims that belong to no pod.
	standalone sets.Set[types.NamespacedName]
	// used remembers the holders' sum for each quota.
	used map[*corev1.ResourceQuota]quota.Usage
}

func (s *state) namespaceNamed(name string) *namespace {
	if s.namespaces[name] == nil {
		s.namespaces[name] = &namespace{
			quotas: map[string]*corev1.ResourceQuota{}, budgets: map[string]budget{}, holders: sets.New[*pod](),
			standalone: sets.New[types.NamespacedName](), used: map[*corev1.ResourceQuota]quota.Usage{},
		}
	}
	return s.namespaces[name]
}

func (s *state) setNamespace(object *corev1.Namespace) {
	s.namespaceNamed(object.Name).labels = object.Labels
	s.residentsChanged()
}

func (s *state) removeNamespace(object *corev1.Namespace) {
	delete(s.namespaces, object.Name)
}

func (s *state) setQuota(object *corev1.ResourceQuota) {
	s.namespaceNamed(object.Namespace).quotas[object.Name] = object
	s.quotaChanged(object)
}

func (s *state) removeQuota(object *corev1.ResourceQuota) {
	if ns := s.namespaces[object.Namespace]; ns != nil {
		delete(ns.quotas, object.Name)
		s.quotaChanged(object)
	}
}

func (s *state) quotaChanged(object *corev1.ResourceQuota) {
	s.usageChanged(object.Namespace)
	if !slices.ContainsFunc(slices.Collect(maps.Keys(object.Spec.Hard)), isClassQuota) {
		return
	}
	for _, p := range s.pods {
		if p.Namespace == object.Namespace && p.demand == nil {
			s.review(p)
		}
	}
}

func (s *state) usageChanged(name string) {
	clear(s.namespaces[name].used)
	if s.anyWaiting() {
		s.changes.quotas.Insert(name)
		s.changes.any = true
	}
}

// updateHolder runs when a pod comes, goes, changes, is placed or loses its place.
func (s *state) updateHolder(p *pod) {
	if s.pods[p.UID] != nil && (len(p.limits) > 0 || p.placement != nil) {
		s.namespaceNamed(p.Namespace).holders.Insert(p)
	} else if ns := s.namespaces[p.Namespace]; ns == nil || !ns.holders.Has(p) {
		return
	} else {
		ns.holders.Delete(p)
	}
	if len(s.namespaces[p.Namespace].quotas) > 0 {
		s.usageChanged(p.Namespace)
	}
}

func (s *state) updateStandalone(key types.NamespacedName) {
	claim := s.claims[key]
	if claim != nil && owningPod(claim) == "" && len(devicesOf(claim)) > 0 {
		s.namespaceNamed(key.Namespace).standalone.Insert(key)
	} else if ns := s.namespaces[key.Namespace]; ns != nil && ns.standalone.Has(key) {
		ns.standalone.Delete(key)
	} else {
		return
	}
	s.usageChanged(key.Namespace)
}

// overQuota says which quota forbids the pod more slices, if any.
func (s *state) overQuota(p *pod, more quota.Usage) string {
	ns := s.namespaces[p.Namespace]
	if ns == nil || len(ns.quotas) == 0 {
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(ns.quotas)) {
		if q := ns.quotas[name]; quota.LimitsSlices(q) && quota.InScope(q, p.Pod) {
			if exceeded := quota.Exceeded(q, s.usedOf(ns, q), more); exceeded != "" {
				return exceeded
			}
		}
	}
	return ""
}

func (s *state) usedOf(ns *namespace, q *corev1.ResourceQuota) quota.Usage {
	if ns.used[q] == nil {
		var holders []quota.Holder
		for p := range ns.holders {
			holder := quota.Holder{Pod: p.Pod, Limits: p.limits}
			if p.placement != nil {
				holder.Devices = slices.Concat(p.placement.shares...)
			}
			holders = append(holders, holder)
		}
		// Any pod can join such a claim without us, so it counts even with no pod placed.
		for key := range ns.standalone {
			if !slices.ContainsFunc(s.podsOfClaim[key].UnsortedList(), ns.holders.Has) {
				holders = append(holders, quota.Holder{Devices: devicesOf(s.claims[key])})
			}
		}
		ns.used[q] = quota.Used(q, holders)
	}
	return ns.used[q]
}

func isClassQuota(name corev1.ResourceName) bool {
	return strings.HasSuffix(string(name), classQuotaSuffix)
}

// templateObstacle explains a claim that kube-controller-manager cannot create
// from its template: that is missing, or a quota on its class is used up.
func (s *state) templateObstacle(p *pod, entry corev1.PodResourceClaim) obstacle {
	template := s.templates[types.NamespacedName{Namespace: p.Namespace, Name: ptr.Deref(entry.ResourceClaimTemplateName, "")}]
	if !api.Served(p.Pod) || entry.ResourceClaimTemplateName == nil {
		return obstacle{}
	}
	if template == nil {
		// We are about to create one of our own.
		if _, ours := api.ParseTemplateName(*entry.ResourceClaimTemplateName); ours {
			return obstacle{}
		}
		return obstacle{api.ReasonClaimMissing, fmt.Sprintf("ResourceClaimTemplate %s does not exist", *entry.ResourceClaimTemplateName)}
	}
	wanted := map[corev1.ResourceName]int64{}
	for _, request := range template.Spec.Spec.Devices.Requests {
		if exact := request.Exactly; exact != nil {
			wanted[corev1.ResourceName(exact.DeviceClassName+classQuotaSuffix)] += exact.Count
		}
		for _, sub := range request.FirstAvailable {
			wanted[corev1.ResourceName(sub.DeviceClassName+classQuotaSuffix)] += sub.Count
		}
	}
	quotas := s.namespaceNamed(p.Namespace).quotas
	for _, name := range slices.Sorted(maps.Keys(quotas)) {
		for _, class := range slices.Sorted(maps.Keys(wanted)) {
			hard, limited := quotas[name].Status.Hard[class]
			if used := quotas[name].Status.Used[class]; limited && used.Value()+wanted[class] > hard.Value() {
				return obstacle{api.ReasonOverQuota, fmt.Sprintf("ResourceQuota %s has no room left of %s. The claims of pods that Kueue has not admitted count "+
					"against it too, and can block this pod for good; a quota on requests.%s* cannot", name, class, api.ResourcePrefix)}
			}
		}
	}
	return obstacle{}
}
