package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers/internal/report"
)

func TestOnlyASoleOrphanIsTakenUnasked(t *testing.T) {
	const ready, needsForce, needsID = report.TakeOverReady, report.TakeOverNeedsForce, report.TakeOverNeedsID
	for _, c := range []struct {
		uses  []cloud.Use
		force bool
		want  []string
	}{
		{[]cloud.Use{cloud.InUse, cloud.Orphaned, cloud.MaybeInUse}, false, []string{needsForce, ready, needsForce}},
		{[]cloud.Use{cloud.Orphaned, cloud.Orphaned}, false, []string{needsID, needsID}},
		{[]cloud.Use{cloud.InUse}, true, []string{ready}},
		{[]cloud.Use{cloud.InUse, cloud.Orphaned}, true, []string{needsID, needsID}},
	} {
		var predecessors []cloud.Predecessor
		for _, use := range c.uses {
			predecessors = append(predecessors, cloud.Predecessor{Use: use})
		}
		var outcomes []string
		for _, row := range decideTakeOvers(&v1.Service{}, predecessors, c.force) {
			outcomes = append(outcomes, row.Outcome)
		}
		assert.Equal(t, c.want, outcomes, "%v, force: %t", c.uses, c.force)
	}
}
