package service

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/mooring-ccm/mooring/internal/backoff"
)

const (
	// longestSecretAge is how long it may take to notice that a Secret with a good certificate was replaced.
	longestSecretAge = 15 * time.Minute
	// leastSecretPeriods is for how many periods such a Secret is not read again, however few there are.
	leastSecretPeriods = 6
	// mostAwaitedReads is how many of one Service's awaited Secrets are read in a period.
	mostAwaitedReads = 10
	// A Secret is dropped when no Service has asked for it for this long, and for three periods.
	longestUnusedSecret = 5 * time.Minute
	secretReadTimeout   = 30 * time.Second
)

// secretCache remembers the Secrets that Services name, so that a dry run reads none. The right to watch a Secret would
// be the right to list them all, so it looks for renewals with get. In each period it reads the Secrets that are
// awaited, and of the rest only the one that was read the longest ago, or as many as longestSecretAge calls for.
type secretCache struct {
	client kubernetes.Interface
	period time.Duration

	mu      sync.Mutex
	secrets map[cache.ObjectName]*cachedSecret
}

type cachedSecret struct {
	name cache.ObjectName
	// reading is held during a read, so that all who ask at once share it.
	reading chan struct{}

	// The cache's lock guards the rest.
	secret *v1.Secret
	err    error
	// readAt is when the last read began.
	readAt, askedAt time.Time
	askedBy         types.UID
	// wanted is set if a Service has asked for it since the last look for a renewal.
	wanted bool
	// expires is the end of its certificate's validity, once a provider has found it usable.
	expires time.Time
}

// awaited is true of a Secret that is missing or unusable, or that must be renewed before its next ordinary read.
func (s cachedSecret) awaited() bool { return time.Until(s.expires) < 2*longestSecretAge }

func newSecretCache(client kubernetes.Interface, period time.Duration) *secretCache {
	return &secretCache{client: client, period: period, secrets: map[cache.ObjectName]*cachedSecret{}}
}

// get returns a Secret, which must not be modified, or the error that reading it gave.
func (c *secretCache) get(ctx context.Context, name cache.ObjectName, asker types.UID, notOlderThan time.Time) (*v1.Secret, error) {
	c.mu.Lock()
	entry := c.secrets[name]
	if entry == nil {
		entry = &cachedSecret{name: name, reading: make(chan struct{}, 1)}
		c.secrets[name] = entry
	}
	entry.askedAt, entry.askedBy, entry.wanted = time.Now(), asker, true
	c.mu.Unlock()
	return c.read(ctx, entry, notOlderThan)
}

func (c *secretCache) read(ctx context.Context, entry *cachedSecret, notOlderThan time.Time) (*v1.Secret, error) {
	if known, recent := c.known(entry, notOlderThan); recent {
		return known.secret, known.err
	}
	select {
	case entry.reading <- struct{}{}:
		defer func() { <-entry.reading }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if known, recent := c.known(entry, notOlderThan); recent {
		return known.secret, known.err
	}
	began := time.Now()
	limited, cancel := context.WithTimeout(ctx, secretReadTimeout)
	defer cancel()
	secret, err := c.client.CoreV1().Secrets(entry.name.Namespace).Get(limited, entry.name.Name, metav1.GetOptions{})
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	entry.store(secret, err, began)
	return entry.secret, entry.err
}

func (c *secretCache) known(entry *cachedSecret, notOlderThan time.Time) (known cachedSecret, recent bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return *entry, !entry.readAt.IsZero() && !entry.readAt.Before(notOlderThan)
}

func (s *cachedSecret) store(secret *v1.Secret, err error, readAt time.Time) {
	s.readAt = readAt
	switch answered := apierrors.IsNotFound(err) || apierrors.IsForbidden(err); {
	case err != nil && !answered && s.secret != nil:
		s.expires = time.Time{} // The last version serves meanwhile, and the read is repeated soon.
	case err != nil:
		s.secret, s.err, s.expires = nil, err, time.Time{}
	case s.secret == nil || !maps.EqualFunc(s.secret.Data, secret.Data, slices.Equal):
		// These may hold second copies of the data.
		secret.ManagedFields = nil
		delete(secret.Annotations, v1.LastAppliedConfigAnnotation)
		s.secret, s.err, s.expires = secret, nil, time.Time{}
	}
}

// noteExpiry takes a Result's CertificateExpiry.
func (c *secretCache) noteExpiry(namespace string, expiry map[string]time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, expires := range expiry {
		if entry := c.secrets[cache.NewObjectName(namespace, name)]; entry != nil && entry.secret != nil {
			entry.expires = expires
		}
	}
}

// run looks for renewals until ctx ends. It does so shortly before each recheck, which then finds them.
func (c *secretCache) run(ctx context.Context) {
	if backoff.Sleep(ctx, c.period*4/5) != nil {
		return
	}
	ticker := time.NewTicker(c.period)
	defer ticker.Stop()
	for {
		for _, entry := range c.due() {
			_, _ = c.read(ctx, entry, time.Now()) // The Service's next dry run gets the outcome.
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// due drops the Secrets that are no longer used, and returns those to read in this period.
func (c *secretCache) due() (due []*cachedSecret) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.secrets, func(_ cache.ObjectName, entry *cachedSecret) bool {
		return time.Since(entry.askedAt) > max(longestUnusedSecret, 3*c.period)
	})
	oldestFirst := slices.SortedFunc(maps.Values(c.secrets), func(a, b *cachedSecret) int { return a.readAt.Compare(b.readAt) })
	ordinaryReads := 1 + int(time.Duration(len(oldestFirst))*c.period/longestSecretAge)
	awaitedReads := map[types.UID]int{}
	for _, entry := range oldestFirst {
		switch {
		case !entry.wanted:
			continue
		case entry.awaited() && awaitedReads[entry.askedBy] < mostAwaitedReads:
			awaitedReads[entry.askedBy]++
		case !entry.awaited() && ordinaryReads > 0 && time.Since(entry.readAt).Round(c.period) >= leastSecretPeriods*c.period:
			ordinaryReads--
		default:
			continue
		}
		entry.wanted = false
		due = append(due, entry)
	}
	return due
}
