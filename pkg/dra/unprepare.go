package dra

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/klog/v2"
)

// orphanScans is how many scans apart the claims of all slices are looked up.
const orphanScans = 30

func (p *plugin) UnprepareResourceClaims(ctx context.Context, claims []kubeletplugin.NamespacedObject) (map[types.UID]error, error) {
	_, errs := concurrently(claims, func(claim kubeletplugin.NamespacedObject) (struct{}, error) {
		start := time.Now()
		err := p.unprepare(ctx, claimRef{UID: claim.UID, Namespace: claim.Namespace, Name: claim.Name})
		prepareDuration.observe("unprepare", start, err)
		return struct{}{}, err
	})
	results := map[types.UID]error{}
	for i, claim := range claims {
		results[claim.UID] = errs[i]
	}
	return results, nil
}

// unprepare lets the pod end even if a slice cannot be destroyed now. The kubelet never
// asks again after a success, so the scans then finish the work from the release note.
func (p *plugin) unprepare(ctx context.Context, claim claimRef) error {
	logger := klog.FromContext(ctx).WithValues("claim", claim)
	noteErr := p.store.release(claim.UID)
	holders := slices.DeleteFunc(p.allGPUs(), func(g *gpu) bool { return !g.mayHave(claim.UID) })
	_, errs := concurrently(holders, func(g *gpu) (struct{}, error) { return struct{}{}, g.release(ctx, claim.UID) })
	if err := errors.Join(errs...); noteErr != nil && p.store.mayHave(claim.UID, p.bootID) {
		return errors.Join(err, noteErr)
	} else if err != nil {
		logger.Error(err, "A slice will be destroyed later")
	}
	if err := p.finishRelease(claim.UID, noteErr == nil); err != nil {
		return err
	}
	// The status goes with the allocation at the latest.
	if err := p.retractDevices(ctx, claim); err != nil {
		logger.Error(err, "Could not clear the claim's device status")
	}
	return nil
}

// finishRelease removes a claim's files once its slices are gone. With ifNoted, it
// leaves those of a claim that has been prepared again.
func (p *plugin) finishRelease(claim types.UID, ifNoted bool) error {
	p.releases.Lock()
	defer p.releases.Unlock()
	if ifNoted && !p.store.isReleased(claim) || p.store.mayHave(claim, p.bootID) {
		return nil
	}
	if err := p.specs.remove(claim); err != nil {
		return fmt.Errorf("remove the CDI spec: %w", err)
	}
	return p.store.forgetRelease(claim)
}

// cancelRelease is for a shared claim that gets a new pod.
func (p *plugin) cancelRelease(claim types.UID) error {
	p.releases.Lock()
	defer p.releases.Unlock()
	return p.store.forgetRelease(claim)
}

func (p *plugin) finishReleases() error {
	claims, err := p.store.names(releaseSuffix)
	for _, claim := range claims {
		err = errors.Join(err, p.finishRelease(types.UID(claim), true))
	}
	return err
}

// keepCollectingOrphans unprepares the claims that the kubelet has forgotten, as when it
// has lost its state. It waits to miss a claim twice: that of a force-deleted pod goes
// before the container does.
func (p *plugin) keepCollectingOrphans(ctx context.Context) {
	var missed sets.Set[claimRef]
	for pause(ctx, nil, orphanScans*p.ScanInterval); ctx.Err() == nil; pause(ctx, nil, orphanScans*p.ScanInterval) {
		missing := sets.New[claimRef]()
		for _, slice := range p.sliceHealth() {
			if claim, err := p.allocatedClaim(ctx, slice.Claim); claim == nil && err == nil {
				missing.Insert(slice.Claim)
			}
		}
		for claim := range missing.Intersection(missed) {
			err := p.unprepare(ctx, claim)
			klog.FromContext(ctx).Info("Unprepared a claim that is gone", "claim", claim, "err", err)
		}
		missed = missing
	}
}
