package allocator

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/migslice/migslice/pkg/firstfit"
)

const (
	// Selectors hold up every other pod while they run, so they get this long. An
	// ordinary one takes a small part of it.
	selectorTime        = 2 * time.Second
	selectorTimePerNode = 20 * time.Millisecond

	// shortlist is how many nodes are compared for a pod with several slices. They are
	// the best for its largest.
	shortlist = 16
)

var errSelectorsTooSlow = errors.New("its selectors take too long")

// anywhere stands for all candidates, and lets a look use the index.
var anywhere []*node

func selectorContext(nodes int) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(context.Background(), selectorTime+selectorTimePerNode*time.Duration(nodes), errSelectorsTooSlow)
}

// fitting is a node with room.
type fitting struct {
	*node
	cut
	rank firstfit.Rank
}

// choose returns the node that suits the pod best, or why none has room. The claims'
// own order of alternatives decides, then the pod's preferences, and then the policy.
func (s *state) choose(p *pod, nodes []*node) *verdict {
	return s.chooseFor(p, s.orderOf(p), nodes)
}

func (s *state) chooseFor(p *pod, o order, nodes []*node) *verdict {
	a := &attempt{state: s, pod: p, order: o}
	ctx := context.Background()
	if o.plain {
		if exceeded := s.overQuota(p, o.usage()); exceeded != "" {
			return &verdict{stage: overQuota, causes: map[string]int{exceeded: 1}}
		}
	} else {
		var cancel context.CancelFunc
		ctx, cancel = selectorContext(len(s.candidates))
		defer cancel()
	}

	var best []fitting
	tour, enough := a.tour(nodes, func() bool { return len(best) > 0 })
	for n := range tour {
		c, at, cause := a.try(ctx, n)
		if at != fits {
			if a.verdict.stoppedAt(at, cause); at >= deferred {
				return &a.verdict
			}
			continue
		}
		if len(best) > 0 && slices.Compare(c.cost, best[0].cost) < 0 {
			best = nil
		}
		if len(best) == 0 || slices.Equal(c.cost, best[0].cost) {
			best = append(best, fitting{node: n, cut: c})
		}
		if p.Spec.NodeName != "" || a.neighbours.Indifferent(n.object) {
			if enough--; enough == 0 {
				break
			}
		}
	}
	if len(best) == 0 {
		return &a.verdict
	}
	chosen := a.favourite(best)
	return &verdict{stage: fits, node: chosen.name, shares: chosen.shares, slices: chosen.slices}
}

// tour returns the nodes to try, and after how many that leave the pod nothing to wish
// for no better one is to be expected.
func (a *attempt) tour(nodes []*node, found func() bool) (tour iter.Seq[*node], enough int) {
	o := a.order
	if nodes == nil && o.plain && o.needsSlices() {
		tour, enough = a.bestFirst(found), shortlist
		if len(o.wants) == 1 && o.wants[0].Count == 1 {
			enough = 1
		}
	} else {
		if nodes == nil {
			nodes = a.candidates
		}
		tour, enough = slices.Values(nodes), len(nodes)
	}
	if o.plain && a.options.Placement == firstfit.Lowest {
		enough = 1
	}
	return tour, enough
}

// bestFirst yields the nodes with room for the pod's largest slice. If none of them is
// found to fit, it goes on to the others for as long as they can tell more of why.
func (a *attempt) bestFirst(found func() bool) iter.Seq[*node] {
	largest := slices.MaxFunc(a.order.wants, func(a, b firstfit.Want) int { return a.Profile.Compare(b.Profile) })
	return func(yield func(*node) bool) {
		for name := range a.slices.Nodes(largest.Profile) {
			if n := a.nodes[name]; n.isCandidate() && !yield(n) {
				return
			}
		}
		for _, n := range a.candidates {
			if found() || a.verdict.stage >= lacksSlices {
				return
			}
			if _, tried := a.slices.Fit(n.name, []firstfit.Want{{Profile: largest.Profile, Count: 1}}); !tried && !yield(n) {
				return
			}
		}
	}
}

func (a *attempt) favourite(best []fitting) fitting {
	if len(best) == 1 {
		return best[0]
	}
	for i := range best {
		best[i].rank = a.slices.Rank(best[i].name, best[i].slices)
	}
	slices.SortStableFunc(best, func(a, b fitting) int { return a.rank.Compare(b.rank) })
	objects := make([]*corev1.Node, len(best))
	for i := range best {
		objects[i] = best[i].object
	}
	return best[a.neighbours.Favourite(objects)]
}
