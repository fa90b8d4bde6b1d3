package allocator

import (
	"encoding/json"
	"reflect"
	"slices"

	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/kueue"
)

// storedSeat is an element of the JSON list in [api.ReservationAnnotation].
type storedSeat struct {
	PodSet kueueapi.PodSetReference `json:"podSet"`
	Node   string                   `json:"node"`
	// Claims has, for each claim of the pod, its devices.
	Claims [][]storedDevice `json:"claims"`
}

type storedDevice struct {
	Request string `json:"request"`
	Device  string `json:"device"`
}

func encodeSeats(seats []*seat) string {
	stored := []storedSeat{}
	for _, t := range seats {
		entry := storedSeat{PodSet: t.podSet, Node: t.node, Claims: make([][]storedDevice, len(t.shares))}
		for i, share := range t.shares {
			for _, device := range share {
				entry.Claims[i] = append(entry.Claims[i], storedDevice{device.Request, api.DeviceName(device.Slice)})
			}
		}
		stored = append(stored, entry)
	}
	// Strings always encode.
	encoded, _ := json.Marshal(stored)
	return string(encoded)
}

func (stored storedSeat) shares() ([][]api.AllocatedDevice, bool) {
	shares := make([][]api.AllocatedDevice, len(stored.Claims))
	for i, devices := range stored.Claims {
		for _, device := range devices {
			slice, err := api.ParseDeviceName(device.Device)
			if err != nil {
				return nil, false
			}
			shares[i] = append(shares[i], api.AllocatedDevice{Slice: slice, Node: stored.Node, Request: device.Request})
		}
	}
	return shares, true
}

// restoreSeats recovers what an earlier leader reserved. A seat that cannot be read
// is given up, and its pod is placed like any other.
func (s *state) restoreSeats(w *workload) {
	var stored []storedSeat
	if err := json.Unmarshal([]byte(w.Annotations[api.ReservationAnnotation]), &stored); err != nil {
		stored = nil
	}
	w.seats = []*seat{}
	for _, podSet := range w.Spec.PodSets {
		model := s.modelOf(w, podSet)
		for _, entry := range stored {
			shares, ok := entry.shares()
			if !ok || entry.PodSet != podSet.Name || !model.demand.isServedBy(shares) {
				continue
			}
			t := s.newSeat(w, podSet.Name, model)
			t.node, t.shares = entry.Node, shares
			w.seats = append(w.seats, t)
			if t.occupant = s.occupantOf(t); t.occupant != nil {
				t.occupant.seat = t
			} else {
				s.keep(t)
			}
		}
	}
}

// restorePending recovers a reservation that had not been answered with Ready yet,
// unless it is a remnant of an earlier admission.
func (s *state) restorePending(w *workload) {
	if check := s.checkOf(w); check == nil || check.State != kueueapi.CheckStatePending || !kueue.HoldsQuota(w.Workload) {
		return
	}
	s.restoreSeats(w)
	needed := 0
	for _, podSet := range w.Spec.PodSets {
		if len(s.modelOf(w, podSet).demand.claims) > 0 {
			needed += kueue.PodsLeft(w.Workload, w.admission, podSet)
		}
	}
	if len(w.seats) != needed {
		s.dropSeats(w)
	}
}

// occupantOf returns the pod that has been placed on a seat's slices, if any.
func (s *state) occupantOf(t *seat) *pod {
	for p := range s.node(t.node).residents {
		if p.placement == nil || p.isStandIn || s.workloadOf(p) != t.workload || p.Labels[kueue.PodSetLabel] != string(t.podSet) {
			continue
		}
		if shares, ok := t.sharesFor(p.demand); ok && reflect.DeepEqual(shares, p.placement.shares) {
			return p
		}
	}
	return nil
}

// isServedBy checks the number of devices that each claim gets.
func (d *demand) isServedBy(shares [][]api.AllocatedDevice) bool {
	return slices.EqualFunc(d.claims, shares, func(claim neededClaim, share []api.AllocatedDevice) bool {
		return len(share) > 0 && (claim.generated == nil || claim.generated.Count == len(share))
	})
}
