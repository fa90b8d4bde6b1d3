package claimspec

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/utils/lru"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/inventory"
)

const (
	compiledSelectors = 100
	sharedOutcomes    = 20_000
)

var (
	compiled = cel.NewCache(compiledSelectors, cel.Features{})
	// outcomes spares like GPUs, which share their devices, the same evaluations.
	outcomes = lru.New(sharedOutcomes)
	// plainRead is a read of one field, as opposed to a call on all of a domain's.
	plainRead = regexp.MustCompile(`device\.driver\b|device\.(?:attributes|capacity)\[["'][\w.-]+["']\]\.(\w+)(?:\s*[^\w\s(/]|\s+in\b|\s*$)`)
)

type selector struct {
	expression string
	// generic means that it cannot tell one GPU from a like one.
	generic bool
}

type outcomeKey struct {
	expression string
	device     *resourceapi.Device
}

func selectorsOf(expressions []string) (all []selector) {
	for _, expression := range expressions {
		reads := plainRead.FindAllStringSubmatch(expression, -1)
		generic := len(reads) == strings.Count(expression, "device")
		for _, read := range reads {
			generic = generic && !inventory.NamesOneGPU(read[1])
		}
		all = append(all, selector{expression, generic})
	}
	return all
}

func matchesAll(ctx context.Context, selectors []selector, device device) (bool, error) {
	for _, s := range selectors {
		if ctx.Err() != nil {
			return false, context.Cause(ctx)
		}
		if matches, err := s.matches(ctx, device); !matches || err != nil {
			return false, err
		}
	}
	return true, nil
}

func (s selector) matches(ctx context.Context, device device) (bool, error) {
	key := outcomeKey{s.expression, device.Device}
	if known, ok := outcomes.Get(key); ok {
		return known.(bool), nil
	}
	program := compiled.GetOrCompile(s.expression)
	if program.Error != nil {
		return false, fmt.Errorf("compile a selector: %w", program.Error)
	}
	matches, _, err := program.DeviceMatches(ctx, cel.Device{Driver: api.DriverName, Attributes: inventory.Attributes(device.in, device.Device), Capacity: device.Capacity})
	if err != nil {
		return false, fmt.Errorf("evaluate a selector: %w", err)
	}
	if s.generic {
		outcomes.Add(key, matches)
	}
	return matches, nil
}
