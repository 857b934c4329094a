package api

import (
	"context"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	sim "github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

func (w *world) limitTo(calls int) {
	w.sim.SetLatency(100 * time.Millisecond)
	w.sim.SetRateLimits(sim.RateLimits{Paginated: calls, Other: calls})
}

// listOften has 16 workers each list so many times, trying again as a controller would, and returns how long that took.
func (c *Client) listOften(ctx context.Context, times int) time.Duration {
	began := time.Now()
	together(16, func(int) {
		for left := times; left > 0 && ctx.Err() == nil; {
			if _, err := c.Linodes(ctx, nil); err == nil {
				left--
			}
		}
	})
	return time.Since(began)
}

func TestALimitIsUsedInFullAndNeverPassed(t *testing.T) {
	for name, skew := range map[string]time.Duration{"same clock": 0, "the API's clock ahead": time.Hour, "the API's clock behind": -time.Hour} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.alter = func(header http.Header) { shift(header, skew) }
				w.limitTo(10)
				took := w.listOften(t.Context(), 3)
				assert.Zero(t, w.throttled())
				assert.InDelta(t, 4*60, took.Seconds(), 10, "48 calls need five windows")
			})
		})
	}
}

func shift(header http.Header, skew time.Duration) {
	reset, _ := strconv.Atoi(header.Get("X-RateLimit-Reset"))
	header.Set("X-RateLimit-Reset", strconv.Itoa(reset+int(skew.Seconds())))
	header.Set("Date", time.Now().Add(skew).UTC().Format(http.TimeFormat))
}

func TestPacingSurvivesTheAPIsClockGoingBack(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.limitTo(20)
		w.listOften(t.Context(), 1)
		time.Sleep(2 * time.Minute)
		w.alter = func(header http.Header) { shift(header, -time.Hour) }
		w.listOften(t.Context(), 4)
		assert.Zero(t, w.throttled())
	})
}

func TestBackgroundReadsLeaveRoomForChanges(t *testing.T) {
	for share, used := range map[cloudapi.Share]int{cloudapi.Idle: 32, cloudapi.Prompt: 64} {
		inWorld(t, func(t *testing.T, w *world) {
			w.limitTo(80)
			background, stop := context.WithCancel(cloudapi.WithShare(t.Context(), share))
			defer stop()
			go w.listOften(background, 100)
			time.Sleep(30 * time.Second)
			assert.Equal(t, used, w.calls())
			assert.Equal(t, 100*time.Millisecond, w.listOften(t.Context(), 1), "a change does not wait")
			assert.Zero(t, w.throttled())
		})
	}
}

func TestAChangeGoesAheadOfBackgroundReadsThatWaitedLonger(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.limitTo(16)
		w.listOften(t.Context(), 1)
		background, stop := context.WithCancel(cloudapi.WithShare(t.Context(), cloudapi.Prompt))
		defer stop()
		go w.listOften(background, 100)
		time.Sleep(30 * time.Second)
		assert.Less(t, w.listOften(t.Context(), 1), time.Minute, "the changes get the whole of the next window")
	})
}

func TestIdleReadsTakeNothingFromABurstOfChanges(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.limitTo(50)
		burst := func(calls int) {
			for range calls {
				_, err := w.Linodes(cloudapi.WithShare(t.Context(), cloudapi.Urgent), nil)
				require.NoError(t, err)
				// A sync does other things between two calls of one kind.
				time.Sleep(300 * time.Millisecond)
			}
		}
		began := time.Now()
		burst(1)
		background, stop := context.WithCancel(cloudapi.WithShare(t.Context(), cloudapi.Idle))
		defer stop()
		go w.listOften(background, 100)
		burst(2*49 + 9)
		assert.Less(t, time.Since(began), 150*time.Second, "three windows are enough")
		assert.Equal(t, 2*49+10, w.calls())
		time.Sleep(2 * time.Second)
		assert.Equal(t, 2*49+20, w.calls(), "idle reads go on once it is over")
	})
}

func TestASpentLimitHoldsBackNoOtherOperation(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.limitTo(16)
		w.listOften(t.Context(), 1)
		began := time.Now()
		_, err := w.NodeBalancers(t.Context(), nil)
		require.NoError(t, err)
		assert.Less(t, time.Since(began), time.Second)
	})
}

func TestASharedLimitCostsAtMostOne429AWorkerEachWindow(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.limitTo(100)
		clients, began := []*Client{w.Client, w.connect(t, func(*Config) {})}, time.Now()
		together(2, func(i int) { clients[i].listOften(t.Context(), 15) })
		assert.Less(t, time.Since(began), 5*time.Minute, "480 calls need five windows")
		assert.LessOrEqual(t, w.throttled(), 4*32)
	})
}

func TestALimitThatIsCutToATenthIsFollowed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.limitTo(100)
		w.listOften(t.Context(), 1)
		w.limitTo(10)
		w.listOften(t.Context(), 1)
		surprised := w.throttled()
		assert.LessOrEqual(t, surprised, 6)
		w.listOften(t.Context(), 3)
		assert.Equal(t, surprised, w.throttled())
	})
}

func TestWithoutHeadersOnlyA429HoldsCallsBack(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.alter = func(header http.Header) { header.Del("X-RateLimit-Limit") }
		assert.Zero(t, w.listOften(t.Context(), 5), "Retry-After on a success means nothing")

		w.sim.InjectN(sim.Match{}, sim.Throttle(86400), 1)
		_, err := w.Linodes(t.Context(), nil)
		require.Equal(t, cloudapi.Throttled, classOf(err))
		assert.InDelta(t, 65, w.listOften(t.Context(), 1).Seconds(), 1)
	})
}
