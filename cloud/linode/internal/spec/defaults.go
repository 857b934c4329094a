package spec

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/annotation"
	"github.com/mooring-ccm/mooring/internal/words"
)

// ServiceDefaults are the values of the annotations that a Service does not set. The zero value has none.
type ServiceDefaults struct {
	values *annotation.Values
	// text holds each as it was given, by its key without the prefix.
	text map[string]string
}

const mostDefaults = 200

// ParseServiceDefaults reads the KEY=VALUE of each --service-default. It refuses whatever would be wrong on a Service.
func ParseServiceDefaults(settings []string) (ServiceDefaults, error) {
	if len(settings) > mostDefaults {
		return ServiceDefaults{}, fmt.Errorf("--service-default is given %d times (allowed: %d)", len(settings), mostDefaults)
	}
	var errs []error
	fail := func(format string, args ...any) {
		errs = append(errs, fmt.Errorf("--service-default: "+format, args...))
	}
	given, annotations := map[string]string{}, map[string]string{}
	for _, setting := range settings {
		key, text, found := strings.Cut(setting, "=")
		key, text = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(key)), Prefix), strings.TrimSpace(text)
		switch earlier, twice := given[key]; {
		case !found && key != "":
			fail("%q is not KEY=VALUE", words.Clip(setting, 80))
		case text == "":
		case twice && earlier != text:
			fail("%s is set twice", words.Clip(key, 80))
		case declared.byKey[key].exclusive:
			fail("%s names what only one Service can have, so it cannot be a default: put it on that Service", key)
		default:
			given[key], annotations[Prefix+key] = text, text
		}
	}
	defaults := ServiceDefaults{values: declared.Read(annotations), text: given}
	if enforce, set := annotation.Lookup[bool](defaults.values, "enforce-source-ranges"); set && !enforce {
		fail("enforce-source-ranges cannot be false, since a Service's own source ranges win over every default")
	}
	for _, finding := range defaults.check(annotations) {
		fail("%s", finding.Cause)
	}
	return defaults, errors.Join(errs...)
}

// check returns what is wrong with each default, or else why they would fail a Service that has no annotation.
func (d ServiceDefaults) check(annotations map[string]string) []cloud.Finding {
	alone := declared.Read(annotations)
	service := &v1.Service{Spec: v1.ServiceSpec{Ports: []v1.ServicePort{{Port: 1}}}}
	for _, key := range alone.Names() {
		if number, isPort := portNumber(key); isPort {
			service.Spec.Ports = append(service.Spec.Ports, v1.ServicePort{Port: int32(number)})
			reportFields(alone, key, func(string) bool { return true })
		}
	}
	for _, fault := range annotation.Get[accessList](alone, "firewall-acl").faults {
		alone.Refuse("firewall-acl", "%s", fault)
	}
	if alone.Sets("firewall-id") && alone.Sets("firewall-acl") {
		alone.Refuse("firewall-acl", "firewall-acl has no effect beside firewall-id")
	}
	if findings := alone.Findings(); len(findings) > 0 {
		return findings
	}
	r := newReader(nil, d)
	r.read(service, Defaults{}, false)
	return r.own.Findings()
}

// mayYield names each default, and each field of a default port-<N>, that is no restriction.
func (d ServiceDefaults) mayYield() (names []string) {
	if d.values == nil {
		return nil
	}
	for _, key := range d.values.Names() {
		fields, isPort := annotation.Lookup[portFields](d.values, key)
		if !isPort && !declared.byKey[key].critical {
			names = append(names, key)
		}
		for _, field := range slices.Sorted(maps.Keys(fields.values)) {
			// Without its TLS, a port would take plain text.
			if field != "tls-secret-name" && (field != "protocol" || fields.values[field] != "https") {
				names = append(names, source{key: key, field: field}.String())
			}
		}
	}
	return names
}

func (d ServiceDefaults) describe(key string) string {
	return key + "=" + words.Clip(strings.Join(strings.Fields(d.text[key]), " "), 80)
}
