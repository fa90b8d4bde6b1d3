package allocator

import (
	"iter"
	"maps"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/migslice/migslice/pkg/nodefit"
)

type label struct {
	key, value string
}

// clusterView shows a state as a [nodefit.Cluster].
type clusterView struct {
	*state
}

func (v clusterView) Nodes() iter.Seq[*corev1.Node] {
	return func(yield func(*corev1.Node) bool) {
		for _, n := range v.nodes {
			if n.object != nil && !yield(n.object) {
				return
			}
		}
	}
}

func (v clusterView) Residents(selectors []labels.Selector) iter.Seq2[*nodefit.Rules, *corev1.Node] {
	found := sets.New[*pod]()
	for _, selector := range selectors {
		groups, narrowed := v.narrow(selector)
		if !narrowed {
			return v.withNodes(maps.Values(v.pods))
		}
		for _, group := range groups {
			maps.Copy(found, group)
		}
	}
	return v.withNodes(maps.Keys(found))
}

// narrow returns the residents that meet the selector's rarest demand for a label's value.
// It reports false if the selector makes no such demand.
func (v clusterView) narrow(selector labels.Selector) (rarest []sets.Set[*pod], narrowed bool) {
	requirements, matchesAny := selector.Requirements()
	fewest := math.MaxInt
	for _, requirement := range requirements {
		if operator := requirement.Operator(); operator != selection.Equals && operator != selection.In {
			continue
		}
		var groups []sets.Set[*pod]
		count := 0
		for _, value := range requirement.ValuesUnsorted() {
			group := v.residentsByLabel[label{requirement.Key(), value}]
			groups, count = append(groups, group), count+len(group)
		}
		if count < fewest {
			rarest, fewest = groups, count
		}
	}
	return rarest, rarest != nil || !matchesAny
}

func (v clusterView) Repellers() iter.Seq2[*nodefit.Rules, *corev1.Node] {
	return v.withNodes(maps.Keys(v.repellers))
}

func (v clusterView) withNodes(pods iter.Seq[*pod]) iter.Seq2[*nodefit.Rules, *corev1.Node] {
	return func(yield func(*nodefit.Rules, *corev1.Node) bool) {
		for p := range pods {
			if n := v.nodes[p.chargedTo]; n != nil && n.object != nil && !yield(p.rules, n.object) {
				return
			}
		}
	}
}

func (v clusterView) NamespaceLabels(name string) labels.Set {
	if ns := v.namespaces[name]; ns != nil {
		return ns.labels
	}
	return nil
}
