package allocator

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"
)

// amounts counts resources as the scheduler does: CPU in thousandths.
type amounts map[corev1.ResourceName]int64

func amountsOf(list corev1.ResourceList) amounts {
	result := amounts{}
	for name, quantity := range list {
		if name == corev1.ResourceCPU {
			result[name] = quantity.MilliValue()
		} else {
			result[name] = quantity.Value()
		}
	}
	return result
}

// charge makes a pod a resident of the node that it is bound or headed to.
func (s *state) charge(p *pod) {
	nodeName := p.Spec.NodeName
	if nodeName != "" {
		s.unbound.Delete(p)
	} else if p.placement != nil {
		nodeName = p.placement.node
	}
	requests := amountsOf(resourcehelper.PodRequests(p.Pod, resourcehelper.PodResourcesOptions{UseStatusResources: true}))
	requests[corev1.ResourcePods] = 1
	if nodeName == p.chargedTo && maps.Equal(requests, p.requests) && maps.Equal(p.Labels, p.chargedLabels) {
		// Equal as it is, the old map would stay in memory beside the new.
		p.chargedLabels = p.Labels
		return
	}
	s.discharge(p)
	if p.chargedTo, p.chargedLabels, p.requests = nodeName, p.Labels, requests; nodeName == "" {
		return
	}
	n := s.node(nodeName)
	n.residents.Insert(p)
	for name, amount := range requests {
		n.requested[name] += amount
	}
	for key, value := range p.chargedLabels {
		s.residentsByLabel.add(label{key, value}, p)
	}
	if p.Spec.NodeName == "" && !p.isStandIn {
		s.unbound.Insert(p)
	}
	if !p.isStandIn {
		s.residentsByPriority.add(corev1helpers.PodPriority(p.Pod), p)
	}
	if p.rules.Repels() {
		s.repellers.Insert(p)
	}
}

func (s *state) discharge(p *pod) {
	if p.chargedTo == "" {
		return
	}
	n := s.node(p.chargedTo)
	for name, amount := range p.requests {
		n.requested[name] -= amount
	}
	for key, value := range p.chargedLabels {
		s.residentsByLabel.remove(label{key, value}, p)
	}
	n.residents.Delete(p)
	s.unbound.Delete(p)
	s.repellers.Delete(p)
	s.residentsByPriority.remove(corev1helpers.PodPriority(p.Pod), p)
	p.chargedTo = ""
	s.gainedRoom(n.name)
	s.residentsChanged()
	s.forgetIfEmpty(n)
}

// lacks says what the node has too little of for a pod: the first resource by
// name, or a host port.
func (s *state) lacks(n *node, p *pod) string {
	if lacking := s.lacking(n, p); len(lacking) > 0 {
		return string(slices.Min(lacking))
	}
	if p.rules.UsesHostPorts() {
		for resident := range n.residents {
			if p.rules.ClashesWith(resident.rules) {
				return "host ports"
			}
		}
	}
	return ""
}

// lacking returns the resources that the node has too little of for a pod.
func (s *state) lacking(n *node, p *pod) (names []corev1.ResourceName) {
	for name, amount := range p.requests {
		if amount > 0 && amount > n.allocatable[name]-n.requested[name] && !s.leftToDRA(n, name) {
			names = append(names, name)
		}
	}
	return names
}

// leftToDRA reports whether the scheduler serves an extended resource from a
// DeviceClass, as it does where no device plugin advertises it.
func (s *state) leftToDRA(n *node, name corev1.ResourceName) bool {
	if n.allocatable[name] > 0 {
		return false
	}
	for _, class := range s.classes {
		if string(name) == ptr.Deref(class.Spec.ExtendedResourceName, "") || string(name) == resourceapi.ResourceDeviceClassPrefix+class.Name {
			return true
		}
	}
	return false
}
