package spec

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud/annotation"
	"github.com/mooring-ccm/mooring/internal/words"
)

const unusedSuffix = ", but nothing uses it"

// portReader resolves the settings of one port.
type portReader struct {
	*reader
	port *Port
	all  []Port
	// key is its port-<N>.
	key string
	// affinity is set where spec.sessionAffinity is ClientIP.
	affinity bool
}

func portNumber(key string) (int, bool) {
	digits, isPort := strings.CutPrefix(key, "port-")
	number, err := strconv.Atoi(digits)
	return number, isPort && err == nil
}

// source is an annotation, or a field of one, that gives a port a setting.
type source struct {
	key, field     string
	value          any
	bad, isDefault bool
}

func (s source) String() string {
	if s.field == "" {
		return s.key
	}
	return s.field + " of " + s.key
}

// sources lists what sets a key or its field for this port, in order of
// precedence: the Service's annotations, its sessionAffinity, and the defaults that have not given way.
func (p portReader) sources(e entry) []source {
	found := p.sourcesIn(p.own, e)
	switch {
	case p.affinity && !p.port.UDP && e.field == "algorithm":
		found = append(found, source{value: string(linodego.AlgorithmSource)})
	case p.affinity && p.port.UDP && e.field == "stickiness":
		found = append(found, source{value: string(linodego.StickinessSourceIP)})
	}
	for _, from := range p.sourcesIn(p.defaults.values, e) {
		if from.isDefault = true; !p.overruled[from.String()] {
			found = append(found, from)
		}
	}
	return found
}

// sourcesIn lists the field of port-<N>, and then the Service-wide annotation.
func (p portReader) sourcesIn(values *annotation.Values, e entry) (found []source) {
	fields, _ := annotation.Lookup[portFields](values, p.key)
	if value, set := fields.values[e.field]; set || fields.bad[e.field] != "" {
		found = append(found, source{key: p.key, field: e.field, value: value, bad: !set})
	}
	keys := []string{e.key}
	if e.key == "default-proxy-protocol" {
		keys = append(keys, "proxy-protocol")
	}
	for _, key := range keys {
		if value, set := annotation.Lookup[any](values, key); key != "" && (set || values.Bad(key)) {
			return append(found, source{key: key, value: value, bad: values.Bad(key)})
		}
	}
	return found
}

// take notes that the port depends on a source, and freezes the port if that is bad.
func (p portReader) take(from source) {
	switch {
	case from.isDefault:
		p.defaulted[from.key] = true
	case from.bad:
		p.used[from.String()], p.port.Frozen = true, true
		p.unreadable |= PortSettings
	}
}

// setting returns the most specific value of a field. Matters says whether it has any effect on this port.
func setting[T any](p portReader, field string, matters bool) T {
	e := declared.byField[field]
	for _, from := range p.sources(e) {
		if matters {
			p.take(from)
		}
		if typed, ok := from.value.(T); ok {
			return typed
		} else if matters {
			break
		}
	}
	return standard[T](e.key)
}

// choose returns the most specific value that fits this port, or "". A value that is meant for another
// port is skipped, as is a default. One of the Service's own that fits none of the ports it covers is refused.
func (p portReader) choose(field string, matters bool, fits func(value string, port Port) bool, rule string) string {
	for _, from := range p.sources(declared.byField[field]) {
		value, _ := from.value.(string)
		switch {
		case from.bad && !matters:
		case from.bad:
			p.take(from)
			return ""
		case fits(value, *p.port):
			p.take(from)
			return value
		case !from.isDefault && !slices.ContainsFunc(p.all, func(other Port) bool {
			return (from.field == "" || other.Number == p.port.Number) && fits(value, other)
		}):
			p.refuse(from.key, "%s is %q, but %s", from, value, rule)
			return ""
		}
	}
	return ""
}

// blame returns the annotation that gives this port the first of these fields that is set.
func (p portReader) blame(fields ...string) string {
	for _, field := range fields {
		if found := p.sources(declared.byField[field]); len(found) > 0 && !found[0].isDefault {
			return found[0].key
		}
	}
	return ""
}

func (p portReader) refuse(key, format string, args ...any) {
	p.port.Frozen = true
	p.own.Refuse(key, format, args...)
	// What follows from a typo makes no default give way, or the typo would change the other ports.
	if p.unreadable&PortSettings == 0 {
		p.noteRefusal(format, args...)
	}
}

// reportFields notes the unknown and the bad fields of one port-<N>.
func reportFields(values *annotation.Values, key string, used func(source string) bool) {
	fields, _ := annotation.Lookup[portFields](values, key)
	for _, unknown := range fields.unknown {
		values.Ignore(key, "%s %s", key, unknown)
	}
	for _, field := range slices.Sorted(maps.Keys(fields.bad)) {
		name := source{key: key, field: field}.String()
		if fault := words.BadValue(name, fields.bad[field], declared.byField[field].kind.Allowed); used(name) {
			values.Refuse(key, "%s", fault)
		} else {
			values.Ignore(key, "%s%s", fault, unusedSuffix)
		}
	}
}
