package portspan

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{"22": "22", " 80 - 90 ": "80-90", "9-9": "9", "1-65535": "1-65535"} {
		span, ok := Parse(text)
		assert.True(t, ok, text)
		assert.Equal(t, want, span.String())
	}
	for _, text := range []string{"", "0", "65536", "9-1", "80-", "-80", "1-2-3", "+80", "http"} {
		_, ok := Parse(text)
		assert.False(t, ok, text)
	}
}

func TestListLeavesOutWhatItCannotRead(t *testing.T) {
	list, complete := ParseList([]string{"22", "x", "80-82"})
	assert.False(t, complete)
	assert.Equal(t, []int{22, 80, 81, 82}, list.Ports())
	assert.True(t, list.Has(82))
	assert.False(t, list.Has(83))
}
