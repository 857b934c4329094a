package hetzner

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
)

func TestRestoredServiceGetsItsLoadBalancerBack(t *testing.T) {
	for use, befall := range map[cloud.Use]func(w *world, server int64){
		cloud.Orphaned: func(w *world, id int64) { w.sim.DeleteServer(id) },
		cloud.InUse:    func(*world, int64) {},
		cloud.MaybeInUse: func(w *world, id int64) {
			w.sim.UpdateServer(id, func(server *hetznertest.Server) { server.Status = hetznertest.Off })
		},
	} {
		t.Run(string(use), func(t *testing.T) {
			inWorld(t, func(w *world) {
				befallen := serverID(w.addNode("old"))
				old := w.addService("web")
				old.must()
				snapshot := w.clusterState()
				befall(w, befallen)
				time.Sleep(time.Minute)
				w.uid, w.services, w.nodes = uuid.NewUUID(), nil, nil
				w.addNode("new")
				w.restart()
				assert.Equal(w, use == cloud.Orphaned, w.Deserted(w.Context(), snapshot))
				assert.Empty(w, w.Examiner.Examine(w.Context(), new(w.clusterState())).Leftovers)
				assert.Zero(w, w.leftovers().Count)

				web := w.addService("web")
				if use == cloud.InUse {
					web.must()
				} else {
					web.refused("TakeOverPossible")
				}
				found, err := w.Predecessors(w.Context(), web.request(cloud.PriorityCheck, time.Time{}))
				require.NoError(w, err)
				require.Len(w, found, 1)
				assert.Equal(w, use, found[0].Use)

				web.Status.Conditions = []metav1.Condition{{Type: cloud.TakeOverCondition, Message: string(found[0].Owner)}}
				assert.True(w, web.must().ConsentSpent)
				assert.Equal(w, old.addresses(), web.addresses())
				require.Len(w, w.sim.LoadBalancers(), 1)
				assert.Equal(w, w.serverIDs(), web.balancer().ServerIDs())
			})
		})
	}
}
