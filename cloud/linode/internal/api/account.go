package api

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
)

// User is whom a token belongs to.
type User struct {
	// UID is unique across accounts. The API shows a token no ID of the account itself.
	UID        string
	Restricted bool
}

type knownUser struct {
	User
	token string
	at    time.Time
}

// User returns the token's user, as read in the last few minutes. A token's UID never changes.
func (c *Client) User(ctx context.Context) (User, error) {
	token := c.Token.For(ctx)
	if known := c.user.Load(); known != nil && known.token == token && time.Since(known.at) < 5*time.Minute {
		return known.User, nil
	}
	// The shared read uses the current token, which may no longer be the caller's.
	if user, err := c.users.Get(ctx, 2*time.Second); token == c.Token.Current(ctx) {
		return user, err
	}
	return c.ReadUser(ctx)
}

// ReadUser asks for the token's user afresh. It needs no scope, so it also tests the token.
func (c *Client) ReadUser(ctx context.Context) (User, error) {
	ctx = c.Token.Pin(ctx)
	profile, err := c.linode.GetProfile(ctx)
	if err != nil {
		return User{}, err
	}
	if profile.UID == 0 {
		return User{}, hollow("GET /profile")
	}
	user := User{UID: strconv.Itoa(profile.UID), Restricted: profile.Restricted}
	c.user.Store(&knownUser{user, c.Token.For(ctx), time.Now()})
	return user, nil
}

// Absent is an object for which a fresh lookup by ID has just answered NotFound.
type Absent struct {
	// Kind is its name in prose, and Entity its type in the account's events.
	Kind   string
	Entity linodego.EntityType
	ID     int
	// Witness is the UID of the user that last saw it, if any.
	Witness string
	// Listed reads a fresh, unfiltered list of its kind, and looks for it there.
	Listed func(ctx context.Context) (found, complete bool, err error)
}

// ProveGone returns the proof that an object was deleted, or a cloud.Problem that says which proof is lacking.
// The context must have the token pinned that the lookup used.
func (c *Client) ProveGone(ctx context.Context, absent Absent) (string, error) {
	return cloudapi.ProveGone(ctx, cloudapi.Absence{
		Object:   fmt.Sprint(absent.Kind, " ", absent.ID),
		Recorded: func(ctx context.Context) (cloudapi.Evidence, error) { return c.deletionEvent(ctx, absent) },
		Visible:  func(ctx context.Context) (cloudapi.Evidence, error) { return c.wouldSee(ctx, absent) },
		Fix: "if it exists, use a token of its account with a grant on it; if it was deleted, " +
			"use a token with the scope events:read_only, or one of the unrestricted user that last saw the " + absent.Kind,
	})
}

func (c *Client) deletionEvent(ctx context.Context, absent Absent) (cloudapi.Evidence, error) {
	action := linodego.EventAction(string(absent.Entity) + "_delete")
	filter := Filter{"action": action, "entity.type": absent.Entity, "entity.id": absent.ID}
	events, err := list(ctx, filter, c.linode.ListEvents)
	for _, event := range events.Items {
		isAboutIt := event.Entity != nil && event.Entity.Type == absent.Entity && event.Entity.ID == any(float64(absent.ID))
		if isAboutIt && event.Action == action && event.Status != linodego.EventFailed {
			return cloudapi.Evidence{Proof: fmt.Sprintf("event %d of the account records its deletion", event.ID)}, nil
		}
	}
	return lack("no event that the token sees records its deletion"), err
}

// wouldSee finds out whether this token would see the object if it existed.
func (c *Client) wouldSee(ctx context.Context, absent Absent) (cloudapi.Evidence, error) {
	user, err := c.ReadUser(ctx)
	switch {
	case err != nil:
		return cloudapi.Evidence{}, err
	case user.Restricted:
		return lack("the token's user is restricted, so it may only lack a grant"), nil
	case absent.Witness == "":
		return lack("this controller has never seen it, so it may be new or of another account"), nil
	case absent.Witness != user.UID:
		return lack(fmt.Sprintf("it was last seen by user %s, and the token is of user %s, perhaps of another account",
			absent.Witness, user.UID)), nil
	}
	found, complete, err := absent.Listed(ctx)
	switch {
	case err != nil:
		return cloudapi.Evidence{}, err
	case found:
		return lack("the account's list still includes it"), nil
	case !complete:
		return lack("the account's list changed while it was being read"), nil
	}
	return cloudapi.Evidence{Proof: "the unrestricted user that last saw it no longer does"}, nil
}

func lack(why string) cloudapi.Evidence { return cloudapi.Evidence{Lack: why} }
