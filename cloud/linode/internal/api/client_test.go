package api

import (
	"fmt"
	"testing"

	"github.com/linode/linodego/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	sim "github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

func TestAListThatShiftsBetweenPagesIsNotComplete(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		made := 0
		add := func() {
			made++
			w.sim.AddLinode(sim.Linode{Label: fmt.Sprint("linode-", made)})
		}
		removeFirst := func() { w.sim.DeleteLinode(w.sim.Linodes()[0].ID) }
		for range 502 {
			add()
		}
		read := func(betweenPages func()) List[linodego.Instance] {
			w.sim.InjectN(sim.Match{}, sim.After(func(sim.Request) { betweenPages() }), 1)
			list, err := w.Linodes(t.Context(), nil)
			require.NoError(t, err)
			return list
		}

		steady := read(func() {})
		assert.True(t, steady.Complete)
		assert.Len(t, steady.Items, 502)
		assert.Equal(t, 2, w.calls())

		assert.False(t, read(add).Complete)
		shifted := read(removeFirst)
		assert.False(t, shifted.Complete, "the count of items matches the last total, but a live one was skipped")
		_, err := whole(shifted, nil)
		assert.Equal(t, cloudapi.Partial, classOf(err))

		w.sim.InjectN(sim.Match{Where: func(r sim.Request) bool { return r.Query == "page=2&page_size=500" }}, sim.HTML(502), 1)
		half, err := w.Linodes(t.Context(), nil)
		require.Error(t, err)
		assert.Empty(t, half.Items)
	})
}

func TestAFilterKeepsUsersTextAsText(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		const tag = `a", "label": "b\`
		tagged := w.sim.AddLinode(sim.Linode{Label: "tagged", Tags: []string{tag}})
		w.sim.AddLinode(sim.Linode{Label: "other"})
		list, err := w.Linodes(t.Context(), Filter{"tags": tag})
		require.NoError(t, err)
		require.Len(t, list.Items, 1)
		assert.Equal(t, tagged.ID, list.Items[0].ID)
	})
}
