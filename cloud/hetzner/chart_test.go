package hetzner

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/spec"
)

func TestGeneratedChartRules(t *testing.T) {
	const path = "../../deploy/hcloud-chart/variables.yaml"
	rules := spec.VariableRules()
	for _, key := range settings() {
		rules[key.Name] = spec.VariableRule{Rule: key.Kind.Rule()}
	}
	data, err := yaml.Marshal(map[string]any{"defaultsPrefix": spec.VariablePrefix, "variables": rules})
	require.NoError(t, err)
	want := "# Generated from the code by `make generate`. The chart checks env against it.\n" + string(data)
	if os.Getenv("MOORING_GENERATE") != "" {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
	}
	written, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, want, string(written), "run make generate")
}
