package allocator

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/migslice/migslice/pkg/api"
)

// budget is a PodDisruptionBudget with its selector parsed.
type budget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
}

func (s *state) setBudget(object *policyv1.PodDisruptionBudget) {
	// As in the Eviction API, one that cannot be parsed covers no pod.
	selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector)
	if err != nil {
		selector = labels.Nothing()
	}
	s.namespaceNamed(object.Namespace).budgets[object.Name] = budget{object, selector}
	s.permissionsChanged()
}

func (s *state) removeBudget(object *policyv1.PodDisruptionBudget) {
	if ns := s.namespaces[object.Namespace]; ns != nil {
		delete(ns.budgets, object.Name)
		s.permissionsChanged()
	}
}

// budgetsOver returns those that have a say in a pod's eviction, by the API server's rules.
func (s *state) budgetsOver(p *pod) (found []*policyv1.PodDisruptionBudget) {
	ns := s.namespaces[p.Namespace]
	if ns == nil || p.Status.Phase == corev1.PodPending {
		return nil
	}
	for _, b := range ns.budgets {
		if b.selector.Matches(labels.Set(p.Labels)) {
			found = append(found, b.PodDisruptionBudget)
		}
	}
	if len(found) == 1 && api.Condition(p.Pod, corev1.PodReady).Status != corev1.ConditionTrue {
		spec, status := found[0].Spec, found[0].Status
		if ptr.Deref(spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow || status.CurrentHealthy >= status.DesiredHealthy && status.DesiredHealthy > 0 {
			return nil
		}
	}
	return found
}

// allowedBy returns what a budget has left after the evictions that we have decided on.
func (s *state) allowedBy(b *policyv1.PodDisruptionBudget) int {
	if b.Status.ObservedGeneration < b.Generation {
		return 0
	}
	allowed := int(b.Status.DisruptionsAllowed)
	for p := range s.condemned {
		if _, counted := b.Status.DisruptedPods[p.Name]; !counted && slices.Contains(s.budgetsOver(p), b) {
			allowed--
		}
	}
	return allowed
}
