package nodefirewall

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/conditions"
)

const install = "kube-system/ccm"

// memoryGuard is the guard of a memoryFirewall, under whose lock it is.
type memoryGuard struct {
	key     string
	guarded []string
	calls   int
	open    []cloud.OpenNodes
	fails   error
}

func (f *memoryFirewall) PlanGuard(_ context.Context, request cloud.GuardRequest) (cloud.GuardState, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.guard.calls++; f.guard.fails != nil {
		return cloud.GuardState{}, f.guard.fails
	}
	state := cloud.GuardState{Open: map[types.UID][]cloud.OpenNodes{}}
	for _, service := range request.Services {
		state.Open[service.UID] = f.guard.open
	}
	return state, nil
}

func (f *memoryFirewall) EnsureGuard(ctx context.Context, request cloud.GuardRequest) (cloud.GuardState, error) {
	state, err := f.PlanGuard(ctx, request)
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil || f.guard.key != "" && f.guard.key != request.Key {
		return state, err
	}
	f.guard.key, f.guard.guarded = "", nil
	for _, service := range request.Services {
		request.BeforeCreate(ctx, request.Key)
		state.Exists, f.guard.key, f.guard.guarded = true, request.Key, append(f.guard.guarded, service.Name)
	}
	return state, nil
}

// byDefault runs the controller as it does when nothing asks for it.
func byDefault(t *testing.T, test func(*cluster)) {
	inCluster(t, []string{"w1", "w2"}, func(c *cluster) {
		c.args, c.settings = nil, controllers.Settings{Controllers: []string{"service"}, Unasked: []string{name}}
		election := &c.settings.Upstream.Generic.LeaderElection
		election.LeaderElect, election.ResourceNamespace, election.ResourceName = true, "kube-system", "ccm"
		require.NoError(t, c.client.Tracker().Add(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "ccm"}}))
		test(c)
	})
}

func (c *cluster) addService(name, owner string, ranges []string, others ...metav1.Condition) {
	service := &v1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)},
		Spec:       v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer, LoadBalancerSourceRanges: ranges, Ports: []v1.ServicePort{{NodePort: 30080}}},
		Status:     v1.ServiceStatus{Conditions: append(others, metav1.Condition{Type: conditions.Claimed, Message: owner})},
	}
	require.NoError(c, c.client.Tracker().Add(service))
}

func (c *cluster) service(name string) *v1.Service {
	synctest.Wait()
	service, err := c.client.CoreV1().Services("shop").Get(c.Context(), name, metav1.GetOptions{})
	require.NoError(c, err)
	return service
}

func (c *cluster) requireGuarded(names ...string) {
	c.Helper()
	c.firewall.with(func() { require.Equal(c, names, c.firewall.guard.guarded) })
}

// callsIn counts the calls about the guard in the next while.
func (c *cluster) callsIn(d time.Duration) (calls int) {
	c.firewall.with(func() { c.firewall.guard.calls = 0 })
	c.run(d)
	c.firewall.with(func() { calls = c.firewall.guard.calls })
	return calls
}

func office() []string { return []string{"192.0.2.0/24"} }

func TestGuardComesAndGoesWithRestrictedServices(t *testing.T) {
	byDefault(t, func(c *cluster) {
		c.addService("public", install, nil)
		c.start()
		require.Zero(t, c.callsIn(time.Hour))

		c.addService("web", install, office())
		c.run(10 * time.Second)
		c.requireGuarded("web")
		c.requireAttached()
		require.Equal(t, metav1.ConditionTrue, conditionOf(c.service("web")).Status)
		require.Nil(t, conditionOf(c.service("public")))
		require.Equal(t, 20, c.callsIn(10*time.Minute))

		web := c.service("web")
		web.Spec.LoadBalancerSourceRanges = nil
		_, err := c.client.CoreV1().Services("shop").Update(t.Context(), web, metav1.UpdateOptions{})
		require.NoError(t, err)
		c.run(10 * time.Second)
		c.requireGuarded()
		require.Nil(t, conditionOf(c.service("web")))
		require.Equal(t, install, ownerOf(c.service("web")))
		c.start()
		require.Zero(t, c.callsIn(time.Hour))
	})
}

func TestGuardIsRemovedAfterARestart(t *testing.T) {
	for name, meanwhile := range map[string]func(*cluster){
		"its last Service went": func(c *cluster) {
			require.NoError(c, c.client.CoreV1().Services("shop").Delete(c.Context(), "web", metav1.DeleteOptions{}))
		},
		"it was turned off": func(c *cluster) { c.args = []string{"--guard-node-ports=false"} },
	} {
		t.Run(name, func(t *testing.T) {
			byDefault(t, func(c *cluster) {
				c.addService("web", install, office())
				c.start()
				c.run(10 * time.Second)
				c.stop()
				meanwhile(c)
				c.firewall.guard.fails = errors.New("down")
				c.start()
				c.run(time.Minute)
				c.firewall.with(func() { c.firewall.guard.fails = nil })
				c.run(30 * time.Second)
				c.requireGuarded()
				require.Zero(t, c.callsIn(time.Hour))
			})
		})
	}
}

func TestConditionNamesOpenNodesAndOutlastsABriefFailure(t *testing.T) {
	byDefault(t, func(c *cluster) {
		c.addService("web", install, office())
		c.start()
		c.run(20 * time.Second)
		c.firewall.with(func() { c.firewall.guard.fails = errors.New("the API is down") })
		c.run(20 * time.Second)
		require.Equal(t, metav1.ConditionTrue, conditionOf(c.service("web")).Status)
		c.run(time.Minute)
		require.Contains(t, conditionOf(c.service("web")).Message, "Node w1, w2. the API is down")

		c.firewall.with(func() {
			c.firewall.guard.fails = nil
			c.firewall.guard.open = []cloud.OpenNodes{{Nodes: []string{"w2"}, Problem: cloud.Problem{Reason: "Admits", Cause: "It admits", Fix: "edit it"}}}
		})
		c.run(30 * time.Second)
		condition := conditionOf(c.service("web"))
		require.Equal(t, []string{"False", "Admits"}, []string{string(condition.Status), condition.Reason})
		c.requireEvent("Node w2. It admits. Fix: edit it")
	})
}

func TestGuardCoversOtherInstallationsAndWritesNoneOfTheirServices(t *testing.T) {
	byDefault(t, func(c *cluster) {
		c.addService("asks", "shop/ccm", nil, metav1.Condition{Type: conditions.Guarded, Status: metav1.ConditionFalse, Reason: "NamespaceScoped"})
		c.addService("declines", "shop/ccm", office(), metav1.Condition{Type: conditions.Guarded, Status: metav1.ConditionFalse, Reason: turnedOff})
		c.start()
		c.run(time.Minute)
		c.requireGuarded("asks")
		require.Equal(t, "NamespaceScoped", conditionOf(c.service("asks")).Reason)
	})
}

func TestNamespaceScopedInstallationOnlyLooks(t *testing.T) {
	byDefault(t, func(c *cluster) {
		c.settings.Namespaces = []string{"shop"}
		c.addService("web", install, office())
		c.start()
		c.run(time.Minute)
		c.requireGuarded()
		require.NotNil(t, conditionOf(c.service("web")))
	})
}

func TestGuardIsKeptAndReportedWithoutTheServiceController(t *testing.T) {
	byDefault(t, func(c *cluster) {
		c.addService("web", install, office())
		c.start()
		c.run(10 * time.Second)
		c.settings.Controllers = []string{"node"}
		c.start()
		require.Zero(t, c.callsIn(time.Hour))
		c.requireGuarded("web")
		c.requireEvent("NodeFirewallAbandoned The guard")

		c.args = []string{"--guard-node-ports=false"}
		c.start()
		c.run(10 * time.Second)
		c.requireGuarded()
	})
}
