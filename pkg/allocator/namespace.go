package allocator

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/quota"
)

// classQuotaSuffix follows a DeviceClass's name in a ResourceQuota.
const classQuotaSuffix = ".deviceclass." + resourceapi.GroupName + "/devices"

// namespace is all that is known under a namespace's name.
type namespace struct {
	labels labels.Set
	quotas map[string]*corev1.ResourceQuota
	// holders have slices, placed by us or static.
	holders sets.Set[*pod]
	// used remembers the holders' sum for each quota.
	used map[*corev1.ResourceQuota]quota.Usage
}

func (s *state) namespaceNamed(name string) *namespace {
	if s.namespaces[name] == nil {
		s.namespaces[name] = &namespace{
			quotas: map[string]*corev1.ResourceQuota{}, holders: sets.New[*pod](), used: map[*corev1.ResourceQuota]quota.Usage{},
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
	if len(s.waiters) > 0 {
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

// overQuota says which quota forbids the pod more slices, if any.
func (s *state) overQuota(p *pod, more quota.Usage) string {
	ns := s.namespaces[p.Namespace]
	if ns == nil || len(ns.quotas) == 0 {
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(ns.quotas)) {
		if q := ns.quotas[name]; quota.LimitsSlices(q) && quota.InScope(q, p.Pod) {
			if exceeded := quota.Exceeded(q, ns.usedOf(q), more); exceeded != "" {
				return exceeded
			}
		}
	}
	return ""
}

func (ns *namespace) usedOf(q *corev1.ResourceQuota) quota.Usage {
	if ns.used[q] == nil {
		var holders []quota.Holder
		for p := range ns.holders {
			holder := quota.Holder{Pod: p.Pod, Limits: p.limits}
			if p.placement != nil {
				holder.Devices = slices.Concat(p.placement.shares...)
			}
			holders = append(holders, holder)
		}
		ns.used[q] = quota.Used(q, holders)
	}
	return ns.used[q]
}

func isClassQuota(name corev1.ResourceName) bool {
	className, ok := strings.CutSuffix(string(name), classQuotaSuffix)
	_, ours := api.ClassProfile(className)
	return ok && ours
}

// classQuotaObstacle explains a claim that kube-controller-manager cannot create
// from its template because of a quota on its class.
func (s *state) classQuotaObstacle(p *pod) obstacle {
	ns := s.namespaceNamed(p.Namespace)
	for _, claim := range p.generated {
		if _, _, err := resourceclaim.Name(p.Pod, &claim.PodResourceClaim); err == nil {
			continue
		}
		entry := corev1.ResourceName(api.ClassName(claim.Profile) + classQuotaSuffix)
		for _, name := range slices.Sorted(maps.Keys(ns.quotas)) {
			hard, limited := ns.quotas[name].Status.Hard[entry]
			if used := ns.quotas[name].Status.Used[entry]; limited && used.Value()+int64(claim.Count) > hard.Value() {
				return obstacle{api.ReasonOverQuota, fmt.Sprintf("ResourceQuota %s has no room left of %s. The claims of pods that Kueue has not admitted count "+
					"against it too, and can block this pod for good; put the quota on requests.%s instead", name, entry, api.ResourceName(claim.Profile))}
			}
		}
	}
	return obstacle{}
}
