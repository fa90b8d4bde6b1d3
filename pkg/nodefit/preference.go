package nodefit

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Indifferent reports whether no node can suit the pod better than this one, so
// that there is no need to look further.
func (n *Neighbours) Indifferent(node *corev1.Node) bool {
	r := n.rules
	return r.preferred == nil && len(n.leaning) == 0 && n.untainted(node) == 1 &&
		!slices.ContainsFunc(r.spreads, func(s spread) bool { return !s.hard() })
}

// Favourite returns the index of the first of the nodes that suit the pod best. As
// in the scheduler, each preference is scaled to its range and then weighted.
func (n *Neighbours) Favourite(nodes []*corev1.Node) int {
	totals := make([]float64, len(nodes))
	for _, preference := range []struct {
		weight float64
		score  func(*corev1.Node) float64
	}{{3, n.untainted}, {2, n.nodeAffinity}, {2, n.podAffinity}, {2, n.evenness}} {
		scores := make([]float64, len(nodes))
		for i, node := range nodes {
			scores[i] = preference.score(node)
		}
		if lowest, highest := slices.Min(scores), slices.Max(scores); lowest < highest {
			for i, score := range scores {
				totals[i] += preference.weight * (score - lowest) / (highest - lowest)
			}
		}
	}
	return slices.Index(totals, slices.Max(totals))
}

func (n *Neighbours) untainted(node *corev1.Node) float64 {
	if _, found := n.rules.untolerated(node, corev1.TaintEffectPreferNoSchedule); found {
		return 0
	}
	return 1
}

func (n *Neighbours) nodeAffinity(node *corev1.Node) float64 {
	if n.rules.preferred == nil {
		return 0
	}
	return float64(n.rules.preferred.Score(node))
}

func (n *Neighbours) podAffinity(node *corev1.Node) (score float64) {
	for key, value := range node.Labels {
		score += float64(n.leaning[domain{key, value}])
	}
	return score
}

// evenness counts a node without the topology label as fuller than any domain.
func (n *Neighbours) evenness(node *corev1.Node) (score float64) {
	for i, s := range n.rules.spreads {
		if s.hard() {
			continue
		}
		value, labelled := node.Labels[s.TopologyKey]
		count := n.spreads[i][value]
		if !labelled {
			for _, other := range n.spreads[i] {
				count = max(count, other+1)
			}
		}
		score -= float64(count) * math.Log(float64(len(n.spreads[i])+2))
	}
	return score
}
