package api

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
)

func FuzzRedact(f *testing.F) {
	for _, seed := range []string{"\n", `", "x": "`, `\`} {
		f.Add(seed)
	}
	token, err := cloudapi.FixedToken("token")
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, around string) {
		body, err := json.Marshal(map[string]any{"configs": []any{map[string]string{"ssl_key": around + "PRIVATE" + around}}})
		require.NoError(t, err)
		require.NotContains(t, newDebugLog(token).Shown(t.Context(), body), "PRIVATE")
	})
}
