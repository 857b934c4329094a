package spec

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/internal/words"
)

// The limits on input.
const (
	longestValue = 4 << 10
	longestACL   = 192 << 10
	mostPorts    = 1000
)

// reader parses a Service's annotations, and collects everything that is wrong with them.
type reader struct {
	declared []annotation
	// given holds the parsed value of each key that is set, and ports the same for each port-<N>.
	given map[string]any
	ports map[int]map[string]any

	unreadable      Aspect
	unreadablePorts map[int]bool
	// faults are values that are refused. Ignored are keys and values that are served as if absent.
	faults, ignored []string
}

func newReader(annotations map[string]string, servicePorts []int) *reader {
	r := &reader{given: map[string]any{}, ports: map[int]map[string]any{}, unreadablePorts: map[int]bool{}}
	for _, section := range table() {
		r.declared = append(r.declared, section.annotations...)
	}
	seen := map[string]string{}
	for _, full := range slices.Sorted(maps.Keys(annotations)) {
		text := strings.TrimSpace(annotations[full])
		key, ours := strings.CutPrefix(strings.ToLower(full), Prefix)
		switch {
		case text == "":
		case !ours:
			r.checkPrefix(full)
		case seen[key] != "" && seen[key] != text:
			r.refuse(r.find(key).aspect|PortSettings, "%s is set twice, in different case", key)
		default:
			seen[key] = text
			r.readKey(key, text, servicePorts)
		}
	}
	return r
}

func (r *reader) find(key string) annotation {
	if i := slices.IndexFunc(r.declared, func(a annotation) bool { return a.key == key && key != "" }); i >= 0 {
		return r.declared[i]
	}
	return annotation{}
}

func (r *reader) readKey(key, text string, servicePorts []int) {
	digits, isPort := strings.CutPrefix(key, "port-")
	number, err := strconv.Atoi(digits)
	declared, limit := r.find(key), longestValue
	if isPort = isPort && err == nil; isPort {
		declared = r.find(portKey)
	} else if key == "firewall-acl" {
		limit = longestACL
	}
	switch {
	case declared.key == "" || key == strings.ToLower(portKey):
		r.unknown(key)
	case isPort && !slices.Contains(servicePorts, number):
		r.ignore("%s has no effect: the Service has no port %d", key, number)
	case len(text) > limit:
		r.refuse(declared.aspect, "%s is %d bytes long (allowed: %d)", key, len(text), limit)
	case isPort:
		r.readPort(number, key, text)
	case key == "firewall-acl":
		r.readACL(text)
	default:
		if value, ok := declared.kind.parse(text); ok {
			r.given[key] = value
		} else {
			r.refuse(declared.aspect, "%s", badValue(key, text, declared.kind))
		}
	}
}

func badValue(name, text string, of kind) string {
	return fmt.Sprintf("%s is %q (allowed: %s)", name, words.Clip(text, 80), of.allowed)
}

func (r *reader) unknown(key string) {
	if advice, isRetired := retired(key); isRetired {
		r.ignore("%s has no effect: %s", key, advice)
		return
	}
	var keys []string
	for _, declared := range r.declared {
		if declared.key != "" {
			keys = append(keys, declared.key)
		}
	}
	if digits := strings.TrimLeft(key, "abcdefghijklmnopqrstuvwxyz-_."); digits != "" {
		keys = append(keys, "port-"+digits)
	}
	nearest := words.Nearest(key, keys)
	r.misspelt(words.Clip(key, 80), nearest, r.find(nearest))
}

// checkPrefix catches a known key under a prefix that is nearly ours.
func (r *reader) checkPrefix(full string) {
	if !strings.Contains(strings.ToLower(full), "linode") {
		return
	}
	for _, declared := range r.declared {
		if prefix, found := strings.CutSuffix(strings.ToLower(full), declared.key); found && declared.key != "" && words.Nearest(prefix, []string{Prefix}) != "" {
			r.misspelt(full, Prefix+declared.key, declared)
			return
		}
	}
}

func (r *reader) misspelt(key, nearest string, meant annotation) {
	if message := key + " is not a known key" + didYouMean(nearest); meant.critical {
		r.refuse(meant.aspect, "%s", message)
	} else {
		r.ignore("%s", message)
	}
}

func didYouMean(nearest string) string {
	if nearest == "" {
		return ""
	}
	return " (did you mean " + nearest + "?)"
}

func (r *reader) readPort(number int, key, text string) {
	refuse := func(fault string) {
		r.unreadablePorts[number] = true
		r.faults = append(r.faults, fault)
	}
	object, err := decodeObject(text)
	if err != nil {
		refuse(badValue(key, text, portObject()))
		return
	}
	var fields []string
	for _, declared := range r.declared {
		if declared.field != "" {
			fields = append(fields, declared.field)
		}
	}
	r.ports[number] = map[string]any{}
	for _, field := range slices.Sorted(maps.Keys(object)) {
		i := slices.IndexFunc(r.declared, func(a annotation) bool { return a.field == field && field != "" })
		written, isScalar := scalar(object[field])
		switch {
		case i < 0:
			r.ignore("%s has the unknown field %q%s", key, words.Clip(field, 80), didYouMean(words.Nearest(field, fields)))
		case written == "":
		default:
			if value, ok := r.declared[i].kind.parse(written); ok && isScalar {
				r.ports[number][field] = value
			} else {
				refuse(badValue(field+" of "+key, written, r.declared[i].kind))
			}
		}
	}
}

// decodeObject reads JSON as YAML's flow style, which allows a trailing comma and refuses a repeated field.
// YAML drops whatever follows a first value, as after a misplaced brace, so the text is read as a list of one.
func decodeObject(text string) (map[string]any, error) {
	var decoded struct{ List []any }
	text = strings.NewReplacer(`\\`, `\\`, `\/`, `/`).Replace(text) // an escape of JSON's that YAML 1.1 lacks
	if err := yaml.UnmarshalStrict([]byte("list: ["+text+"\n]"), &decoded); err != nil {
		return nil, err
	}
	if len(decoded.List) != 1 {
		return nil, errors.New("not one value")
	}
	return foldFields(decoded.List[0])
}

// foldFields returns an object with its field names trimmed and in lower case.
func foldFields(value any) (map[string]any, error) {
	object, isObject := value.(map[string]any)
	folded := make(map[string]any, len(object))
	for field, content := range object {
		folded[strings.ToLower(strings.TrimSpace(field))] = content
	}
	if !isObject || len(folded) != len(object) {
		return nil, errors.New("not an object with distinct fields")
	}
	return folded, nil
}

// scalar returns a JSON value as the text that an annotation would hold.
func scalar(value any) (text string, isScalar bool) {
	switch value := value.(type) {
	case nil:
		return "", true
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), true
	case string, bool:
		return strings.TrimSpace(fmt.Sprint(value)), true
	}
	return fmt.Sprint(value), false
}

func (r *reader) refuse(aspect Aspect, format string, args ...any) {
	r.unreadable |= aspect
	if fault := fmt.Sprintf(format, args...); !slices.Contains(r.faults, fault) {
		r.faults = append(r.faults, fault)
	}
}

func (r *reader) ignore(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.ignored, note) {
		r.ignored = append(r.ignored, note)
	}
}

// value returns a key's value, or else its default, or else the zero value.
func value[T any](r *reader, key string) T {
	found, set := r.given[key]
	if declared := r.find(key); !set && declared.standard != "" {
		found, _ = declared.kind.parse(declared.standard)
	}
	typed, _ := found.(T)
	return typed
}

// valueOr is for a key whose default comes from a flag.
func valueOr[T any](r *reader, key string, otherwise T) T {
	if found, set := r.given[key].(T); set {
		return found
	}
	return otherwise
}

// report puts everything in one Warning.
func (r *reader) report(spec *Spec) {
	const mostShown = 20
	all := slices.Concat(r.faults, r.ignored)
	if len(all) > mostShown {
		all = append(all[:mostShown], fmt.Sprintf("and %d more", len(all)-mostShown))
	}
	cause := "Annotations under " + Prefix + ": " + strings.Join(all, "; ")
	switch {
	case len(r.faults) > 0:
		spec.Invalid = true
		spec.Problems = append([]cloud.Problem{{
			Reason: "InvalidAnnotation", Cause: cause,
			Fix: "correct them. Until then a new Service gets no NodeBalancer, and a running one keeps the settings concerned",
		}}, spec.Problems...)
	case len(all) > 0:
		spec.Warnings = append(spec.Warnings, cloud.Problem{Reason: "AnnotationIgnored", Cause: cause, Fix: "correct or remove them"})
	}
	spec.unreadable, spec.notes, spec.faults = r.unreadable, slices.Concat(r.faults, r.ignored), len(r.faults)
}
