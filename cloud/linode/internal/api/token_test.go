package api

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
)

func TestTheTokenFileIsFollowed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		path := filepath.Join(t.TempDir(), "token")
		write := func(text string) { require.NoError(t, os.WriteFile(path, []byte(text), 0o600)) }
		write(w.sim.Token())
		token, err := cloudapi.FileToken(path, time.Minute)
		require.NoError(t, err)
		client := w.connect(t, func(c *Config) { c.Token = token })
		first, second := w.sim.Owner(), w.sim.AddUser()
		uid := func(ctx context.Context) int {
			user, err := client.User(ctx)
			require.NoError(t, err)
			uid, _ := strconv.Atoi(user.UID)
			return uid
		}
		pinned := client.Token.Pin(t.Context())

		write(second.AddToken() + "\n")
		assert.Equal(t, first.UID(), uid(t.Context()), "before the file is due")
		time.Sleep(time.Minute)
		assert.Equal(t, second.UID(), uid(t.Context()))
		assert.Equal(t, first.UID(), uid(pinned), "a proof keeps the token that it began with")

		for _, spoil := range []func(){func() { write("") }, func() { write("two words") }, func() { require.NoError(t, os.Remove(path)) }} {
			spoil()
			time.Sleep(time.Minute)
			assert.Equal(t, second.UID(), uid(t.Context()), "the last good token stays")
		}
	})
}
