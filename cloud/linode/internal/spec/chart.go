package spec

import (
	"sigs.k8s.io/yaml"

	"github.com/mooring-ccm/mooring/cloud/annotation"
)

// defaultRule is what the chart knows of a key of serviceDefaults, or of a field of its port-<N>.
type defaultRule struct {
	annotation.Rule
	Exclusive bool `json:"exclusive,omitempty"`
	// Key and Standard give a field its value where port-<N> does not.
	Key      string `json:"key,omitempty"`
	Standard string `json:"standard,omitempty"`
}

// selectorPattern is the grammar of a label selector.
const selectorPattern = `(` + requirementPattern + `(\s*,\s*` + requirementPattern + `)*)?`

const (
	labelPattern       = `[a-z0-9]([-\w.]{0,61}[a-z0-9])?`
	labelKeyPattern    = `((?-i:[a-z0-9]([-a-z0-9.]*[a-z0-9])?)/)?` + labelPattern
	labelSetPattern    = `\(\s*(` + labelPattern + `)?(\s*,\s*(` + labelPattern + `)?)*\s*\)`
	comparisonPattern  = `\s*(=|==|!=)\s*(` + labelPattern + `)?|\s*[<>]\s*[0-9]+|\s+(?-i:in|notin)\s*` + labelSetPattern
	requirementPattern = `(!\s*` + labelKeyPattern + `|` + labelKeyPattern + `(` + comparisonPattern + `)?)`
)

// asDefault returns the kind as ParseServiceDefaults takes it, which refuses what is only a warning on a Service.
func (e entry) asDefault() kind {
	switch e.key {
	case "throttle":
		return between(0, mostThrottle)
	case "enforce-source-ranges":
		return kind{Allowed: "true, since a Service's own source ranges win over every default", Pattern: "true|t|yes|y|on|1"}
	case "node-selector":
		e.kind.Pattern = selectorPattern
	}
	return e.kind
}

// DefaultsData returns deploy/chart/defaults.yaml, against which the chart checks serviceDefaults.
func DefaultsData() (string, error) {
	keys, fields := map[string]defaultRule{}, map[string]defaultRule{}
	for key, e := range declared.byKey {
		if key != portKey {
			keys[key] = defaultRule{Rule: e.asDefault().Rule(), Exclusive: e.exclusive}
		}
	}
	for field, e := range declared.byField {
		fields[field] = defaultRule{Rule: e.kind.Rule(), Key: e.key, Standard: e.standard}
	}
	data, err := yaml.Marshal(map[string]any{
		"prefix": Prefix, "most": mostDefaults, "keys": keys, "fields": fields, "retired": declared.Retired,
	})
	return generatedHeader + string(data), err
}
