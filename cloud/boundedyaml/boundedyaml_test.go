package boundedyaml_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/boundedyaml"
)

func ExampleLimits_Decode() {
	limits := boundedyaml.Limits{Written: 1 << 10, Aliased: 10}
	for _, text := range []string{"zones: [&z left, *z]", "zones: [&z left, *z, *z, *z]"} {
		var rack struct{ Zones []string }
		err := limits.Decode(strings.NewReader(text), &rack)
		fmt.Println(rack.Zones, err)
	}
	// Output:
	// [left left] <nil>
	// [] it is too large with its YAML aliases expanded (allowed: 10 bytes more)
}

func TestLimits(t *testing.T) {
	const limit = 1 << 16
	limits, noAliases := boundedyaml.Limits{Written: limit, Aliased: limit}, boundedyaml.Limits{Written: limit}
	nested := "a0: &a0 [x, x]\n"
	for i := range 200 {
		nested += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	repeated := func(times int) string {
		return "[&a " + strings.Repeat("x", 1023) + strings.Repeat(", *a", times) + "]"
	}
	for name, c := range map[string]struct {
		limits   boundedyaml.Limits
		text     string
		tooLarge bool
	}{
		"at the limit":            {limits, "x" + strings.Repeat(" ", limit-1), false},
		"one byte too many":       {limits, "x" + strings.Repeat(" ", limit), true},
		"aliases at the limit":    {limits, repeated(64), false},
		"one alias too many":      {limits, repeated(65), true},
		"nested aliases":          {limits, nested, true},
		"an alias of itself":      {limits, "&a [*a]", true},
		"merged aliases":          {limits, "- &m {x: " + strings.Repeat("x", 1024) + "}" + strings.Repeat("\n- {<<: *m}", 65), true},
		"an alias of nothing":     {noAliases, `[&a "", *a]`, true},
		"a star in text is plain": {noAliases, `["&a *a", o.*k]`, false},
	} {
		var value any
		if err := c.limits.Decode(strings.NewReader(c.text), &value); c.tooLarge {
			assert.ErrorIs(t, err, boundedyaml.ErrTooLarge, name)
		} else {
			assert.NoError(t, err, name)
		}
	}
}

func TestFieldsAreStrict(t *testing.T) {
	for _, text := range []string{"{zone: a, zone: b}", "{zoen: a}", "{zone: *missing}"} {
		var machine struct{ Zone string }
		assert.Error(t, boundedyaml.Limits{Written: 100}.Decode(strings.NewReader(text), &machine), text)
	}
}

func TestASecondDocumentIsNotDropped(t *testing.T) {
	var machine struct{ Zone string }
	decode := func(text string) error {
		machine.Zone = ""
		return boundedyaml.Limits{Written: 100}.Decode(strings.NewReader(text), &machine)
	}
	for _, text := range []string{"---\nzone: a", "zone: a\n---\n", "# ---\nzone: a\n...\n---\n# nothing\n"} {
		assert.NoError(t, decode(text), text)
		assert.Equal(t, "a", machine.Zone, text)
	}
	for _, text := range []string{"zone: a\n---\nzone: b", "---\n---\nzone: b"} {
		assert.EqualError(t, decode(text), "line 3 starts a second YAML document (allowed: one)", text)
	}
	for _, text := range []string{"zone: a\n...\nzone: b", "{zone: a}\n{zone: b}", `{"zone": "a"}, {"zone": "b"}`} {
		assert.Error(t, decode(text), text)
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"", "[", "&a [*a]", "[&a long, &b [*a, *a], *b, *b]", "- &m {x: y}\n- {<<: *m}", "---\n&a b\n---\n*a"} {
		f.Add(seed)
	}
	limits := boundedyaml.Limits{Written: 1 << 10, Aliased: 1 << 10}
	f.Fuzz(func(t *testing.T, text string) {
		var value any
		if limits.Decode(strings.NewReader(text), &value) != nil {
			return
		}
		expanded, err := json.Marshal(value)
		require.NoError(t, err)
		// JSON takes up to six bytes for one, and a few more around each value.
		assert.Less(t, len(expanded), 16*(limits.Written+limits.Aliased))
	})
}
