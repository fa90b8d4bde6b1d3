// Package claimspec reads what a ResourceClaim asks of our driver, and says what
// in it we cannot serve.
package claimspec

import (
	"regexp"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/utils/ptr"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
)

// Spec is a claim with its classes resolved.
type Spec struct {
	// Requests has for each request its options, the preferred first.
	Requests    [][]Option
	Constraints []resourceapi.DeviceConstraint
}

// Option is an exact request, or one subrequest of a firstAvailable.
type Option struct {
	// Name is what an allocation calls it: "request" or "request/subrequest".
	Name  string
	Count int
	// Profile is empty if the class allows several.
	Profile geometry.Profile
	// Selectors are CEL expressions, of the class and of the request.
	Selectors []string
}

// Classes returns the DeviceClass of a name, or nil.
type Classes func(name string) *resourceapi.DeviceClass

// namesOurDriver finds our driver's name in CEL, unless it is being excluded.
var namesOurDriver = regexp.MustCompile(`(?:==|\[|,)\s*["']` + regexp.QuoteMeta(api.DriverName) + `["']|["']` + regexp.QuoteMeta(api.DriverName) + `["']\s*==`)

// Parse returns nil for a claim that names none of our classes. A class is ours if
// we generate it or its selectors name our driver. The spec must be defaulted.
func Parse(claim resourceapi.ResourceClaimSpec, path *field.Path, classes Classes) (*Spec, field.ErrorList) {
	p := parser{classes: classes}
	path = path.Child("devices")
	spec := &Spec{Constraints: claim.Devices.Constraints}
	most := 0
	for i, request := range claim.Devices.Requests {
		requestPath := path.Child("requests").Index(i)
		var options []Option
		if exact := request.Exactly; exact != nil {
			if ptr.Deref(exact.AdminAccess, false) {
				p.refuse(requestPath.Child("exactly", "adminAccess"), "a slice exists only for the claim that holds it")
			}
			options = append(options, p.option(request.Name, requestPath.Child("exactly"), resourceapi.DeviceSubRequest{
				DeviceClassName: exact.DeviceClassName, Selectors: exact.Selectors, AllocationMode: exact.AllocationMode,
				Count: exact.Count, Capacity: exact.Capacity, DerivedAttributes: exact.DerivedAttributes,
			}))
		}
		for j, sub := range request.FirstAvailable {
			options = append(options, p.option(resourceclaim.CreateSubRequestRef(request.Name, sub.Name), requestPath.Child("firstAvailable").Index(j), sub))
		}
		if len(options) == 0 {
			p.refuse(requestPath, "it has neither exactly nor firstAvailable")
			continue
		}
		// Counting each request's largest option keeps every choice within the limit.
		most += slices.MaxFunc(options, func(a, b Option) int { return a.Count - b.Count }).Count
		spec.Requests = append(spec.Requests, options)
	}
	if !p.anyOurs {
		return nil, nil
	}
	if most > api.MaxSlicesPerClaim {
		p.errs = append(p.errs, field.TooMany(path.Child("requests"), most, api.MaxSlicesPerClaim))
	}
	for i, config := range claim.Devices.Config {
		if config.Opaque != nil && config.Opaque.Driver == api.DriverName {
			p.refuse(path.Child("config").Index(i), "the driver takes no configuration")
		}
	}
	for i, constraint := range claim.Devices.Constraints {
		if constraint.MatchAttribute == nil && constraint.DistinctAttribute == nil {
			p.refuse(path.Child("constraints").Index(i), "it has neither matchAttribute nor distinctAttribute")
		}
	}
	return spec, p.errs
}

type parser struct {
	classes Classes
	anyOurs bool
	errs    field.ErrorList
}

func (p *parser) refuse(path *field.Path, why string) {
	p.errs = append(p.errs, field.Forbidden(path, "migslice cannot serve this: "+why))
}

func (p *parser) option(name string, path *field.Path, request resourceapi.DeviceSubRequest) Option {
	option := Option{Name: name, Count: int(min(request.Count, api.MaxSlicesPerClaim+1))}
	// What our own classes mean follows from their names, even before they exist.
	profile, ours := api.ClassProfile(request.DeviceClassName)
	if ours {
		option.Profile = profile
	}
	ours = ours || request.DeviceClassName == api.AnyProfileClass
	if !ours {
		if class := p.classes(request.DeviceClassName); class != nil {
			option.Selectors = expressions(class.Spec.Selectors)
			ours = slices.ContainsFunc(option.Selectors, namesOurDriver.MatchString)
			if len(class.Spec.Config) > 0 && ours {
				p.refuse(path.Child("deviceClassName"), "the class has a config, and the driver takes none")
			}
		}
	}
	p.anyOurs = p.anyOurs || ours
	if !ours {
		p.refuse(path.Child("deviceClassName"), request.DeviceClassName+" is not a class of "+api.DriverName+"; give it a claim of its own")
	}
	if request.AllocationMode != resourceapi.DeviceAllocationModeExactCount {
		p.refuse(path.Child("allocationMode"), "slices overlap, so ask for an ExactCount")
	}
	if request.Capacity != nil {
		p.refuse(path.Child("capacity"), "use a selector on device.capacity")
	}
	if len(request.DerivedAttributes) > 0 {
		p.refuse(path.Child("derivedAttributes"), "constrain a published attribute")
	}
	option.Selectors = append(option.Selectors, expressions(request.Selectors)...)
	return option
}

func expressions(selectors []resourceapi.DeviceSelector) []string {
	var all []string
	for _, selector := range selectors {
		if selector.CEL != nil {
			all = append(all, selector.CEL.Expression)
		}
	}
	return all
}

// Of returns the spec of a generated claim.
func Of(request api.Request) *Spec {
	return &Spec{Requests: [][]Option{{{Name: api.RequestName, Count: request.Count, Profile: request.Profile}}}}
}

// Plain reports whether the claim asks only for numbers of slices of named profiles.
func (s *Spec) Plain() bool {
	return len(s.Constraints) == 0 && !slices.ContainsFunc(s.Requests, func(options []Option) bool {
		return len(options) > 1 || options[0].Profile == "" || len(options[0].Selectors) > 0
	})
}

// BoundBy reports whether a constraint applies to the option.
func (o Option) BoundBy(constraint resourceapi.DeviceConstraint) bool {
	return len(constraint.Requests) == 0 || slices.Contains(constraint.Requests, o.Name) ||
		slices.Contains(constraint.Requests, resourceclaim.BaseRequestRef(o.Name))
}
