package backoff

import (
	"context"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheDelayDoublesUpToTheLongest(t *testing.T) {
	policy := Policy{First: time.Second, Longest: 20 * time.Second}
	for failures, seconds := range map[int]int{-1: 0, 0: 0, 1: 1, 2: 2, 5: 16, 6: 20, 64: 20, math.MaxInt: 20} {
		assert.Equal(t, time.Duration(seconds)*time.Second, policy.Delay(failures), "after %d failures", failures)
	}
	assert.Equal(t, time.Second, Policy{First: time.Minute, Longest: time.Second}.Delay(1), "Longest has the last word")
}

func TestASleepEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		began := time.Now()
		assert.NoError(t, Sleep(ctx, time.Second))
		assert.ErrorIs(t, Sleep(ctx, time.Hour), context.DeadlineExceeded)
		assert.Equal(t, time.Minute, time.Since(began))
	})
}
