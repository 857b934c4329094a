package linodetest_test

import (
	"fmt"
	"testing"

	"github.com/linode/linodego/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

func TestTokensAndScopes(t *testing.T) {
	w := newWorld(t)
	token := w.Owner().AddToken("nodebalancers:read_only", "firewall:read_write")

	for _, path := range []string{"/profile", "/vpcs", "/nodebalancers", "/networking/firewalls"} {
		assert.Equal(t, 200, w.get(token, path).status, path)
	}
	for path, needed := range map[string]string{
		"/linode/instances": "linodes:read_only", "/account/events": "events:read_only",
		"/vpcs/1/ips": "ips:read_only", "/networking/reserved/ips": "ips:read_only",
	} {
		reply := w.get(token, path)
		assert.Equal(t, 401, reply.status, path)
		assert.Contains(t, reply.body, "Your OAuth token is not authorized to use this endpoint.")
		assert.Equal(t, needed, reply.header.Get("X-Accepted-OAuth-Scopes"))
		assert.Equal(t, "nodebalancers:read_only firewall:read_write", reply.header.Get("X-OAuth-Scopes"))
	}
	assert.Equal(t, 401, must(w.send(token, "POST", "/nodebalancers", `{"region":"us-ord"}`)).status)

	w.Revoke(token)
	reply := w.get(token, "/profile")
	assert.Equal(t, 401, reply.status)
	assert.JSONEq(t, `{"errors":[{"reason":"Invalid Token"}]}`, reply.body)
	assert.Equal(t, "unknown", reply.header.Get("X-OAuth-Scopes"))
}

func TestAnotherAccountSeesNothing(t *testing.T) {
	w := newWorld(t)
	stranger := w.client(w.AddAccount().Token())

	_, err := stranger.GetInstance(t.Context(), w.worker.ID)
	assert.True(t, linodego.IsNotFound(err))
	assert.Empty(t, must(stranger.ListInstances(t.Context(), nil)))
	assert.NotEqual(t, w.Owner().UID(), must(stranger.GetProfile(t.Context())).UID)
	assert.Equal(t, w.Owner().UID(), must(w.api.GetProfile(t.Context())).UID)
}

func TestRestrictedUserFollowsGrants(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	granted, existing, user := w.AddLinode(linodetest.Linode{}), w.nodeBalancer(), w.AddRestrictedUser()
	user.Grant(linodetest.ReadOnly, granted.ID, existing.ID)
	token := user.AddToken()
	api := w.client(token)

	assert.True(t, must(api.GetProfile(ctx)).Restricted)
	listed := must(api.ListInstances(ctx, nil))
	require.Len(t, listed, 1)
	assert.Equal(t, granted.ID, listed[0].ID)
	require.ErrorContains(t, api.DeleteNodeBalancer(ctx, existing.ID), "403")

	own := must(api.CreateNodeBalancer(ctx, linodego.NodeBalancerCreateOptions{Region: linodetest.Region}))
	require.NoError(t, api.DeleteNodeBalancer(ctx, own.ID), "a creator gets a grant")
	user.SetMayCreate(false)
	_, err := api.CreateNodeBalancer(ctx, linodego.NodeBalancerCreateOptions{Region: linodetest.Region})
	require.ErrorContains(t, err, "403")

	ungranted := fmt.Sprint("/linode/instances/", w.worker.ID)
	assert.Equal(t, 403, w.get(token, ungranted).status)
	w.SetQuirks(linodetest.Quirks{NotFoundWithoutGrant: true})
	assert.Equal(t, 404, w.get(token, ungranted).status)

	w.DeleteLinode(granted.ID)
	w.DeleteLinode(w.worker.ID)
	deletes := func() []linodego.Event {
		return must(api.ListEvents(ctx, &linodego.ListOptions{Filter: `{"action":"linode_delete"}`}))
	}
	require.Len(t, deletes(), 1)
	assert.EqualValues(t, granted.ID, deletes()[0].Entity.ID)
	w.SetQuirks(linodetest.Quirks{HideDeleteEvents: true})
	assert.Empty(t, deletes())
}

func TestRateLimitsArePerUserAndOperation(t *testing.T) {
	w := newWorld(t)
	w.SetRateLimits(linodetest.RateLimits{Paginated: 2, Other: 5, ByOperation: map[string]int{"GET /vpcs": 1}})

	first := w.get(w.Token(), "/nodebalancers")
	assert.Equal(t, "2", first.header.Get("X-RateLimit-Limit"))
	assert.Equal(t, "1", first.header.Get("X-RateLimit-Remaining"))
	assert.NotEmpty(t, first.header.Get("X-RateLimit-Reset"))
	assert.Equal(t, 200, w.get(w.Owner().AddToken(), "/nodebalancers").status)
	assert.Equal(t, 429, w.get(w.Token(), "/nodebalancers").status)

	assert.Equal(t, 200, w.get(w.AddUser().AddToken(), "/nodebalancers").status)
	assert.Equal(t, 200, w.get(w.Token(), "/linode/instances").status)
	assert.Equal(t, "5", w.get(w.Token(), "/profile").header.Get("X-RateLimit-Limit"))
	assert.Equal(t, "1", w.get(w.Token(), "/vpcs").header.Get("X-RateLimit-Limit"))

	// A window of a nanosecond has always ended by the next request.
	w.SetRateLimits(linodetest.RateLimits{Window: 1, Paginated: 1})
	w.get(w.Token(), "/nodebalancers")
	assert.Equal(t, 200, w.get(w.Token(), "/nodebalancers").status)

	w.SetRateLimits(linodetest.RealRateLimits())
	assert.Equal(t, "200", w.get(w.Token(), "/nodebalancers").header.Get("X-RateLimit-Limit"))
}
