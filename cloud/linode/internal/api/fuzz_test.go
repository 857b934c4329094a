package api

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzRedact(f *testing.F) {
	for _, seed := range []string{"\n", `", "x": "`, `\`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, around string) {
		body, err := json.Marshal(map[string]any{"configs": []any{map[string]string{"ssl_key": around + "PRIVATE" + around}}})
		require.NoError(t, err)
		require.NotContains(t, redactKeys(body), "PRIVATE")
	})
}
