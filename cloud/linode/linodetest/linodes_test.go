package linodetest_test

import (
	"fmt"
	"testing"

	"github.com/linode/linodego/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

func TestLinodeLifecycle(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	l := w.AddLinode(linodetest.Linode{Hidden: true})
	_, err := w.api.GetInstance(ctx, l.ID)
	assert.True(t, linodego.IsNotFound(err))
	assert.Len(t, must(w.api.ListInstances(ctx, nil)), 1)

	l = w.UpdateLinode(l.ID, func(l *linodetest.Linode) { l.Hidden, l.Status, l.PrivateIPv4 = false, "offline", linodetest.Auto })
	got := must(w.api.GetInstance(ctx, l.ID))
	assert.Equal(t, linodego.InstanceOffline, got.Status)
	assert.Equal(t, fmt.Sprint([]string{l.PublicIPv4, l.PrivateIPv4}), fmt.Sprint(got.IPv4))
	addresses := must(w.api.GetInstanceIPAddresses(ctx, l.ID))
	assert.Equal(t, l.PrivateIPv4, addresses.IPv4.Private[0].Address)
	assert.Equal(t, l.IPv6, addresses.IPv6.SLAAC.Address)

	deletes := func(id int) []string {
		filter := fmt.Sprintf(`{"action":"linode_delete","entity.type":"linode","entity.id":%d}`, id)
		var statuses []string
		for _, event := range must(w.api.ListEvents(ctx, &linodego.ListOptions{Filter: filter})) {
			statuses = append(statuses, string(event.Status))
		}
		return statuses
	}
	w.AddEvent("linode_delete", "failed", l.ID)
	w.DeleteLinode(l.ID)
	w.DeleteLinodeWithoutEvent(w.worker.ID)
	assert.Equal(t, []string{"finished", "failed"}, deletes(l.ID))
	assert.Empty(t, deletes(w.worker.ID))
	assert.Empty(t, w.Linodes())
}

func TestFilters(t *testing.T) {
	w := newWorld(t)
	w.AddLinode(linodetest.Linode{ID: 7, Label: "db", Region: "eu-west", Tags: []string{"prod", "sql"}})
	labels := func(filter string) ([]string, error) {
		list, err := w.api.ListInstances(t.Context(), &linodego.ListOptions{Filter: filter})
		var labels []string
		for _, l := range list {
			labels = append(labels, l.Label)
		}
		return labels, err
	}
	for filter, want := range map[string][]string{
		`{}`:                          {"db", "worker"},
		`{"label":"DB"}`:              nil,
		`{"tags":"sql"}`:              {"db"},
		`{"tags":"sq"}`:               nil,
		`{"tags":{"+contains":"sq"}}`: {"db"},
		`{"id":{"+gt":9}}`:            {"worker"},
		`{"ipv4":"` + w.worker.PrivateIPv4 + `"}`: {"worker"},
		`{"+or":[{"id":7},{"label":"worker"}]}`:   {"db", "worker"},
		`{"+and":[{"id":7},{"label":"worker"}]}`:  nil,
		`{"region":{"+neq":"eu-west"}}`:           {"worker"},
		`{"+order_by":"label","+order":"desc"}`:   {"worker", "db"},
	} {
		assert.Equal(t, want, must(labels(filter)), filter)
	}
	for _, filter := range []string{`{"status":"running"}`, `{"+or":[{"nope":1}]}`, `{"id":{"+near":1}}`, `{"id":[7]}`, `{`} {
		_, err := labels(filter)
		require.ErrorContains(t, err, "[400] [X-Filter]", filter)
	}
	w.SetQuirks(linodetest.Quirks{CaseInsensitiveFilters: true})
	assert.Equal(t, []string{"db"}, must(labels(`{"label":"DB"}`)))
}

func TestADeleteBetweenPagesHidesALiveLinode(t *testing.T) {
	w := newWorld(t)
	for range 29 {
		w.AddLinode(linodetest.Linode{})
	}
	assert.Len(t, must(w.api.ListInstances(t.Context(), &linodego.ListOptions{PageSize: 25})), 30)
	assert.Equal(t, 2, w.Count(linodetest.Match{}))
	assert.Equal(t, 400, w.get(w.Token(), "/linode/instances?page_size=24").status)
	assert.Equal(t, 400, w.get(w.Token(), "/linode/instances?page_size=501").status)

	skipped := w.Linodes()[25].ID
	w.InjectN(linodetest.Match{}, linodetest.After(func(linodetest.Request) { w.DeleteLinode(w.worker.ID) }), 1)
	listed := must(w.api.ListInstances(t.Context(), &linodego.ListOptions{PageSize: 25}))
	assert.Len(t, listed, 29)
	for _, l := range listed {
		assert.NotEqual(t, skipped, l.ID)
	}
}
