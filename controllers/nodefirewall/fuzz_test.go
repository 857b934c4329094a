package nodefirewall

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzRuleFlags(f *testing.F) {
	f.Add("6443, 2379-2380", "192.0.2.7,2001:DB8::/32", " UDP 53, 8000 - 8010 From 10.0.0.0/8 ,::/0\n")
	f.Add("0-65536", "None", "tcp from from from")
	f.Fuzz(func(t *testing.T, ports, sources, allow string) {
		flags := ruleFlags{controlPlanePorts: ports, controlPlaneSources: []string{sources}, sshSources: []string{"none"}, allow: []string{allow}}
		_, rules, err := flags.parse()
		if err != nil {
			return
		}
		rule := rules[len(rules)-1]
		hasPorts := slices.Contains([]string{"TCP", "UDP", "SCTP", "6", "17", "132"}, string(rule.Protocol))
		require.Equal(t, hasPorts, len(rule.Ports) > 0, "a rule with no ports would open them all")
		require.NotEmpty(t, rule.Sources)
		flags.allow[0] = fmt.Sprintf("%s %s from %s", rule.Protocol, strings.Join(rule.Ports, ","), strings.ReplaceAll(strings.Trim(fmt.Sprint(rule.Sources), "[]"), " ", ","))
		_, again, err := flags.parse()
		require.NoError(t, err, "the normal form can be read")
		require.ElementsMatch(t, slices.Compact(slices.Sorted(slices.Values(rule.Ports))), again[len(again)-1].Ports)
	})
}
