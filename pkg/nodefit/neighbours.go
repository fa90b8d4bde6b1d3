package nodefit

import (
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// Cluster is the nodes, and the pods that are bound or headed to them.
type Cluster interface {
	Nodes() iter.Seq[*corev1.Node]
	// Residents yields, once each, at least those that any of the selectors matches.
	Residents(selectors []labels.Selector) iter.Seq2[*Rules, *corev1.Node]
	// Repellers are the residents for which Repels holds.
	Repellers() iter.Seq2[*Rules, *corev1.Node]
	NamespaceLabels(name string) labels.Set
}

// Repels reports whether the pod keeps others away from where it runs.
func (r *Rules) Repels() bool {
	return len(r.against) > 0
}

// MindsOthers reports whether the pod has rules about other pods.
func (r *Rules) MindsOthers() bool {
	return len(r.with)+len(r.against)+len(r.leanings)+len(r.spreads) > 0
}

// Excludes reports whether two pods cannot both be on a node, for a host port or
// for the required anti-affinity of either.
func (r *Rules) Excludes(other *Rules, node *corev1.Node, cluster Cluster) bool {
	repels := func(terms []term, pod *corev1.Pod) bool {
		return slices.ContainsFunc(terms, func(t term) bool {
			_, labelled := domainOf(node, t.topologyKey)
			return labelled && t.matches(pod, cluster)
		})
	}
	return r.ClashesWith(other) || repels(r.against, other.pod) || repels(other.against, r.pod)
}

// ReliesOn reports whether the other pod can be what allows this one on a node.
// The scheduler then agrees only once it has bound that pod.
func (r *Rules) ReliesOn(other *Rules, cluster Cluster) bool {
	return r.attractedTo(other.pod, cluster) || slices.ContainsFunc(r.spreads, func(s spread) bool { return s.hard() && s.counts(other.pod) })
}

func (r *Rules) attractedTo(pod *corev1.Pod, cluster Cluster) bool {
	return len(r.with) > 0 && !slices.ContainsFunc(r.with, func(t term) bool { return !t.matches(pod, cluster) })
}

// domain is the nodes with one value of a topology label.
type domain struct {
	key, value string
}

func domainOf(node *corev1.Node, key string) (domain, bool) {
	value, labelled := node.Labels[key]
	return domain{key, value}, labelled
}

// Neighbours is where the pods are that matter to one pod.
type Neighbours struct {
	rules                 *Rules
	attracting, repelling sets.Set[domain]
	leaning               map[domain]int
	// spreads has, for each constraint, the matching pods of each domain.
	spreads []map[string]int
	// fewest has the count that each constraint measures its skew from.
	fewest []int
	// firstOfKind means that no pod meets the required affinity but this one itself.
	firstOfKind bool
}

// Survey looks only at the pods that have rules about this one, or that its own are about.
func (r *Rules) Survey(cluster Cluster) *Neighbours {
	n := &Neighbours{rules: r, attracting: sets.New[domain](), repelling: sets.New[domain](), leaning: map[domain]int{}}
	for other, node := range cluster.Repellers() {
		n.repel(other.against, r.pod, node, cluster)
	}
	if !r.MindsOthers() {
		return n
	}
	var selectors []labels.Selector
	for _, t := range slices.Concat(r.with, r.against, r.leanings) {
		selectors = append(selectors, t.pods)
	}
	for _, s := range r.spreads {
		selectors = append(selectors, s.pods)
		counts := map[string]int{}
		for node := range cluster.Nodes() {
			if r.spreadsOver(s, node) {
				counts[node.Labels[s.TopologyKey]] = 0
			}
		}
		n.spreads = append(n.spreads, counts)
	}
	for other, node := range cluster.Residents(selectors) {
		n.add(other.pod, node, cluster)
	}
	for i, s := range r.spreads {
		n.fewest = append(n.fewest, 0)
		if len(n.spreads[i]) >= int(ptr.Deref(s.MinDomains, 1)) {
			n.fewest[i] = slices.Min(slices.Collect(maps.Values(n.spreads[i])))
		}
	}
	n.firstOfKind = n.attracting.Len() == 0 && r.attractedTo(r.pod, cluster)
	return n
}

func (n *Neighbours) repel(terms []term, pod *corev1.Pod, node *corev1.Node, cluster Cluster) {
	for _, t := range terms {
		if d, labelled := domainOf(node, t.topologyKey); labelled && t.matches(pod, cluster) {
			n.repelling.Insert(d)
		}
	}
}

func (n *Neighbours) add(pod *corev1.Pod, node *corev1.Node, cluster Cluster) {
	r := n.rules
	n.repel(r.against, pod, node, cluster)
	if r.attractedTo(pod, cluster) {
		for _, t := range r.with {
			if d, labelled := domainOf(node, t.topologyKey); labelled {
				n.attracting.Insert(d)
			}
		}
	}
	for _, t := range r.leanings {
		if d, labelled := domainOf(node, t.topologyKey); labelled && t.matches(pod, cluster) {
			n.leaning[d] += t.weight
		}
	}
	for i, s := range r.spreads {
		if s.counts(pod) && r.spreadsOver(s, node) {
			n.spreads[i][node.Labels[s.TopologyKey]]++
		}
	}
}

// Forbid says which rule about other pods keeps the pod off a node, if any.
func (n *Neighbours) Forbid(node *corev1.Node) string {
	if n.repelling.Len() > 0 {
		for key, value := range node.Labels {
			if n.repelling.Has(domain{key, value}) {
				return "pod anti-affinity"
			}
		}
	}
	for _, t := range n.rules.with {
		if d, labelled := domainOf(node, t.topologyKey); !labelled || !n.firstOfKind && !n.attracting.Has(d) {
			return "pod affinity"
		}
	}
	for i, s := range n.rules.spreads {
		value, labelled := node.Labels[s.TopologyKey]
		skew := n.spreads[i][value] - n.fewest[i]
		if s.pods.Matches(labels.Set(n.rules.pod.Labels)) {
			skew++
		}
		if s.hard() && (!labelled || skew > int(s.MaxSkew)) {
			return "topology spread"
		}
	}
	return ""
}
