package original

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	kuberecord "k8s.io/client-go/tools/record"
	componentconfig "k8s.io/component-base/config"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
)

// world is a cluster whose leader ran on the first of two Nodes, and a process that starts in it, by default elsewhere.
type world struct {
	*testing.T
	cloud.Instances
	guard *Guard
	mu    sync.Mutex
	nodes []*v1.Node
	// existence and deserted are what the cloud says.
	existence  cloud.Existence
	deserted   bool
	cloudCalls int
}

func (w *world) Presence(context.Context, *v1.Node, string) cloud.Presence {
	w.cloudCalls++
	return cloud.Presence{Existence: w.existence}
}

func (w *world) cluster() (state cloud.ClusterState) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, node := range w.nodes {
		state.Nodes = append(state.Nodes, node.DeepCopy())
	}
	return state
}

func machine(boot, card string) fstest.MapFS {
	files := fstest.MapFS{"proc/sys/kernel/random/boot_id": {Data: []byte(boot + "\n")}, "sys/class/net/cni0/address": {Data: []byte("same")}}
	if card != "" {
		files["sys/class/net/eth0/device"], files["sys/class/net/eth0/address"] = &fstest.MapFile{}, &fstest.MapFile{Data: []byte(card)}
	}
	return files
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, existence: cloud.Present}
	for _, info := range []v1.NodeSystemInfo{
		{BootID: "boot-0", MachineID: "disk", SystemUUID: "disk"}, {BootID: "boot-1", MachineID: "disk", SystemUUID: "firmware"},
	} {
		node := &v1.Node{Spec: v1.NodeSpec{ProviderID: "test://1"}, Status: v1.NodeStatus{NodeInfo: info}}
		node.Name = fmt.Sprint("node-", len(w.nodes))
		w.nodes = append(w.nodes, node)
		w.report(len(w.nodes)-1, v1.ConditionTrue)
	}
	env := controllers.Environment{
		Client:   fake.NewSimpleClientset(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "lease"}}),
		Cloud:    &cloud.Cloud{Instances: w, Deserted: func(context.Context, cloud.ClusterState) bool { return w.deserted }},
		Recorder: &kuberecord.FakeRecorder{}, Metrics: prometheus.NewRegistry(), Denied: func(string, string) bool { return false },
	}
	env.Provider = "test"
	env.Upstream.Generic.LeaderElection = componentconfig.LeaderElectionConfiguration{
		LeaderElect: true, ResourceNamespace: "kube-system", ResourceName: "lease",
		LeaseDuration: metav1.Duration{Duration: 15 * time.Second}, RetryPeriod: metav1.Duration{Duration: 2 * time.Second},
	}
	w.guard = New(env, "", w.cluster)
	require.NoError(t, w.guard.store(t.Context(), newRecord(placeIn(machine("boot-0", "card-0"), "api"), w.nodes)))
	w.renew()
	w.runOn("elsewhere", "other-card", "api")
	return w
}

func (w *world) runOn(boot, card, apiServer string) {
	w.guard.here = placeIn(machine(boot, card), apiServer)
}

func (w *world) report(node int, status v1.ConditionStatus) {
	w.nodes[node].Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: status, LastHeartbeatTime: metav1.Now()}}
}

func (w *world) boot(node int, id string) {
	w.nodes[node].Status.NodeInfo.BootID = id
	w.report(node, v1.ConditionTrue)
}

func (w *world) editLease(edit func(*coordinationv1.Lease)) {
	lease, err := w.guard.readLease(w.Context())
	require.NoError(w, err)
	edit(lease)
	_, err = w.guard.env.Client.CoordinationV1().Leases(lease.Namespace).Update(w.Context(), lease, metav1.UpdateOptions{})
	require.NoError(w, err)
}

func (w *world) renew() {
	w.editLease(func(lease *coordinationv1.Lease) { lease.Spec.RenewTime = new(metav1.NowMicro()) })
}

func TestAProcessGoesOnOnlyWithProof(t *testing.T) {
	const atOnce, nextLook, afterLease, never = 0, 2 * time.Second, 16 * time.Second, time.Hour
	for name, c := range map[string]struct {
		// before precedes the start, and then follows it by a second.
		before, then func(w *world)
		waits        time.Duration
	}{
		"a copy":                 {waits: never},
		"a copy on this machine": {before: func(w *world) { w.nodes = nil; w.runOn("boot-0", "card-0", "other-api") }, waits: never},
		"a copy on a cloned disk": {
			before: func(w *world) { w.boot(0, "clone"); w.runOn("clone", "", "api") },
			then:   func(w *world) { w.report(0, v1.ConditionTrue) }, waits: never,
		},
		"a copy whose new machine has an old name": {
			then: func(w *world) { w.nodes[1].Status.NodeInfo.SystemUUID = "new"; w.boot(1, "new") }, waits: never,
		},
		"a copy whose Nodes fall silent":          {then: func(w *world) { w.report(1, v1.ConditionUnknown) }, waits: never},
		"a copy whose Nodes were deleted":         {before: func(w *world) { w.nodes, w.deserted = nil, true }, waits: never},
		"an original that replaced its machines":  {before: func(w *world) { w.existence = cloud.Gone }, waits: never},
		"an original with idle load balancers":    {before: func(w *world) { w.deserted = true }, waits: never},
		"an original that the token does not see": {before: func(w *world) { w.existence, w.deserted = cloud.Unknown, true }, waits: never},
		"a record that cannot be read": {
			before: func(w *world) { w.editLease(func(l *coordinationv1.Lease) { l.Annotations[annotation] = "?" }) }, waits: never,
		},

		"an upgrade":                    {before: func(w *world) { w.editLease(func(l *coordinationv1.Lease) { l.Annotations = nil }) }, waits: atOnce},
		"the leader's machine rebooted": {before: func(w *world) { w.boot(0, "again"); w.runOn("again", "card-0", "api") }, waits: atOnce},
		"another Node rebooted":         {before: func(w *world) { w.boot(1, "again"); w.runOn("again", "", "api") }, waits: atOnce},
		"a new address for the API":     {before: func(w *world) { w.runOn("boot-0", "", "other-api") }, waits: atOnce},
		"a standby on a new machine":    {then: (*world).renew, waits: nextLook},
		"a new control plane":           {then: func(w *world) { w.report(0, v1.ConditionTrue) }, waits: nextLook},
		"an original that is gone":      {before: func(w *world) { w.existence, w.deserted = cloud.Gone, true }, waits: afterLease},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t)
				time.Sleep(time.Second)
				if c.before != nil {
					c.before(w)
				}
				ctx, cancel := context.WithTimeout(logr.NewContext(t.Context(), logr.Discard()), never)
				defer cancel()
				if c.then != nil {
					time.AfterFunc(time.Second, func() {
						w.mu.Lock()
						defer w.mu.Unlock()
						c.then(w)
					})
				}
				began := time.Now()
				assert.Equal(t, c.waits != never, w.guard.Await(ctx))
				assert.Equal(t, c.waits, time.Since(began))
				if c.waits <= nextLook {
					assert.Zero(t, w.cloudCalls)
				}
			})
		})
	}
}

func TestALargeClustersRecordHasTheLeaderAndTheControlPlane(t *testing.T) {
	nodes := make([]*v1.Node, 1000)
	for i := range nodes {
		nodes[i] = &v1.Node{}
		nodes[i].Name, nodes[i].Status.NodeInfo.BootID = fmt.Sprint("node-", i), fmt.Sprint("boot-", i)
	}
	leader, controlPlane := nodes[999], nodes[998]
	controlPlane.Labels = map[string]string{"node-role.kubernetes.io/control-plane": ""}
	r := newRecord(placeIn(machine("boot-999", ""), "api"), nodes)
	assert.Len(t, r.Nodes, mostMachines)
	assert.True(t, r.knows(leader))
	assert.True(t, r.knows(controlPlane))
}
