package cloudapi

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSpellingsOfAToken(t *testing.T) {
	for _, text := range []string{"abc", "abc\n", " abc\r\n", "\ufeffabc"} {
		token, err := FixedToken(text)
		require.NoError(t, err)
		assert.Equal(t, "abc", token.Current(t.Context()))
	}
	for _, text := range []string{"", " \n", "Bearer hush", "hush\nhush", "hush\x00", "“hush”"} {
		_, err := FixedToken(text)
		require.Error(t, err, "%q", text)
		assert.NotContains(t, err.Error(), "hush")
	}
	_, err := FileToken(filepath.Join(t.TempDir(), "absent"), time.Minute)
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func FuzzCleanToken(f *testing.F) {
	for _, seed := range []string{"0a1b\r\n", "\ufeff0a1b", "0a 1b", "Bearer 0a1b", "a\nX-Filter: {}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if token, err := cleanToken(text); err == nil {
			require.Regexp(t, `^[!-~]+$`, token, "it fits in one header")
		}
	})
}
