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
)

func TestSpellingsOfAToken(t *testing.T) {
	for _, text := range []string{"abc", "abc\n", " abc\r\n", "\ufeffabc"} {
		token, err := FixedToken(text)
		require.NoError(t, err)
		assert.Equal(t, "abc", token.current())
	}
	for _, text := range []string{"", " \n", "Bearer hush", "hush\nhush", "hush\x00", "“hush”"} {
		_, err := FixedToken(text)
		require.Error(t, err, "%q", text)
		assert.NotContains(t, err.Error(), "hush")
	}
	_, err := FileToken(filepath.Join(t.TempDir(), "absent"), time.Minute)
	assert.ErrorIs(t, err, os.ErrNotExist)
}

// followFile returns a client whose token is in a file, and a function that replaces the file's content.
func (w *world) followFile(t *testing.T, ttl time.Duration) (*Client, func(string)) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "token")
	write := func(text string) { require.NoError(t, os.WriteFile(path, []byte(text), 0o600)) }
	write(w.sim.Token())
	token, err := FileToken(path, ttl)
	require.NoError(t, err)
	return w.connect(t, func(c *Config) { c.Token = token }), write
}

func TestTheTokenFileIsFollowed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		client, write := w.followFile(t, time.Minute)
		first, second := w.sim.Owner(), w.sim.AddUser()
		uid := func(ctx context.Context) int {
			user, err := client.User(ctx)
			require.NoError(t, err)
			uid, _ := strconv.Atoi(user.UID)
			return uid
		}
		pinned := client.OneToken(t.Context())

		write(second.AddToken() + "\n")
		assert.Equal(t, first.UID(), uid(t.Context()), "before the file is due")
		time.Sleep(time.Minute)
		assert.Equal(t, second.UID(), uid(t.Context()))
		assert.Equal(t, first.UID(), uid(pinned), "a proof keeps the token that it began with")

		for _, spoil := range []func(){func() { write("") }, func() { write("two words") }, func() { require.NoError(t, os.Remove(client.token.path)) }} {
			spoil()
			time.Sleep(time.Minute)
			assert.Equal(t, second.UID(), uid(t.Context()), "the last good token stays")
		}
	})
}
