package nodefirewall

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/record"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
)

// memoryFirewall is a cloud with one firewall.
type memoryFirewall struct {
	cloud.NodeFirewall
	mu       sync.Mutex
	attached map[string]bool
	refuses  string
	disabled bool
	reads    int
	// taken has another firewall, and cutOff is not reached by its load balancer while it has this one.
	taken, cutOff string
	down          bool
	guard         memoryGuard
}

func (f *memoryFirewall) CutOff(_ context.Context, node *v1.Node, _ []cloud.RecordedService) (cutOff bool, _ error) {
	f.with(func() { cutOff = node.Name == f.cutOff && f.attached[node.Name] })
	return cutOff, nil
}

func (f *memoryFirewall) Abandoned(_ context.Context, id string, _ []*v1.Node) (*cloud.Problem, error) {
	return &cloud.Problem{Reason: "Abandoned", Cause: "firewall " + id}, nil
}

func (*memoryFirewall) Check(cloud.NodeFirewallRequest) error { return nil }

func (f *memoryFirewall) with(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *memoryFirewall) Ensure(_ context.Context, request cloud.NodeFirewallRequest) (cloud.NodeFirewallState, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.reads++; f.down {
		return cloud.NodeFirewallState{}, errors.New("down")
	}
	state := cloud.NodeFirewallState{ID: request.ID, Name: "firewall one", Nodes: map[string]cloud.NodeAttachment{}}
	if f.disabled {
		state.Problems = []cloud.Problem{{Reason: "Disabled"}}
	}
	for _, node := range request.Nodes {
		attachment := cloud.NodeAttachment{Attached: f.attached[node.Name]}
		if node.Name == f.taken {
			attachment.Problems = []cloud.Problem{{Reason: "Conflict"}}
		} else if !attachment.Attached {
			attachment.Attach = func(context.Context) error {
				if node.Name == f.refuses {
					return errors.New("refused")
				}
				f.with(func() { f.attached[node.Name] = true })
				return nil
			}
		}
		state.Nodes[node.Name] = attachment
	}
	return state, nil
}

func (f *memoryFirewall) Detach(_ context.Context, _ string, node *v1.Node) error {
	f.with(func() { delete(f.attached, node.Name) })
	return nil
}

// cluster runs the controller on synctest's clock. A Node whose name starts with "cp" is of the control plane.
type cluster struct {
	*testing.T
	client     *fake.Clientset
	firewall   *memoryFirewall
	events     *record.FakeRecorder
	controller *controller
	noLeases   bool
	args       []string
	settings   controllers.Settings
	stop       func()
}

func inCluster(t *testing.T, names []string, test func(*cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{T: t, client: fake.NewSimpleClientset(), firewall: &memoryFirewall{attached: map[string]bool{}}, events: record.NewFakeRecorder(1000), stop: func() {}}
		c.args = []string{"--node-firewall-id=1"}
		for _, name := range names {
			c.join(name)
		}
		defer func() { c.stop() }()
		test(c)
	})
}

func (c *cluster) start() {
	c.stop()
	ctx, cancel := context.WithCancel(c.Context())
	factory := informers.NewSharedInformerFactory(c.client, 0)
	env := controllers.Environment{
		Cloud: &cloud.Cloud{
			NodeFirewall: c.firewall, NodeFirewallObserver: c.firewall, NodePortGuard: c.firewall,
			LoadBalancers: struct{ cloud.LoadBalancers }{},
			Restricts:     func(service *v1.Service, _ string) bool { return len(service.Spec.LoadBalancerSourceRanges) > 0 },
		},
		Settings: c.settings, Client: c.client, Recorder: c.events,
		Informers: func(string) informers.SharedInformerFactory { return factory },
		Denied:    func(resource, _ string) bool { return resource == "leases" && c.noLeases },
	}
	env.Provider, env.Upstream.NodeLifecycleController.NodeMonitorPeriod.Duration = "test", 5*time.Second
	env.Install = install
	o := parseFlags(c.T)
	require.NoError(c, errors.Join(o.flags.Parse(c.args), o.check(env.Settings)))
	var err error
	c.controller, err = newController(env, o)
	require.NoError(c, err)
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	ended := make(chan error)
	go func() { ended <- c.controller.run(ctx) }()
	c.stop = func() {
		cancel()
		require.NoError(c, <-ended)
		factory.Shutdown()
		c.stop = func() {}
	}
}

func (c *cluster) join(name string) {
	node := &v1.Node{Spec: v1.NodeSpec{ProviderID: "test://" + name}}
	node.Name, node.UID, node.Status.Conditions = name, types.UID(name), []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue}}
	if strings.HasPrefix(name, "cp") {
		node.Labels = map[string]string{"node-role.kubernetes.io/control-plane": ""}
	}
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: v1.NamespaceNodeLease}}
	lease.Spec.RenewTime = new(metav1.NowMicro())
	require.NoError(c, errors.Join(c.client.Tracker().Add(node), c.client.Tracker().Add(lease)))
}

func (c *cluster) edit(name string, change func(*v1.Node)) {
	synctest.Wait()
	node, err := c.client.CoreV1().Nodes().Get(c.Context(), name, metav1.GetOptions{})
	require.NoError(c, err)
	change(node)
	_, err = c.client.CoreV1().Nodes().Update(c.Context(), node, metav1.UpdateOptions{})
	require.NoError(c, err)
}

func (c *cluster) setReady(name string, status v1.ConditionStatus) {
	c.edit(name, func(node *v1.Node) { node.Status.Conditions[0].Status = status })
}

// run lets time pass, while the named kubelets renew their leases every ten seconds.
func (c *cluster) run(d time.Duration, alive ...string) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(10 * time.Second) {
		for _, name := range alive {
			lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: coordinationv1.LeaseSpec{RenewTime: new(metav1.NowMicro())}}
			_, err := c.client.CoordinationV1().Leases(v1.NamespaceNodeLease).Update(c.Context(), lease, metav1.UpdateOptions{})
			require.NoError(c, err)
		}
	}
	synctest.Wait()
}

func (c *cluster) requireAttached(names ...string) {
	c.Helper()
	c.firewall.with(func() { require.Equal(c, names, slices.Sorted(maps.Keys(c.firewall.attached))) })
}

func (c *cluster) requireEvent(part string) {
	c.Helper()
	for len(c.events.Events) > 0 {
		if strings.Contains(<-c.events.Events, part) {
			return
		}
	}
	c.Fatalf("no Event holds %q", part)
}

const oneTrial = 80 * time.Second

func TestOneWorkerThenAllThenTheControlPlaneInTurn(t *testing.T) {
	all := []string{"cp1", "cp2", "w1", "w2", "w3"}
	inCluster(t, all, func(c *cluster) {
		c.setReady("w1", v1.ConditionUnknown)
		c.start()
		c.run(50*time.Second, all...)
		c.requireAttached("w2")
		require.Equal(t, 4.0, testutil.ToFloat64(c.controller.unprotected))
		c.run(30*time.Second, all...)
		c.requireAttached("cp1", "w1", "w2", "w3")

		c.run(time.Hour, "cp1")
		c.requireAttached("cp1", "w1", "w2", "w3") // no other kubelet has been heard through its firewall
		c.run(2*oneTrial, all...)
		c.requireAttached(all...)

		require.NoError(t, c.client.CoreV1().Nodes().Delete(t.Context(), "w2", metav1.DeleteOptions{}))
		c.start()
		c.join("w4")
		c.run(10 * time.Second)
		c.requireAttached(append(all, "w4")...)
		require.Zero(t, testutil.ToFloat64(c.controller.unprotected))

		c.firewall.with(func() { c.firewall.reads = 0 })
		c.client.ClearActions()
		c.run(time.Hour)
		c.firewall.with(func() { require.Equal(t, 120, c.firewall.reads) })
		require.Empty(t, c.client.Actions())
	})
}

func TestReadyWithNoNewHeartbeatProvesNothingAcrossRestarts(t *testing.T) {
	inCluster(t, []string{"w1", "w2"}, func(c *cluster) {
		c.start()
		c.run(50*time.Second, "w1", "w2")
		for range 3 {
			c.run(time.Hour, "w2")
			c.requireAttached("w1")
			c.start()
		}
		c.run(oneTrial, "w1")
		c.requireAttached("w1", "w2")
	})
}

func TestStatusHeartbeatServesWithoutTheLeasePermission(t *testing.T) {
	inCluster(t, []string{"w1", "w2"}, func(c *cluster) {
		c.noLeases = true
		c.start()
		c.run(5*time.Minute, "w1")
		c.requireAttached("w1")
		c.edit("w1", func(node *v1.Node) { node.Status.Conditions[0].LastHeartbeatTime = metav1.Now() })
		c.run(10 * time.Second)
		c.requireAttached("w1", "w2")
	})
}

func TestFailedTrialIsUndoneAndStopsTheRollout(t *testing.T) {
	for name, whileDown := range map[string]bool{"while it runs": false, "while no controller runs": true} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, []string{"w1", "w2"}, func(c *cluster) {
				c.start()
				c.run(10 * time.Second)
				if whileDown {
					c.stop()
				}
				c.setReady("w1", v1.ConditionUnknown)
				if whileDown {
					c.start()
				}
				c.run(10 * time.Second)
				c.requireAttached()
				c.requireEvent("kubectl annotate node w1 " + annotation + "-")

				c.setReady("w1", v1.ConditionTrue)
				c.start()
				c.run(time.Hour, "w1", "w2")
				c.requireAttached()
				c.edit("w1", func(node *v1.Node) { node.Annotations = nil })
				c.run(oneTrial, "w1")
				c.requireAttached("w1", "w2")
			})
		})
	}
}

func TestControlPlaneThatCutsOffAKubeletIsDetached(t *testing.T) {
	inCluster(t, []string{"cp1", "w1"}, func(c *cluster) {
		c.start()
		c.run(oneTrial, "cp1", "w1")
		c.requireAttached("cp1", "w1")
		c.setReady("w1", v1.ConditionUnknown)
		c.run(time.Hour, "cp1")
		c.requireAttached("w1")
	})
}

func TestDisabledFirewallProvesNothing(t *testing.T) {
	inCluster(t, []string{"w1", "w2"}, func(c *cluster) {
		c.start()
		c.run(10 * time.Second)
		c.firewall.with(func() { c.firewall.disabled = true })
		c.run(time.Hour, "w1")
		c.requireAttached("w1")
		c.firewall.with(func() { c.firewall.disabled = false })
		c.join("w3")
		c.run(50*time.Second, "w1")
		c.requireAttached("w1")
	})
}

func TestNodeThatCannotBeAttachedGivesUpItsTurn(t *testing.T) {
	inCluster(t, []string{"w1", "w2", "w3"}, func(c *cluster) {
		c.firewall.refuses = "w1"
		c.start()
		c.run(time.Minute, "w2")
		c.requireAttached()
		c.requireEvent("refused")
		c.run(10*time.Minute, "w2")
		c.requireAttached("w2", "w3")
	})
}

func TestTrialFailsIfTheLoadBalancersLoseTheNode(t *testing.T) {
	inCluster(t, []string{"w1", "w2"}, func(c *cluster) {
		c.firewall.cutOff = "w1"
		c.start()
		c.run(time.Hour, "w1", "w2")
		c.requireAttached()
		c.requireEvent("NodeFirewallTrialFailed")
	})
}

func TestLastingProblemOrLongOutageDoesNotSlowTheRetry(t *testing.T) {
	for _, outage := range []time.Duration{10 * time.Second, time.Hour} {
		inCluster(t, []string{"w1", "w2"}, func(c *cluster) {
			c.firewall.taken, c.args = "w2", append(c.args, "--node-firewall-resync-period=5m")
			c.start()
			c.run(time.Hour, "w1")
			c.firewall.with(func() { require.Less(t, c.firewall.reads, 20, "another firewall is no cause for retries") })
			c.firewall.with(func() { c.firewall.down = true })
			c.join("w3")
			c.run(outage)
			c.firewall.with(func() { c.firewall.down = false })
			c.run(min(outage, longestRetry))
			c.requireAttached("w1", "w3")
		})
	}
}

func TestFirewallThatWasTurnedOffIsReportedByItsOwnInstallation(t *testing.T) {
	inCluster(t, []string{"w1", "w2"}, func(c *cluster) {
		c.start()
		c.run(oneTrial, "w1")
		c.args, c.settings = nil, controllers.Settings{Controllers: []string{"node"}, Unasked: []string{name}}
		c.start()
		c.run(10 * time.Second)
		c.requireEvent("Abandoned firewall 1")
		c.requireAttached("w1", "w2")

		c.edit("w1", func(node *v1.Node) { node.Annotations[keeperAnnotation] = "kube-system/another" })
		c.start()
		c.run(time.Hour)
		require.Empty(t, c.events.Events)
	})
}
