package api

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"k8s.io/klog/v2"
)

// Token is a fixed token, or one that follows a file.
type Token struct {
	path string
	ttl  time.Duration

	mu    sync.Mutex
	value string
	read  time.Time
}

// FixedToken returns a token that never changes.
func FixedToken(text string) (*Token, error) {
	value, err := cleanToken(text)
	return &Token{value: value}, err
}

// FileToken returns a token that is read again once it is older than ttl.
func FileToken(path string, ttl time.Duration) (*Token, error) {
	value, err := readToken(path)
	return &Token{path: path, ttl: ttl, value: value, read: time.Now()}, err
}

func (t *Token) current() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.path != "" && time.Since(t.read) >= t.ttl {
		t.read = time.Now()
		if value, err := readToken(t.path); err != nil {
			klog.ErrorS(err, "Keeping the previous API token", "file", t.path)
		} else if value != t.value {
			klog.InfoS("Read a new API token", "file", t.path)
			t.value = value
		}
	}
	return t.value
}

func readToken(path string) (string, error) {
	content, err := os.ReadFile(path) //nolint:gosec // The operator names the file.
	if err != nil {
		return "", err
	}
	value, err := cleanToken(string(content))
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}

func cleanToken(text string) (string, error) {
	value := strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if value == "" {
		return "", errors.New("the token is empty")
	}
	if strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", errors.New("the token has a space, a line break or a character outside ASCII in it; it should be one word")
	}
	return value, nil
}

type pinnedTokenKey struct{}

// OneToken returns a context whose calls all use the current token, even if the file changes meanwhile.
func (c *Client) OneToken(ctx context.Context) context.Context {
	return context.WithValue(ctx, pinnedTokenKey{}, tokenFor(ctx, c.token))
}

func tokenFor(ctx context.Context, token *Token) string {
	if pinned, ok := ctx.Value(pinnedTokenKey{}).(string); ok {
		return pinned
	}
	return token.current()
}
