package drained

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/mooring-ccm/mooring/controllers/internal/drain"
)

func TestWhichEvictionsAreHeld(t *testing.T) {
	type waits = map[string][]string
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	longAgo, justNow := now.Add(-time.Hour), now.Add(-time.Second)
	for name, c := range map[string]struct {
		waits     waits
		stoppedAt time.Time
		// held is a part of the answer for a pod of the Service "local", and otherHeld for any other pod.
		held, otherHeld string
	}{
		"drained":                    {nil, longAgo, "", ""},
		"the change has not applied": {nil, justNow, "until 2030-01-01T00:00:59Z", "until"},
		"a Service is not changed":   {waits{NotChangedYet: {"web"}}, longAgo, "Service web", "Service web"},
		"most Nodes are leaving":     {waits{drain.KeptMostLeaving: {"local"}}, longAgo, "more than half", "more than half"},

		"it serves only for its pods":    {waits{drain.KeptOnlyPods: {"local", "second"}}, longAgo, "", "only pods"},
		"and another change is too new":  {waits{drain.KeptOnlyPods: {"local"}}, justNow, "until", "until"},
		"and another Service has it too": {waits{drain.KeptOnlyPods: {"local"}, NotInSync: {"web"}}, longAgo, "Service web", "Service web"},

		"no wait would help": {waits{drain.KeptCauseOff: {"a"}, drain.KeptPodsUnknown: {"b"}, NotTold: {"c"}}, longAgo, "", ""},
	} {
		progress := Progress{Waits: c.waits, StoppedAt: c.stoppedAt, Delay: time.Minute}
		for owner, part := range map[string]string{"local": c.held, "other": c.otherHeld} {
			why := progress.Holds(now, func(service string) bool { return service == owner })
			assert.Contains(t, why, part, "%s: a pod of %s", name, owner)
			assert.Equal(t, part == "", why == "", "%s: a pod of %s: %s", name, owner, why)
		}
	}
}
