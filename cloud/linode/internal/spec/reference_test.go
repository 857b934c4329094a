package spec

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	policy, err := PolicyData()
	require.NoError(t, err)
	defaults, err := DefaultsData()
	require.NoError(t, err)
	for name, want := range map[string]string{
		"docs/reference/annotations.md": Reference(), "deploy/chart/annotations.yaml": policy, "deploy/chart/defaults.yaml": defaults,
	} {
		path := "../../../../" + name
		if os.Getenv("MOORING_GENERATE") != "" {
			require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
		}
		written, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, want, string(written), "run make generate")
	}
}
