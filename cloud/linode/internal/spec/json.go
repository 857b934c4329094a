package spec

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/mooring-ccm/mooring/cloud/boundedyaml"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
	"github.com/mooring-ccm/mooring/internal/address"
	"github.com/mooring-ccm/mooring/internal/words"
)

// The limits on a JSON value.
const (
	longestACL   = 192 << 10
	mostBrackets = 256
	// mostFields is far above what any object needs, and bounds the search for what each unknown field may mean.
	mostFields = 32
)

// portFields is a port-<N> annotation.
type portFields struct {
	values map[string]any
	// bad holds the text of each field that cannot be read.
	bad     map[string]string
	unknown []string
}

func (x *index) parsePort(text string) (portFields, bool) {
	object, err := decodeObject(text)
	port := portFields{values: map[string]any{}, bad: map[string]string{}}
	for _, field := range slices.Sorted(maps.Keys(object)) {
		e, known := x.byField[field]
		if written, isScalar := scalar(object[field]); !known {
			port.unknown = append(port.unknown, unknownField(field, x.fields))
		} else if written == "" {
			continue
		} else if value, ok := e.kind.Parse(written); ok && isScalar {
			port.values[field] = value
		} else {
			port.bad[field] = written
		}
	}
	return port, err == nil
}

func unknownField(field string, known []string) string {
	return fmt.Sprintf("has the unknown field %q%s", words.Clip(field, 80), words.DidYouMean(words.Nearest(field, known)))
}

const aclForm = `JSON with one of allowList and denyList, as in {"allowList": {"ipv4": ["192.0.2.0/24"], "ipv6": []}}`

// accessList is a firewall-acl annotation. With any fault it has no ACL: part of a list could open what the whole closes.
type accessList struct {
	acl    *firewall.ACL
	faults []string
}

func parseACL(text string) (list accessList) {
	const key = "firewall-acl"
	checkFields := func(object map[string]any, known ...string) {
		for _, field := range slices.Sorted(maps.Keys(object)) {
			if !slices.ContainsFunc(known, func(name string) bool { return strings.EqualFold(name, field) }) {
				list.faults = append(list.faults, key+" "+unknownField(field, known))
			}
		}
	}
	object, err := decodeObject(text)
	if errors.Is(err, errExpands) {
		return accessList{faults: []string{key + " " + err.Error()}}
	}
	maps.DeleteFunc(object, func(_ string, content any) bool { return content == nil })
	checkFields(object, "allowList", "denyList")
	_, allow := object["allowlist"]
	content, deny := object["denylist"]
	if !deny {
		content = object["allowlist"]
	}
	families, err := foldFields(content)
	if allow == deny || err != nil {
		list.faults = append(list.faults, words.BadValue(key, text, aclForm))
		return list
	}
	checkFields(families, "ipv4", "ipv6")
	var entries []string
	for _, family := range []string{"ipv4", "ipv6"} {
		items, isList := families[family].([]any)
		if !isList {
			items = []any{families[family]}
		}
		for _, item := range items {
			written, _ := scalar(item)
			entries = append(entries, written)
		}
	}
	if ranges, err := address.ParseRanges(key, entries); err != nil {
		list.faults = append(list.faults, err.Error())
	} else if len(list.faults) == 0 {
		list.acl = firewall.NewACL(deny, ranges)
	}
	return list
}

var errExpands = fmt.Errorf("has a YAML alias, or more than %d lists and objects (allowed: plain JSON)", mostBrackets)

// decodeObject reads JSON as YAML's flow style, which allows a trailing comma and refuses a repeated field.
// The text is read as a list of one, which keeps it to that style and allows a comma after the object too.
func decodeObject(text string) (map[string]any, error) {
	if strings.Count(text, "[")+strings.Count(text, "{") > mostBrackets {
		return nil, errExpands
	}
	text = strings.NewReplacer(`\\`, `\\`, `\/`, `/`).Replace(text) // an escape of JSON's that YAML 1.1 lacks
	document := "list: [" + text + "\n]"
	var decoded struct{ List []any }
	if err := (boundedyaml.Limits{Written: len(document)}).Decode(strings.NewReader(document), &decoded); errors.Is(err, boundedyaml.ErrTooLarge) {
		return nil, errExpands
	} else if err != nil {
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
	if !isObject || len(folded) != len(object) || len(object) > mostFields {
		return nil, errors.New("not an object with a few distinct fields")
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
