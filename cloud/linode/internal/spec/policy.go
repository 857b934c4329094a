package spec

import (
	"sigs.k8s.io/yaml"

	"github.com/mooring-ccm/mooring/cloud/annotation"
)

const generatedHeader = "# Generated from cloud/linode/internal/spec/table.go by `make generate`.\n"

// policyRule is what the admission policy knows of one key.
type policyRule struct {
	annotation.Rule
	Existing bool `json:"existing,omitempty"`
}

// PolicyData returns deploy/chart/annotations.yaml, from which the chart makes its admission policies.
func PolicyData() (string, error) {
	rules := map[string]policyRule{}
	for key, e := range declared.byKey {
		if key != portKey {
			rules[key] = policyRule{e.kind.Rule(), e.existing}
		}
	}
	data, err := yaml.Marshal(map[string]any{"prefix": Prefix, "keys": rules, "retired": declared.Retired})
	return generatedHeader + string(data), err
}
