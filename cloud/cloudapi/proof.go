package cloudapi

import (
	"context"
	"fmt"

	"github.com/mooring-ccm/mooring/cloud"
)

// Absence is an object for which a fresh lookup has just answered NotFound, and the two ways to prove it deleted.
type Absence struct {
	// Object names it in prose, such as "Linode 123".
	Object string
	// Recorded looks for the cloud's own record of the deletion.
	Recorded func(context.Context) (Evidence, error)
	// Visible finds out whether this token would see the object if it existed.
	Visible func(context.Context) (Evidence, error)
	// Fix says how the operator can make a proof possible.
	Fix string
}

// Evidence is a proof or, in words that can follow a colon, why there is none.
type Evidence struct{ Proof, Lack string }

// ProveGone returns the proof that an object was deleted, or a cloud.Problem that says which proof is lacking.
// The context must have the token pinned that the lookup used.
func ProveGone(ctx context.Context, absence Absence) (proof string, _ error) {
	record, recordErr := absence.Recorded(ctx)
	if record.Proof != "" {
		return record.Proof, nil
	}
	sight, err := absence.Visible(ctx)
	if err == nil && sight.Proof != "" {
		return sight.Proof, nil
	}
	if err == nil && Is(recordErr, Throttled) {
		// The record may well exist, and nobody need act for it to be read.
		err = recordErr
	}
	if err != nil {
		return "", Explain(err, "The token sees no %s, but the reason cannot be checked", absence.Object)
	}
	if recordErr != nil {
		record.Lack = Explain(recordErr, "the account's events cannot be read").Cause
	}
	return "", cloud.Problem{
		Reason: "DeletionNotProven",
		Cause: fmt.Sprintf("The token sees no %s, but nothing proves that it was deleted: %s; and %s",
			absence.Object, record.Lack, sight.Lack),
		Fix: absence.Fix,
	}
}
