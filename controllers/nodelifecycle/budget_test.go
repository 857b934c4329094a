package nodelifecycle

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestNoMinuteHoldsMoreDeletionsThanTheBudget(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		b, now := budget{limit: random.IntN(5)}, time.Unix(0, 0)
		var allowed []time.Time
		for range 200 {
			now = now.Add(time.Duration(random.IntN(20_000)) * time.Millisecond)
			inLastMinute := 0
			for _, at := range allowed {
				if now.Sub(at) < time.Minute {
					inLastMinute++
				}
			}
			took := b.take(now)
			require.Equal(t, inLastMinute < b.limit, took, "seed %d", seed)
			if took {
				allowed = append(allowed, now)
			}
		}
	}
}
