package scheduler

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

const (
	user = iota
	backends
	retries
	rechecks
	reads
)

var testLimits = []Limits{{Workers: 4}, {Workers: 3}, {Workers: 1}, {Workers: 1, Background: true}, {Workers: 2, Background: true}}

// bench runs a Scheduler whose work lasts until the test ends it, or until it is cancelled.
type bench struct {
	*Scheduler[string]
	mu     sync.Mutex
	active map[string]chan struct{}
}

func scenario(t *testing.T, name string, test func(*testing.T, *bench), limits ...Limits) {
	if limits == nil {
		limits = testLimits
	}
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			b := &bench{Scheduler: New[string](limits...), active: map[string]chan struct{}{}}
			go b.Run(t.Context(), func(ctx context.Context, key string, priority int) {
				name, end := fmt.Sprint(key, priority), make(chan struct{})
				b.mu.Lock()
				b.active[name] = end
				b.mu.Unlock()
				select {
				case <-end:
				case <-ctx.Done():
				}
				b.mu.Lock()
				delete(b.active, name)
				b.mu.Unlock()
			})
			test(t, b)
		})
	})
}

// add takes one letter for each key.
func (b *bench) add(keys string, priority int, after time.Duration) {
	for _, key := range keys {
		b.Add(string(key), priority, time.Now().Add(after))
	}
	synctest.Wait()
}

// working lists each running key with its priority.
func (b *bench) working() string {
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Join(slices.Sorted(maps.Keys(b.active)), " ")
}

func (b *bench) end(names ...string) {
	for _, name := range names {
		synctest.Wait()
		b.mu.Lock()
		close(b.active[name])
		b.mu.Unlock()
	}
}

func TestScheduler(t *testing.T) {
	scenario(t, "later priorities leave workers to earlier ones", func(t *testing.T, b *bench) {
		b.add("abc", retries, 0)
		b.add("defg", backends, 0)
		assert.Equal(t, "a2 d1 e1", b.working())
		b.add("hi", user, 0)
		assert.Equal(t, "a2 d1 e1 h0", b.working())
		assert.Equal(t, []int{1, 2, 2}, []int{b.Delayed(user), b.Delayed(backends), b.Delayed(retries)})
		b.end("a2")
		assert.Equal(t, "d1 e1 h0 i0", b.working(), "a free worker goes to the most urgent priority")
	})
	scenario(t, "work that hangs holds one worker", func(t *testing.T, b *bench) {
		b.add("abcdef", backends, 0)
		b.end("b1", "c1", "d1", "e1", "f1")
		assert.Equal(t, "a1", b.working())
	})
	scenario(t, "work that has stalled gives its worker up, as far as its priority's limit", func(t *testing.T, b *bench) {
		b.add("abcd", backends, 0)
		assert.Equal(t, "a1", b.working())
		time.Sleep(Patience)
		assert.Equal(t, "a1 b1", b.working())
		time.Sleep(time.Minute)
		assert.Equal(t, "a1 b1 c1", b.working())
		assert.Equal(t, 4, b.Delayed(backends))
		b.add("x", user, 0)
		assert.Equal(t, "a1 b1 c1 x0", b.working())
		b.end("a1", "x0")
		assert.Equal(t, "b1 c1 d1", b.working())
	}, Limits{Workers: 2}, Limits{Workers: 1, Stalled: 2})
	scenario(t, "a key runs once, at the most urgent priority that was asked for", func(t *testing.T, b *bench) {
		b.add("abc", backends, 0)
		b.add("x", backends, 0)
		b.add("x", reads, 0)
		assert.Equal(t, "a1 b1 c1", b.working(), "not at a lower priority that has room")
		b.add("x", user, 0)
		assert.Equal(t, "a1 b1 c1 x0", b.working())
		b.end("a1", "b1", "c1", "x0")
		assert.Empty(t, b.working())
		assert.Empty(t, b.jobs)
	})
	scenario(t, "a key that is asked for while it runs, runs again afterwards", func(t *testing.T, b *bench) {
		b.add("a", backends, 0)
		b.add("aa", user, 0)
		assert.Equal(t, "a1", b.working())
		b.end("a1")
		assert.Equal(t, "a0", b.working())
		b.end("a0")
		assert.Empty(t, b.working())
	})
	scenario(t, "the earliest due time counts, and orders the priority", func(t *testing.T, b *bench) {
		b.add("a", retries, 3*time.Second)
		b.add("b", retries, time.Hour)
		b.add("b", retries, 2*time.Second)
		b.add("b", retries, time.Hour)
		time.Sleep(time.Second)
		assert.Empty(t, b.working())
		time.Sleep(time.Minute)
		b.add("c", retries, -time.Hour)
		assert.Equal(t, "b2", b.working())
		b.end("b2")
		assert.Equal(t, "c2", b.working())
	})
	scenario(t, "a run withdraws later priorities only", func(t *testing.T, b *bench) {
		b.add("a", backends, time.Minute)
		b.add("a", reads, time.Second)
		b.add("a", retries, 0)
		b.end("a2")
		time.Sleep(2 * time.Second)
		assert.Empty(t, b.working())
		time.Sleep(time.Minute)
		assert.Equal(t, "a1", b.working())
	})
	scenario(t, "background work has its own workers, and yields only to foreground work on its key", func(t *testing.T, b *bench) {
		b.add("abc", reads, 0)
		b.add("a", rechecks, 0)
		b.add("wxyz", user, 0)
		assert.Equal(t, "a4 b4 w0 x0 y0 z0", b.working())
		b.end("w0")
		b.add("b", retries, time.Second)
		assert.Equal(t, "a4 b4 x0 y0 z0", b.working())
		time.Sleep(time.Second)
		assert.Equal(t, "a4 b2 c4 x0 y0 z0", b.working())
	})
	scenario(t, "a removed key leaves nothing behind", func(t *testing.T, b *bench) {
		b.add("ab", retries, 0)
		b.add("ab", reads, time.Second)
		b.Remove("a")
		b.Remove("b")
		b.end("a2")
		time.Sleep(time.Minute)
		assert.Empty(t, b.working())
		assert.Empty(t, b.jobs)
	})
}

func TestNoRequestIsLostAndNoLimitIsPassed(t *testing.T) {
	for seed := range uint64(50) {
		synctest.Test(t, func(t *testing.T) {
			random, s := rand.New(rand.NewPCG(seed, 0)), New[int](testLimits...)
			var mu sync.Mutex
			busy, active, owed := map[int]bool{}, make([]int, len(testLimits)), map[int]int{}
			go s.Run(t.Context(), func(_ context.Context, key, priority int) {
				mu.Lock()
				assert.False(t, busy[key], "seed %d: key %d runs twice", seed, key)
				busy[key] = true
				active[priority]++
				assert.True(t, active[retries] <= 1 && active[backends]+active[retries] <= 3 &&
					active[user]+active[backends]+active[retries] <= 4 && active[reads] <= 2, "seed %d: %v", seed, active)
				if asked, waits := owed[key]; waits && priority <= asked {
					delete(owed, key)
				}
				mu.Unlock()
				time.Sleep(time.Duration(key) * 10 * time.Millisecond)
				mu.Lock()
				busy[key] = false
				active[priority]--
				mu.Unlock()
			})
			for range 300 {
				key, priority := random.IntN(20), random.IntN(len(testLimits))
				mu.Lock()
				if asked, waits := owed[key]; !waits || priority < asked {
					owed[key] = priority
				}
				s.Add(key, priority, time.Now().Add(time.Duration(random.IntN(50))*time.Millisecond))
				mu.Unlock()
				time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
			}
			time.Sleep(time.Minute)
			synctest.Wait()
			assert.Empty(t, owed, "seed %d", seed)
			assert.Empty(t, s.jobs, "seed %d", seed)
		})
	}
}
