package spec

import (
	"fmt"
	"maps"
	"slices"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/annotation"
	"github.com/mooring-ccm/mooring/internal/words"
)

// reader gives each key the Service's own value, or else the cluster's default, or else the table's.
// A bad value is refused only once something asks for it: one that nothing uses is a warning.
type reader struct {
	own      *annotation.Values
	defaults ServiceDefaults
	// overruled are the defaults that give way to something else that the Service sets.
	overruled map[string]bool
	// conflicts describe the values that can be read, but do not fit each other or the Service.
	conflicts []string
	// used are the keys and port fields that something depends on, and defaulted are the defaults that were taken.
	used, defaulted map[string]bool
	unreadable      Aspect
	unhonoured      []cloud.Finding
}

func newReader(annotations map[string]string, defaults ServiceDefaults) *reader {
	if defaults.values == nil {
		defaults.values = declared.Read(nil)
	}
	return &reader{own: declared.Read(annotations), defaults: defaults, overruled: map[string]bool{}, used: map[string]bool{}, defaulted: map[string]bool{}}
}

// sets reports whether the Service has a value of its own, good or bad, for any of these keys.
func (r *reader) sets(keys ...string) bool { return r.own.Sets(keys...) }

func (r *reader) overrule(keys ...string) {
	for _, key := range keys {
		r.overruled[key] = true
	}
}

// valueIf returns a key's value, or otherwise. Matters says whether anything depends on it.
func valueIf[T any](r *reader, matters bool, key string, otherwise T) T {
	if matters && r.own.Bad(key) {
		r.used[key] = true
		r.unreadable |= declared.byKey[key].aspect
	}
	if own, set := annotation.Lookup[T](r.own, key); set {
		return own
	}
	if shared, set := annotation.Lookup[T](r.defaults.values, key); set && !r.overruled[key] && !r.own.Bad(key) {
		if matters {
			r.defaulted[key] = true
		}
		return shared
	}
	return otherwise
}

// valueOr is for a key whose default is not in the table.
func valueOr[T any](r *reader, key string, otherwise T) T { return valueIf(r, true, key, otherwise) }

func value[T any](r *reader, key string) T { return valueOr(r, key, standard[T](key)) }

// standard returns the table's default, or the zero value.
func standard[T any](key string) (typed T) {
	if e := declared.byKey[key]; e.standard != "" {
		found, _ := e.kind.Parse(e.standard)
		typed, _ = found.(T)
	}
	return typed
}

// refuse is for a value that can be read, but not obeyed. The key is the one that a finding points at.
func (r *reader) refuse(aspect Aspect, key, format string, args ...any) {
	r.unreadable |= aspect
	r.own.Refuse(key, format, args...)
	r.noteRefusal(format, args...)
}

func (r *reader) noteRefusal(format string, args ...any) {
	r.conflicts = append(r.conflicts, "refused: "+fmt.Sprintf(format, args...))
}

// misfit notes a conflict for which the Service is not refused. A default that causes it gives way all the same.
func (r *reader) misfit(conflict string) { r.conflicts = append(r.conflicts, conflict) }

// excuseUnused comes once everything has been asked for.
func (r *reader) excuseUnused() {
	r.own.Unused(slices.DeleteFunc(r.own.Names(), func(key string) bool { return r.used[key] })...)
}

// report puts everything that is wrong with the annotations in one Warning.
func (r *reader) report(spec *Spec) {
	for _, key := range slices.Sorted(maps.Keys(r.defaulted)) {
		spec.Defaulted = append(spec.Defaulted, r.defaults.describe(key))
	}
	problems, warnings := r.own.Problems()
	if spec.Invalid = len(problems) > 0; spec.Invalid && len(spec.Defaulted) > 0 {
		problems[0].Cause += ". From --service-default: " + words.Some(spec.Defaulted)
	}
	for _, finding := range r.unhonoured {
		if spec.Unhonoured = true; finding.Warning {
			warnings = append(warnings, finding.Problem)
		} else {
			spec.Invalid, problems = true, append(problems, finding.Problem)
		}
	}
	spec.Problems, spec.Warnings = append(problems, spec.Problems...), append(spec.Warnings, warnings...)
	spec.unreadable = r.unreadable
}
