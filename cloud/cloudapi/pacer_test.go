package cloudapi

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachOperationsWindowIsUsedInFull(t *testing.T) {
	inWorld(t, 20, false, func(t *testing.T, w *world) {
		began := time.Now()
		together(20, func(i int) { w.spend(t, fmt.Sprint("/", i%2), 6) })
		assert.InDelta(t, 2*60, time.Since(began).Seconds(), 2, "60 calls of each kind need three windows")
		assert.Zero(t, w.throttled())
	})
}

func TestAGradualBucketIsSpentAndThenFollowedAsItRefills(t *testing.T) {
	inWorld(t, 3600, true, func(t *testing.T, w *world) {
		began := time.Now()
		together(20, func(i int) { w.spend(t, fmt.Sprint("/", i), 180) })
		assert.Less(t, time.Since(began), 30*time.Second, "what the bucket holds is used at once")
		together(20, func(i int) { w.spend(t, fmt.Sprint("/", i), 30) })
		assert.InDelta(t, 600, time.Since(began).Seconds(), 5, "the rest go at one a second, whatever the operation")
		assert.Zero(t, w.throttled())
	})
}

func TestAGradualBucketThatOthersDrainKeepsRoomForChanges(t *testing.T) {
	inWorld(t, 3600, true, func(t *testing.T, w *world) {
		w.drainBucket(2100)
		w.spend(t, "/first", 1)
		background, stop := context.WithTimeout(WithShare(t.Context(), Idle), 30*time.Second)
		defer stop()
		require.ErrorIs(t, w.get(background, "/idle"), context.DeadlineExceeded)

		began := time.Now()
		w.spend(t, "/change", 1)
		assert.Equal(t, latency, time.Since(began))
		require.NoError(t, w.get(WithShare(t.Context(), Idle), "/idle"))
		assert.InDelta(t, 33, time.Since(began).Seconds(), 2, "an idle read goes once three fifths are back")
	})
}

func TestANewTokenKeepsTheLimits(t *testing.T) {
	inWorld(t, 10, false, func(t *testing.T, w *world) {
		w.spend(t, "/list", 10)
		w.rotate(t, "second")
		together(8, func(int) { w.spend(t, "/list", 1) })
		assert.Equal(t, 8, w.count(logged{token: "Bearer second"}))
		assert.Zero(t, w.throttled())
	})
}
