package api

import (
	"errors"
	"net/http"
	"net/url"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	"github.com/mooring-ccm/mooring/internal/inprocess"
)

// world is a client wired straight to the simulator, so that both run on synctest's clock.
type world struct {
	*Client
	sim *linodetest.Server
	// alter may change each reply's headers.
	alter func(http.Header)
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{sim: linodetest.New(), alter: func(http.Header) {}}
		defer w.sim.Close()
		w.Client = w.connect(t, func(*Config) {})
		test(t, w)
		// The clock stops with this function, and calls that were given up may still be in the simulator.
		time.Sleep(time.Second)
	})
}

// connect returns another client, by default of the same user.
func (w *world) connect(t *testing.T, configure func(*Config)) *Client {
	t.Helper()
	token, err := cloudapi.FixedToken(w.sim.Token())
	require.NoError(t, err)
	config := Config{
		URL: &url.URL{Scheme: "http", Host: "simulator.invalid"}, Version: "v4", Timeout: time.Minute,
		Token: token, Metrics: prometheus.NewRegistry(), Network: w,
	}
	configure(&config)
	client, err := New(config)
	require.NoError(t, err)
	return client
}

func (w *world) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := inprocess.RoundTrip(w.sim, request)
	if err != nil {
		return nil, err
	}
	response.Header.Set("Date", time.Now().UTC().Format(http.TimeFormat))
	w.alter(response.Header)
	return response, nil
}

func (w *world) calls() int { return w.sim.Count(linodetest.Match{}) }

func (w *world) throttled() int {
	return w.sim.Count(linodetest.Match{Status: http.StatusTooManyRequests})
}

func classOf(err error) cloudapi.Class {
	if failure, ok := errors.AsType[*cloudapi.Error](err); ok {
		return failure.Class
	}
	return ""
}

func together(n int, do func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { do(i) })
	}
	group.Wait()
}
