package cloudapi

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
)

const latency = 100 * time.Millisecond

// world is a Transport, and the API and the Dialect that it is used with, on synctest's clock.
// The API has a fixed window of a minute for each operation or, if gradual, one bucket that refills in an hour.
type world struct {
	*Transport
	tokenFile string
	limit     int
	gradual   bool

	mu sync.Mutex
	// script holds the next replies, after which every call within the limit succeeds.
	script []reply
	log    []logged
	// used counts each operation's calls until windowEnds. Left is what the bucket held at leftAt.
	used               map[string]int
	left               float64
	windowEnds, leftAt time.Time
}

type reply struct {
	status, retryAfter int
	hangs              bool
}

type logged struct {
	path, token string
	status      int
}

func inWorld(t *testing.T, limit int, gradual bool, test func(*testing.T, *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{limit: limit, gradual: gradual, tokenFile: filepath.Join(t.TempDir(), "token")}
		w.rotate(t, "first")
		token, err := FileToken(w.tokenFile, 0)
		require.NoError(t, err)
		w.Transport, err = NewTransport(Config{
			Dialect: dialect{gradual}, Token: token, Timeout: time.Hour, Metrics: prometheus.NewRegistry(), Network: network{w},
			MetricNames: MetricNames{"requests", "duration", "throttled", "token_valid"},
		})
		require.NoError(t, err)
		test(t, w)
		// The clock stops with this function, and a shared read may still be under way.
		time.Sleep(2 * time.Minute)
	})
}

func (w *world) rotate(t *testing.T, token string) {
	require.NoError(t, os.WriteFile(w.tokenFile, []byte(token), 0o600))
}

func (w *world) get(ctx context.Context, path string) error {
	response, err := w.RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodGet, path, nil))
	if err == nil {
		err = response.Body.Close()
	}
	return err
}

// spend makes so many calls, one after another.
func (w *world) spend(t *testing.T, path string, calls int) {
	for range calls {
		require.NoError(t, w.get(t.Context(), path))
	}
}

func (w *world) answer(replies ...reply) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.script = append(w.script, replies...)
}

// count returns how many calls match the fields that are set.
func (w *world) count(match logged) (calls int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, call := range w.log {
		if match == (logged{}) || match.path == call.path || match.token == call.token || match.status == call.status {
			calls++
		}
	}
	return calls
}

func (w *world) calls() int     { return w.count(logged{}) }
func (w *world) throttled() int { return w.count(logged{status: http.StatusTooManyRequests}) }

type network struct{ *world }

func (n network) RoundTrip(request *http.Request) (*http.Response, error) {
	response, hangs := n.serve(request)
	if hangs {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	time.Sleep(latency)
	return response, nil
}

func (w *world) serve(request *http.Request) (_ *http.Response, hangs bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	answer, remaining := reply{status: http.StatusOK}, w.take(request.URL.Path)
	if len(w.script) > 0 {
		answer, w.script = w.script[0], w.script[1:]
	} else if remaining < 0 {
		answer.status = http.StatusTooManyRequests
	}
	w.log = append(w.log, logged{request.URL.Path, request.Header.Get("Authorization"), answer.status})
	return &http.Response{StatusCode: answer.status, Body: http.NoBody, Header: http.Header{
		"Limit": {fmt.Sprint(w.limit)}, "Remaining": {fmt.Sprint(max(remaining, 0))},
		"Reset": {fmt.Sprint(w.windowEnds.Unix())}, "Retry-After": {fmt.Sprint(answer.retryAfter)},
	}}, answer.hangs
}

// take counts a call, and returns how many more are allowed. That is negative if this one was not.
func (w *world) take(path string) int {
	now := time.Now()
	if w.gradual {
		w.left, w.leftAt = min(w.left+now.Sub(w.leftAt).Hours()*float64(w.limit), float64(w.limit)), now
		if w.left < 1 {
			return -1
		}
		w.left--
		return int(w.left)
	}
	if !now.Before(w.windowEnds) {
		w.windowEnds, w.used = now.Truncate(time.Minute).Add(time.Minute), map[string]int{}
	}
	w.used[path]++
	return w.limit - w.used[path]
}

// drainBucket stands for another client of the same project, which leaves so many calls.
func (w *world) drainBucket(left float64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.left, w.leftAt = left, time.Now()
}

type dialect struct{ gradual bool }

func (dialect) Name() string     { return "Test" }
func (dialect) Fix(Class) string { return "wait" }
func (dialect) Operation(request *http.Request) string {
	return request.Method + " " + request.URL.Path
}

func (d dialect) Bucket(operation string) string {
	if d.gradual {
		return "project"
	}
	return operation
}

func (d dialect) Quota(header http.Header) Quota {
	number := func(name string) int {
		value, _ := strconv.Atoi(header.Get(name))
		return value
	}
	quota := Quota{
		Limit: number("Limit"), Remaining: number("Remaining"), Period: time.Minute,
		Reset: time.Unix(int64(number("Reset")), 0), RetryAfter: time.Duration(number("Retry-After")) * time.Second,
	}
	if d.gradual {
		quota.Gradual, quota.Period = true, time.Hour
	}
	return quota
}

func (dialect) Classify(exchange Exchange) *Error {
	class, failed := map[int]Class{
		401: TokenInvalid, 403: Forbidden, 429: Throttled, 500: Unavailable, 503: Unavailable,
	}[exchange.Response.StatusCode]
	if !failed {
		return nil
	}
	return &Error{Class: class}
}

func together(n int, do func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { do(i) })
	}
	group.Wait()
}
