package api

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	sim "github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

// sharedStart shares a list that takes 100 ms. Its value is when the read began.
func (w *world) sharedStart(client *Client) *Shared[time.Time] {
	w.sim.SetLatency(100 * time.Millisecond)
	return NewShared(client, func(ctx context.Context) (time.Time, error) {
		began := time.Now()
		_, err := client.Linodes(ctx, nil)
		return began, err
	})
}

func together(n int, do func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { do(i) })
	}
	group.Wait()
}

func TestOneReadServesEveryCallerUntilItIsTooOld(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		shared := w.sharedStart(w.Client)
		for _, want := range []int{1, 1, 2} {
			together(50, func(int) {
				_, err := shared.Get(t.Context(), time.Minute)
				assert.NoError(t, err)
			})
			assert.Equal(t, want, w.calls())
			time.Sleep(40 * time.Second)
		}
	})
}

func TestAFreshValueIsNeverFromAnEarlierRead(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		shared := w.sharedStart(w.Client)
		const callers, gap = 200, 10 * time.Millisecond
		together(callers, func(i int) {
			time.Sleep(time.Duration(i) * gap)
			asked := time.Now()
			began, err := shared.Since(t.Context(), asked)
			assert.NoError(t, err)
			assert.False(t, began.Before(asked))
		})
		assert.LessOrEqual(t, w.calls(), int(callers*gap/readSpacing)+1)
	})
}

func TestHowLongAFailureIsShared(t *testing.T) {
	for status, wantCalls := range map[int]int{500: 2, 401: 1, 403: 1} {
		inWorld(t, func(t *testing.T, w *world) {
			shared := w.sharedStart(w.Client)
			w.sim.InjectN(sim.Match{}, sim.APIError(status, "No"), 1)
			for range 3 {
				_, err := shared.Get(t.Context(), time.Minute)
				require.Error(t, err)
			}
			time.Sleep(failureMemory)
			_, err := shared.Get(t.Context(), time.Minute)
			assert.Equal(t, wantCalls, w.calls(), status)
			assert.Equal(t, wantCalls == 1, err != nil, status)
		})
	}
}

func TestANewTokenGetsNothingThatTheOldOneRead(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		client, write := w.followFile(t, 0)
		shared, token := w.sharedStart(client), w.sim.AddUser().AddToken()
		together(2, func(i int) {
			if i == 1 {
				time.Sleep(50 * time.Millisecond)
				write(token)
			}
			_, err := shared.Get(t.Context(), time.Hour)
			assert.NoError(t, err)
		})
		assert.Equal(t, 1, w.sim.Count(sim.Match{Token: token}))
	})
}

func TestAReadOutlivesTheCallerThatBeganIt(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		shared := w.sharedStart(w.Client)
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, err := shared.Get(impatient, time.Minute)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		_, err = shared.Get(t.Context(), time.Minute)
		require.NoError(t, err)
		assert.Equal(t, 1, w.calls())
	})
}
