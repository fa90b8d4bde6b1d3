package allocator

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/geometry"
)

// Defragmentation is the moves that would let one waiting pod run.
type Defragmentation struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Room      Place  `json:"room"`
	Moves     []Move `json:"moves"`
	// BlockedByBudget means that a PodDisruptionBudget does not allow them now.
	BlockedByBudget bool `json:"blockedByBudget"`
}

// Move is the eviction of a pod, and where its replacement would run.
type Move struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	From      Place  `json:"from"`
	To        Place  `json:"to"`
}

// Place is slices on one node.
type Place struct {
	Node   string           `json:"node"`
	Slices []geometry.Slice `json:"slices"`
}

// PlanOptions say how the cluster's allocator is set up, and what to assume.
type PlanOptions struct {
	// Namespace is migslice's own.
	Namespace string
	Placement firstfit.Policy
	// AssumeMovable gives every pod [api.MovableAnnotation].
	AssumeMovable bool
}

// PlanMoves returns what a new leader would move, in the order of the waiters' turns,
// if moves had no limit. It only lists objects.
func PlanMoves(ctx context.Context, restConfig *rest.Config, plan PlanOptions) ([]Defragmentation, error) {
	scheme, err := newScheme()
	if err != nil {
		return nil, err
	}
	reader, err := client.New(restConfig, client.Options{Scheme: scheme})
	if err != nil {
		return nil, err
	}
	options := DefaultOptions()
	options.Placement, options.MaxMoves = plan.Placement, math.MaxInt
	a := &allocator{state: newState(clock.RealClock{}, noAgenda{}, plan.Namespace, options)}
	for _, f := range slices.Concat(a.clusterFeeds(), a.kueueFeeds()) {
		err := f.listOnce(ctx, reader)
		if err != nil && !meta.IsNoMatchError(err) {
			return nil, err
		}
		if _, isWorkload := f.kind.(*kueueapi.Workload); isWorkload {
			a.state.queues.installed = err == nil
		}
	}
	if plan.AssumeMovable {
		for _, p := range a.state.pods {
			metav1.SetMetaDataAnnotation(&p.ObjectMeta, api.MovableAnnotation, "true")
			a.state.indexMovable(p, api.Movable(p.Pod))
		}
	}
	return a.state.planMoves(), nil
}

// planMoves uses up the state.
func (s *state) planMoves() []Defragmentation {
	plans, seen := []Defragmentation{}, map[*earmark]bool{}
	s.start()
	for _, blocked := range []bool{false, true} {
		for s.changes.any {
			s.schedule()
		}
		for _, p := range slices.SortedFunc(slices.Values(s.waiters()), compareTurns) {
			if e := p.earmark; e != nil && e.purpose == moving && !seen[e] && len(s.toEvict(e)) > 0 {
				plan := Defragmentation{Namespace: p.Namespace, Pod: p.Name, Room: Place{e.node, e.slices}, BlockedByBudget: blocked}
				for _, mover := range s.toEvict(e) {
					plan.Moves = append(plan.Moves, Move{mover.Namespace, mover.Name, Place{e.node, mover.slices()}, Place{mover.earmark.node, mover.earmark.slices}})
				}
				plans, seen[e] = append(plans, plan), true
			}
		}
		for _, ns := range s.namespaces {
			clear(ns.budgets)
		}
		for _, l := range s.lines {
			l.noMovesUntil = time.Time{}
		}
		s.permissionsChanged()
	}
	return plans
}

// listOnce tells the state of what exists now.
func (f feed) listOnce(ctx context.Context, reader client.Client) error {
	kind, err := reader.GroupVersionKindFor(f.kind)
	if err != nil {
		return err
	}
	empty, err := reader.Scheme().New(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err != nil {
		return err
	}
	list, options := empty.(client.ObjectList), &client.ListOptions{}
	for example, only := range cacheOptions().ByObject {
		if other, _ := reader.GroupVersionKindFor(example); other == kind {
			options.FieldSelector = only.Field
		}
	}
	if err := reader.List(ctx, list, options); err != nil {
		return fmt.Errorf("list the %s objects of all namespaces: %w", kind.Kind, err)
	}
	return meta.EachListItem(list, func(object runtime.Object) error {
		f.handler.OnAdd(object, true)
		return nil
	})
}

// noAgenda is for a state whose decisions nobody writes.
type noAgenda struct{}

func (noAgenda) urgent(types.UID)                 {}
func (noAgenda) routine(types.UID, time.Duration) {}
func (noAgenda) notice(topic, time.Duration, int) {}
