package linodetest_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

func (w *world) create() (response, error) {
	return w.send(w.Token(), "POST", "/nodebalancers", `{"region":"us-ord"}`)
}

func TestFaultsThatAnswer(t *testing.T) {
	for name, tc := range map[string]struct {
		effect  linodetest.Effect
		status  int
		body    string
		applied bool
	}{
		"API error":    {linodetest.APIError(500, "Oops"), 500, `{"errors":[{"reason":"Oops"}]}`, false},
		"throttle":     {linodetest.Throttle(1), 429, "Too many requests", false},
		"gateway":      {linodetest.GatewayJSON(502), 502, `{"message":"Bad Gateway"}`, false},
		"HTML":         {linodetest.HTML(404), 404, "<html>", false},
		"late gateway": {linodetest.Applied(linodetest.HTML(504)), 504, "<html>", true},
		"drop":         {linodetest.Drop(), 0, "", false},
		"lost reply":   {linodetest.LostReply(), 0, "", true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			fault := w.InjectN(linodetest.Match{Operation: "POST /nodebalancers"}, tc.effect, 1)
			assert.Equal(t, 200, w.get(w.Token(), "/nodebalancers").status)

			reply, err := w.create()
			assert.Equal(t, tc.status == 0, err != nil)
			assert.Equal(t, tc.status, reply.status)
			assert.Contains(t, reply.body, tc.body)
			assert.Equal(t, tc.applied, len(w.NodeBalancers()) == 1)
			logged := w.Requests(linodetest.Match{Writes: true})[0]
			assert.Equal(t, []any{tc.status, tc.applied}, []any{logged.Status, logged.Applied})

			assert.Equal(t, 200, must(w.create()).status)
			assert.Equal(t, 1, fault.Hits())
		})
	}
}

func TestHeldRequestsWaitForReleaseAndBlockNoOthers(t *testing.T) {
	for wantMeanwhile, effect := range []linodetest.Effect{linodetest.HoldBefore(), linodetest.HoldAfter()} {
		w := newWorld(t)
		fault := w.Inject(linodetest.Match{Writes: true}, effect)
		done := make(chan response, 1)
		go func() {
			reply, _ := w.create()
			done <- reply
		}()

		<-fault.Reached()
		assert.Len(t, must(w.api.ListNodeBalancers(t.Context(), nil)), wantMeanwhile)
		assert.False(t, w.Requests(linodetest.Match{Writes: true})[0].Done)
		fault.Remove()
		assert.Equal(t, 200, (<-done).status)
		assert.Len(t, w.NodeBalancers(), 1)
	}
}

func TestHangLastsUntilTheClientGivesUp(t *testing.T) {
	w := newWorld(t)
	nb, fault := w.nodeBalancer(), w.Inject(linodetest.Match{}, linodetest.Hang())
	ctx, giveUp := context.WithCancel(t.Context())
	go func() {
		<-fault.Reached()
		giveUp()
	}()
	require.ErrorContains(t, w.api.DeleteNodeBalancer(ctx, nb.ID), "context canceled")
	w.Close()
	assert.Len(t, w.NodeBalancers(), 1)
}

func TestLogAndMatching(t *testing.T) {
	w := newWorld(t)
	other := w.Owner().AddToken()
	w.Inject(linodetest.Match{Token: other}, linodetest.APIError(404, "Not found"))
	w.nodeBalancer()
	assert.Zero(t, w.Count(linodetest.Match{}), "what is done by hand is not logged")

	assert.Equal(t, 404, w.get(other, "/profile").status)
	w.get(w.Token(), "/nodebalancers/1/configs")
	w.get(w.Token(), "/nodebalancers/12")
	must(w.create())

	assert.Equal(t, 1, w.Count(linodetest.Match{Path: "/nodebalancers/1"}))
	assert.Equal(t, 3, w.Count(linodetest.Match{Status: 404}))
	assert.JSONEq(t, `{"region":"us-ord"}`, w.Requests(linodetest.Match{Method: "POST"})[0].Body)
	assert.Equal(t,
		map[string]int{"GET /nodebalancers/{id}/configs": 1, "GET /nodebalancers/{id}": 1, "POST /nodebalancers": 1},
		w.CountByOperation(linodetest.Match{Token: w.Token()}))
	assert.Panics(t, func() { w.Count(linodetest.Match{Operation: "GET /nodebalancers/{nb}"}) })
	w.ResetLog()
	assert.Zero(t, w.Count(linodetest.Match{}))
}
