package spec

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzThePolicyTakesWhatTheControllerTakes(f *testing.F) {
	for _, seed := range []string{
		"HTTP,", "Yes ,\n,", "on\v\u00a0,", "+007", "-0", "30", "premİum", "192.0.2.255/32", "10.0.0.0/8", "::ffff:192.0.2.1/128", "2001:DB8::/32,", "shop_web-1",
		"{0A0A0A0A-0000-4000-8000-000000000001}", "urn:uuid:0a0a0a0a-0000-4000-8000-000000000001", "0a0a0a0a000040008000000000000001",
		"a b, ééé,\u00a0,not-mooring-x\nmooring", strings.Repeat("x", 50) + "," + strings.Repeat("y", 50),
	} {
		f.Add(seed)
	}
	type compiled struct{ pattern, forbidden *regexp.Regexp }
	rules := map[string]compiled{}
	for key, e := range declared.byKey {
		rule := e.kind.Rule()
		rules[key] = compiled{regexp.MustCompile(rule.Pattern), regexp.MustCompile(rule.Forbidden)}
	}
	f.Fuzz(func(t *testing.T, text string) {
		if text = strings.TrimSpace(text); text == "" {
			return
		}
		// As in the chart: lower case has a plain i for this letter, which a pattern that ignores case does not know.
		seen := strings.ReplaceAll(text, "İ", "i")
		for key, rule := range rules {
			if _, ok := declared.byKey[key].kind.Parse(text); ok {
				require.True(t, rule.pattern.MatchString(seen), key)
				require.True(t, rule.forbidden.String() == "" || !rule.forbidden.MatchString(seen), key)
			}
		}
	})
}
