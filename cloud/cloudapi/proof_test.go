package cloudapi

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/mooring-ccm/mooring/cloud"
)

func TestOnlyARecordOrClearSightProvesADeletion(t *testing.T) {
	type check = func(context.Context) (Evidence, error)
	proves := func(context.Context) (Evidence, error) { return Evidence{Proof: "proof"}, nil }
	lacks := func(context.Context) (Evidence, error) { return Evidence{Lack: "none"}, nil }
	fails := func(class Class) check {
		return func(context.Context) (Evidence, error) { return Evidence{}, &Error{Class: class} }
	}
	for name, test := range map[string]struct {
		recorded, visible check
		// reason is empty where it is proved.
		reason string
	}{
		"a record":                     {proves, nil, ""},
		"clear sight":                  {fails(ScopeMissing), proves, ""},
		"neither":                      {lacks, lacks, "DeletionNotProven"},
		"the records may not be read":  {fails(ScopeMissing), lacks, "DeletionNotProven"},
		"the records must wait":        {fails(Throttled), lacks, string(Throttled)},
		"the sight cannot be examined": {lacks, fails(TimedOut), string(TimedOut)},
	} {
		proof, err := ProveGone(t.Context(), Absence{Object: "server 1", Recorded: test.recorded, Visible: test.visible})
		if test.reason == "" {
			assert.NoError(t, err, name)
			assert.Equal(t, "proof", proof, name)
		} else if assert.Error(t, err, name) {
			assert.Equal(t, test.reason, cloud.AsProblem(err, "").Reason, name)
		}
	}
}
