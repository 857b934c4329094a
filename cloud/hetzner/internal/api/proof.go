package api

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
)

// Witness stands for the context's token, and reveals nothing of it. No call names a
// token's project, but a token never changes its project and sees everything in it.
func (c *Client) Witness(ctx context.Context) string {
	digest := sha256.Sum256([]byte("mooring witness " + c.Token.For(ctx)))
	return fmt.Sprintf("token-%x", digest[:8])
}

// Missing is a server or a load balancer that the token does not find, and what the cluster knows of it.
type Missing struct {
	ID int64
	// Witness last saw it.
	Witness string
	// LastAlive is a moment at which it still existed, or zero.
	LastAlive time.Time
	// StillAlive is a sign that it runs elsewhere, and Unneeded says why the cluster has no use for it
	// wherever it is. Each is a clause, or empty.
	StillAlive, Unneeded string
}

// Prove returns the proof that an object was deleted, or a cloud.Problem that says what is lacking.
// The proof holds only together with a fresh NotFound for the context's pinned token.
func (d *Deletions) Prove(ctx context.Context, missing Missing) (string, error) {
	sameProject := missing.Witness == d.client.Witness(ctx)
	fix := "check that HCLOUD_TOKEN is of the cluster's project"
	if sameProject {
		fix = "if it was moved, move it back, or give HCLOUD_TOKEN a token of the project that the cluster is moving to. " +
			"Where nothing is ever moved between projects, set --missing-is-deleted"
	}
	return cloudapi.ProveGone(ctx, cloudapi.Absence{
		Object: fmt.Sprintf("%s %d", strings.ReplaceAll(d.kind, "_", " "), missing.ID),
		Recorded: func(ctx context.Context) (cloudapi.Evidence, error) {
			end, err := d.find(ctx, missing.ID)
			return end.evidence(missing, sameProject), err
		},
		Visible: func(context.Context) (cloudapi.Evidence, error) { return d.weighAbsence(missing, sameProject), nil },
		Fix:     fix,
	})
}

func (e ending) evidence(missing Missing, sameProject bool) cloudapi.Evidence {
	// Another project may have used the same ID.
	namesake := !sameProject && e.finished.Before(missing.LastAlive)
	if e.action == 0 || namesake {
		return cloudapi.Evidence{Lack: "the project's latest actions hold no deletion of it"}
	}
	return cloudapi.Evidence{Proof: fmt.Sprintf("action %d of the project %s", e.action, e.how)}
}

// weighAbsence says what follows from a 404 alone, which an object that was moved to another project gets too.
func (d *Deletions) weighAbsence(missing Missing, sameProject bool) cloudapi.Evidence {
	const left = "the token that last saw it no longer finds it, and "
	switch {
	case !sameProject:
		return cloudapi.Evidence{Lack: "this token has never seen it, so it may be in another project"}
	case missing.StillAlive != "":
		return cloudapi.Evidence{Lack: missing.StillAlive + ", so it may have been moved to another project"}
	case missing.Unneeded != "":
		return cloudapi.Evidence{Proof: left + missing.Unneeded}
	case d.missingIsDeleted:
		return cloudapi.Evidence{Proof: left + "--missing-is-deleted is set"}
	}
	return cloudapi.Evidence{Lack: "it may have been moved to another project"}
}
