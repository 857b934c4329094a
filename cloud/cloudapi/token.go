package cloudapi

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/internal/textfile"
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

// Redacted stands for a secret in a message or a log.
const Redacted = "<REDACTED>"

// pinnedKey holds its Token, so that a call to another API never takes this one's.
type pinnedKey struct{ token *Token }

// Pin returns a context whose calls all use the current token, even if the file changes meanwhile.
func (t *Token) Pin(ctx context.Context) context.Context { return t.pin(ctx, t.For(ctx)) }

func (t *Token) pin(ctx context.Context, token string) context.Context {
	return context.WithValue(ctx, pinnedKey{t}, token)
}

// For returns the token that a context's calls use.
func (t *Token) For(ctx context.Context) string {
	if pinned, ok := ctx.Value(pinnedKey{t}).(string); ok {
		return pinned
	}
	return t.Current(ctx)
}

// Redact hides the context's token in a text.
func (t *Token) Redact(ctx context.Context, text string) string {
	return strings.ReplaceAll(text, t.For(ctx), Redacted)
}

// Current returns the newest token, whichever the context has pinned. A file that cannot be used changes nothing.
func (t *Token) Current(ctx context.Context) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.path == "" || time.Since(t.read) < t.ttl {
		return t.value
	}
	t.read = time.Now()
	switch value, err := readToken(t.path); {
	case err != nil:
		klog.FromContext(ctx).Error(err, "Keeping the previous API token", "file", t.path)
	case value != t.value:
		klog.FromContext(ctx).Info("Read a new API token", "file", t.path)
		t.value = value
	}
	return t.value
}

func readToken(path string) (string, error) {
	content, err := textfile.Read(path)
	if err != nil {
		return "", err
	}
	value, err := cleanToken(content)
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
