package engine

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/mooring-ccm/mooring/cloud"
)

func TestOnlyADriftCheckGoesByNodesThatWereLocatedEarlier(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		now := time.Now()
		for name, test := range map[string]struct {
			request cloud.Request
			age     time.Duration
			serves  bool
		}{
			"a sync, at once":           {cloud.Request{NodesVersion: 1}, time.Second / 2, true},
			"a sync, later":             {cloud.Request{NodesVersion: 1}, 2 * time.Second, false},
			"a drift check":             {cloud.Request{NodesVersion: 1, Priority: cloud.PriorityIdle}, 9 * time.Second, true},
			"a drift check, much later": {cloud.Request{NodesVersion: 1, Priority: cloud.PriorityIdle}, 11 * time.Second, false},
			"other Nodes":               {cloud.Request{NodesVersion: 2, Priority: cloud.PriorityCheck}, 0, false},
			"a new batch of rechecks":   {cloud.Request{NodesVersion: 1, Priority: cloud.PriorityCheck, ListedSince: now}, 2 * time.Second, false},
		} {
			assert.Equal(t, test.serves, (&located{nodesVersion: 1, at: now.Add(-test.age)}).serves(test.request), name)
		}
	})
}
