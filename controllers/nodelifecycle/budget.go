package nodelifecycle

import (
	"slices"
	"time"
)

// budget allows a number of deletions in any minute. A token bucket would allow twice that across a refill.
type budget struct {
	limit int
	spent []time.Time
}

func (b *budget) available(now time.Time) bool {
	b.spent = slices.DeleteFunc(b.spent, func(at time.Time) bool { return now.Sub(at) >= time.Minute })
	return len(b.spent) < b.limit
}

func (b *budget) take(now time.Time) bool {
	if !b.available(now) {
		return false
	}
	b.spent = append(b.spent, now)
	return true
}
