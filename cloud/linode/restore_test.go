package linode_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

// becomeAnother leaves all that the cluster made in the account, and goes on as a new cluster of the same name.
// Something may befall each of the old Linodes.
func (c *cluster) becomeAnother(befall func(*cluster, linodetest.Linode)) {
	old := c.sim.Linodes()
	c.uid, c.nodes, c.services = "second", nil, nil
	c.join("three")
	for _, linode := range old {
		befall(c, linode)
	}
	time.Sleep(time.Minute)
	c.restart()
	c.sim.ResetLog()
}

func keepsRunning(*cluster, linodetest.Linode) {}

func isDeleted(c *cluster, linode linodetest.Linode) { c.sim.DeleteLinode(linode.ID) }

func failsChecks(c *cluster, linode linodetest.Linode) {
	if linode.VPC != nil {
		linode.PrivateIPv4 = linode.VPC.IPv4
	}
	c.sim.SetBackendStatus(linode.PrivateIPv4, linodetest.Down)
}

// restore makes a Service again, with a new UID.
func (c *cluster) restore(name string) *service {
	s := c.add(name, 80)
	s.UID = uuid.NewUUID()
	return s
}

// restrictToken gives the next process a user who sees the NodeBalancers and the VPC, and none of the Linodes there are now.
func (c *cluster) restrictToken() {
	user := c.sim.AddRestrictedUser()
	user.SetMayCreate(true)
	for _, nb := range c.sim.NodeBalancers() {
		user.Grant(linodetest.ReadWrite, nb.ID)
	}
	c.t.Setenv("LINODE_API_TOKEN", user.AddToken())
}

func (c *cluster) state() cloud.ClusterState {
	apiServer := &v1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: v1.NamespaceDefault, Name: "kubernetes", UID: c.uid}}
	state := cloud.ClusterState{Nodes: c.nodes, Services: []*v1.Service{apiServer}, AllServices: true}
	for _, s := range c.services {
		state.Services = append(state.Services, s.Service)
	}
	return state
}

// advice returns the reason that doctor gives for each leftover. The state is nil for --account-only.
func (c *cluster) advice(state *cloud.ClusterState) (reasons []string) {
	for _, leftover := range c.provider.Examiner.Examine(c.t.Context(), state).Leftovers {
		if reasons = append(reasons, "Leftover"); leftover.Keep != nil {
			reasons[len(reasons)-1] = leftover.Keep.Reason
		}
	}
	return reasons
}

func (c *cluster) predecessors(s *service) []cloud.Predecessor {
	found, err := c.provider.Predecessors(c.t.Context(), cloud.Request{Service: s.Service, Record: s.record, Nodes: c.nodes, ClusterUID: c.uid})
	require.NoError(c.t, err)
	return found
}

func (s *service) consentTo(p cloud.Predecessor) {
	s.Status.Conditions = []metav1.Condition{{Type: cloud.TakeOverCondition, Message: string(p.Owner)}}
}

func TestAnotherClustersNodeBalancerIsJudgedByItsBackends(t *testing.T) {
	for name, tc := range map[string]struct {
		inVPC, restricted bool
		befall            func(*cluster, linodetest.Linode)
		use               cloud.Use
		accountOnly       []string
	}{
		"deleted":                {befall: isDeleted, use: cloud.Orphaned, accountOnly: []string{"Leftover"}},
		"deleted, in a VPC":      {inVPC: true, befall: isDeleted, use: cloud.Orphaned, accountOnly: []string{"Leftover"}},
		"running":                {befall: keepsRunning, use: cloud.InUse},
		"running, in a VPC":      {inVPC: true, befall: keepsRunning, use: cloud.InUse},
		"running, and not shown": {restricted: true, befall: keepsRunning, use: cloud.InUse},
		"down":                   {befall: failsChecks, use: cloud.MaybeInUse, accountOnly: []string{"LeftoverUnproven"}},
		"down, and not shown":    {restricted: true, befall: failsChecks, use: cloud.MaybeInUse, accountOnly: []string{"LeftoverUnproven"}},
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, tc.inVPC, func(c *cluster) {
				old := c.add("web", 80)
				c.sync(old, edited)
				if tc.restricted {
					c.restrictToken()
				}
				snapshot := c.state()
				c.becomeAnother(tc.befall)
				assert.Equal(t, tc.use == cloud.Orphaned, c.provider.Deserted(c.t.Context(), snapshot))
				assert.False(t, c.provider.Deserted(c.t.Context(), c.state()), "a cluster with no NodeBalancer has no proof")
				assert.Equal(t, tc.accountOnly, c.advice(nil))
				assert.Empty(t, c.advice(new(c.state())), "it is not this cluster's leftover")

				web := c.restore("web")
				found := c.predecessors(web)
				require.Len(t, found, 1)
				assert.Equal(t, tc.use, found[0].Use)
				result := c.sync(web, edited)
				if tc.use == cloud.InUse {
					assert.Empty(t, result.Problems)
					assert.Len(t, c.sim.NodeBalancers(), 2)
					return
				}
				require.Len(t, result.Problems, 1)
				assert.Equal(t, "TakeOverPossible", result.Problems[0].Reason)
				assert.NotContains(t, result.Problems[0].Error(), string(old.UID))
				assert.NotContains(t, c.advice(new(c.state())), "Leftover")
				assert.Empty(t, c.sim.Requests(linodetest.Match{Writes: true}))
			})
		})
	}
}

func TestRestoredServiceThatGotANewAddressIsMovedBack(t *testing.T) {
	inCluster(t, false, func(c *cluster) {
		old := c.add("web", 80).allow(office)
		c.sync(old, edited)
		c.becomeAnother(keepsRunning)
		web := c.restore("web").allow(office)
		c.sync(web, edited)
		require.NotEqual(t, old.Status, web.Status)

		for _, linode := range c.sim.Linodes()[:2] {
			isDeleted(c, linode)
		}
		c.step("a new command", started)
		assert.Equal(t, []string{"TakeOverPossible"}, c.advice(new(c.state())), "nor is its firewall listed")
		found := c.predecessors(web)
		assert.Equal(t, fmt.Sprint("NodeBalancer ", c.sim.NodeBalancers()[1].ID), found[0].Replaces)

		web.consentTo(found[0])
		assert.True(t, c.sync(web, edited).ConsentSpent)
		c.step("settle", rechecked, web)
		assert.Equal(t, old.Status.LoadBalancer, web.Status.LoadBalancer)
		assert.Len(t, c.sim.NodeBalancers(), 1)
		assert.Len(t, c.sim.Firewalls(), 1)

		c.services = nil
		assert.Equal(t, []string{"Leftover", "Leftover"}, c.advice(new(c.state())), "it has this cluster's tag now")
	})
}

func TestOrphanStaysWhereItIsUnlessItsServiceHasConsent(t *testing.T) {
	inCluster(t, false, func(c *cluster) {
		c.sync(c.add("web", 80), edited)
		c.becomeAnother(isDeleted)
		orphan := c.sim.NodeBalancers()[0]

		tenant := c.restore("web")
		tenant.Namespace = "blog"
		assert.Empty(t, c.predecessors(tenant))
		tenant.consentTo(c.predecessors(c.restore("web"))[0])
		assert.Equal(t, "NodeBalancerHeld", c.sync(tenant, edited).Problems[0].Reason)

		declines := c.restore("web")
		declines.consentTo(c.predecessors(declines)[0])
		declines.Annotations[cloud.NewAddressAnnotation] = "true"
		result := c.sync(declines, edited)
		assert.Empty(t, result.Problems)
		assert.True(t, result.ConsentSpent)
		require.Len(t, c.sim.NodeBalancers(), 2)
		assert.Equal(t, orphan, c.sim.NodeBalancers()[0])
	})
}

func TestServiceThatIsDeletedAndCreatedAgainDoesNotWait(t *testing.T) {
	for _, preserve := range []string{"false", "true"} {
		inCluster(t, false, func(c *cluster) {
			web := c.add("web", 80).set("preserve", preserve)
			c.sync(web, edited)
			time.Sleep(time.Minute)
			c.sync(c.add("api", 80), edited) // The shared list now has the first NodeBalancer.
			web.leaving = true
			c.sync(web, edited)
			assert.Empty(t, c.sync(c.restore("web"), edited).Problems, "preserve: %s", preserve)
		})
	}
}

func TestSecondClusterReadsOnlyOneNodeBalancerOfTheFirst(t *testing.T) {
	inCluster(t, false, func(c *cluster) {
		names := []string{"web", "api", "dns"}
		for _, name := range names {
			c.sync(c.add(name, 80), edited)
		}
		theirs := c.sim.NodeBalancers()
		c.becomeAnother(keepsRunning)
		for _, name := range names {
			assert.Empty(t, c.sync(c.restore(name), edited).Problems)
		}
		for _, nb := range theirs[1:] {
			assert.Zero(t, c.sim.Count(linodetest.Match{Path: fmt.Sprint("/nodebalancers/", nb.ID)}))
		}
		assert.Equal(t, 1, c.sim.Count(linodetest.Match{Operation: "GET /nodebalancers"}))
	})
}

func TestOriginalThatReplacedItsMachinesIsNotDeserted(t *testing.T) {
	inCluster(t, false, func(c *cluster) {
		c.sync(c.add("web", 80), edited)
		snapshot := c.state()
		c.becomeAnother(isDeleted)
		c.uid = "first"
		c.sync(c.add("newer", 80), edited)
		assert.False(t, c.provider.Deserted(c.t.Context(), snapshot))
	})
}
