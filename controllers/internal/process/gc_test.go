package process

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGarbageIsCollectedEarlyOnlyWhileLittleIsLive(t *testing.T) {
	for mebibytes, percent := range map[uint64]int{0: 15, 15: 15, 25: 49, 40: 100, 4000: 100} {
		assert.Equal(t, percent, gcPercent(mebibytes<<20), "%d MiB", mebibytes)
	}
}
