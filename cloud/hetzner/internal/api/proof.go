package api

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
)

// pagesOfActions bounds the search for a deletion, since actions cannot be filtered by command or by resource.
const pagesOfActions = 2

// Witness stands for the context's token, and reveals nothing of it. No call names a
// token's project, but a token never changes its project and sees everything in it.
func (c *Client) Witness(ctx context.Context) string {
	digest := sha256.Sum256([]byte("mooring witness " + c.Token.For(ctx)))
	return fmt.Sprintf("token-%x", digest[:8])
}

// ProveGone returns the proof that an object of a collection was deleted, or a cloud.Problem that says what is
// lacking. A lookup with the context's pinned token must have just answered NotFound. The witness last saw the object.
func (c *Client) ProveGone(ctx context.Context, collection string, id int64, witness string) (string, error) {
	if witness == c.Witness(ctx) {
		return "the token that last saw it, which sees all of its project, no longer finds it", nil
	}
	kind := strings.TrimSuffix(collection, "s")
	return cloudapi.ProveGone(ctx, cloudapi.Absence{
		Object: fmt.Sprintf("%s %d", strings.ReplaceAll(kind, "_", " "), id),
		Recorded: func(ctx context.Context) (cloudapi.Evidence, error) {
			return c.findDeletion(ctx, collection, schema.ActionResourceReference{ID: id, Type: kind})
		},
		Visible: func(context.Context) (cloudapi.Evidence, error) {
			return cloudapi.Evidence{Lack: "this token has never seen it, so it may be in another project"}, nil
		},
		Fix: "check that HCLOUD_TOKEN is of the cluster's project",
	})
}

func (c *Client) findDeletion(
	ctx context.Context, collection string, object schema.ActionResourceReference,
) (cloudapi.Evidence, error) {
	query := url.Values{"status": {"success"}, "sort": {"id:desc"}}
	for number, more := 1, true; more && number <= pagesOfActions; number++ {
		actions, hasNext, err := page[schema.Action](ctx, c, collection+"/actions", query, number)
		if err != nil {
			return cloudapi.Evidence{}, err
		}
		for _, action := range actions {
			deletes := action.Command == "delete_"+object.Type && slices.Contains(action.Resources, object)
			if deletes && action.Status == "success" {
				return cloudapi.Evidence{Proof: fmt.Sprintf("action %d of the project deleted it", action.ID)}, nil
			}
		}
		more = hasNext
	}
	return cloudapi.Evidence{Lack: "the project's latest actions hold no deletion of it"}, nil
}
