package allocator

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/firstfit"
	"github.com/migslice/migslice/pkg/geometry"
)

func (s *state) setClaim(claim *resourceapi.ResourceClaim) {
	s.claims[client.ObjectKeyFromObject(claim)] = claim
	s.updateHold(claim)
	s.noticeLateAllocation(claim)
	s.claimChanged(client.ObjectKeyFromObject(claim))
}

func (s *state) removeClaim(claim *resourceapi.ResourceClaim) {
	delete(s.claims, client.ObjectKeyFromObject(claim))
	delete(s.spent, claim.UID)
	s.release(claim.UID)
	s.claimChanged(client.ObjectKeyFromObject(claim))
}

func (s *state) claimChanged(key types.NamespacedName) {
	s.updateStandalone(key)
	for p := range s.podsOfClaim[key] {
		s.review(p)
	}
}

func (s *state) setClass(class *resourceapi.DeviceClass) {
	s.classes[class.Name] = class
	s.reviewAll()
}

func (s *state) removeClass(class *resourceapi.DeviceClass) {
	delete(s.classes, class.Name)
	s.reviewAll()
}

// class is a [claimspec.Classes].
func (s *state) class(name string) *resourceapi.DeviceClass {
	return s.classes[name]
}

func (s *state) reviewAll() {
	for _, p := range s.pods {
		s.review(p)
	}
}

// indexClaims follows the names in a pod's status, which come after the pod does.
func (s *state) indexClaims(p *pod) {
	var keys []types.NamespacedName
	for name := range resourceclaim.PodClaims(p.Pod) {
		keys = append(keys, types.NamespacedName{Namespace: p.Namespace, Name: name})
	}
	if slices.Equal(keys, p.claimKeys) {
		return
	}
	s.unindexClaims(p)
	p.claimKeys = keys
	for _, key := range keys {
		s.podsOfClaim.add(key, p)
	}
}

func (s *state) unindexClaims(p *pod) {
	for _, key := range p.claimKeys {
		s.podsOfClaim.remove(key, p)
	}
	s.updateHolds(p)
}

func (s *state) updateHolds(p *pod) {
	for _, key := range p.claimKeys {
		if claim := s.claims[key]; claim != nil {
			s.updateHold(claim)
		}
	}
}

// updateHold frees the slots of a pod's own claim as soon as the pod has ended,
// without waiting for kube-controller-manager to release it. Any other claim holds
// while it is allocated, since another pod can join it until then.
func (s *state) updateHold(claim *resourceapi.ResourceClaim) {
	devices := devicesOf(claim)
	if owner := owningPod(claim); len(devices) == 0 || owner != "" && s.pods[owner] == nil {
		s.release(claim.UID)
		return
	}
	s.slices.Hold(firstfit.Holder(claim.UID), devices[0].Node, slicesOf(devices))
}

// claimOf returns nil for a claim that has not been seen.
func (s *state) claimOf(p *pod, needed neededClaim) *resourceapi.ResourceClaim {
	return s.claims[types.NamespacedName{Namespace: p.Namespace, Name: needed.name}]
}

// seenClaims returns the claims of a pod's demand, in its order, as far as they have been seen.
func (s *state) seenClaims(p *pod) (claims []*resourceapi.ResourceClaim) {
	for _, needed := range p.demand.claims {
		claims = append(claims, s.claimOf(p, needed))
	}
	return claims
}

// devicesOf ignores errors: the admission policy lets nobody else write a device's name.
func devicesOf(claim *resourceapi.ResourceClaim) []api.AllocatedDevice {
	devices, _ := api.AllocatedDevices(claim)
	return devices
}

func slicesOf(devices []api.AllocatedDevice) []geometry.Slice {
	var all []geometry.Slice
	for _, device := range devices {
		all = append(all, device.Slice)
	}
	return all
}

// owningPod returns the pod that a claim was made for, if any.
func owningPod(claim *resourceapi.ResourceClaim) types.UID {
	if owner := metav1.GetControllerOfNoCopy(claim); owner != nil && owner.APIVersion == "v1" && owner.Kind == "Pod" {
		return owner.UID
	}
	return ""
}

// isHeldFor reports whether a claim's allocation is there for the pod's sake.
func isHeldFor(claim *resourceapi.ResourceClaim, pod *corev1.Pod) bool {
	return claim.Status.Allocation != nil && (owningPod(claim) == pod.UID || resourceclaim.IsReservedForPod(pod, claim, false))
}

// allocationOf returns the devices that a user's claim has, or that a pod which
// shares it has just been given.
func (s *state) allocationOf(p *pod, needed neededClaim) []api.AllocatedDevice {
	if needed.generated != nil || p.isStandIn {
		return nil
	}
	key := types.NamespacedName{Namespace: p.Namespace, Name: needed.name}
	for sharer := range s.podsOfClaim[key] {
		if sharer.placement == nil {
			continue
		}
		if i := slices.IndexFunc(sharer.demand.claims, func(other neededClaim) bool { return other.uid == needed.uid }); i >= 0 {
			return sharer.placement.shares[i]
		}
	}
	return devicesOf(s.claims[key])
}
