package recent

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAnEntryLastsWhileItIsUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, made := NewMap[string, int](time.Hour), 0
		next := func() int { made++; return made }
		used, left := m.Use("used", next), m.Use("left", next)
		for range 5 {
			time.Sleep(59 * time.Minute)
			assert.Equal(t, used, m.Use("used", next))
		}
		assert.NotEqual(t, left, m.Use("left", next))
		assert.Zero(t, testing.AllocsPerRun(100, func() { m.Use("used", next) }))
	})
}
