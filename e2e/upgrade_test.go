package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
	"github.com/mooring-ccm/mooring/internal/testcert"
)

// fromEachRelease runs a scenario for each release that stores this format or a later one.
func fromEachRelease(t *testing.T, format int, scenario func(*testing.T, h.Release)) {
	t.Helper()
	t.Parallel()
	releases, err := suite.Releases()
	require.NoError(t, err)
	require.NotEmpty(t, releases)
	for _, release := range releases {
		if release.Format >= format {
			t.Run(release.Commit[:7], func(t *testing.T) { scenario(t, release) })
		}
	}
}

// upgraded is a cluster whose Services make a release store all that it can.
type upgraded struct {
	*h.Env
	t        *testing.T
	subnet   linodetest.Subnet
	services map[string]*corev1.Service
}

func (u *upgraded) addWorker(name string) h.Worker {
	inVPC := &linodetest.VPCInterface{SubnetID: u.subnet.ID}
	return u.Join(u.Sim.AddLinode(linodetest.Linode{Label: name, PrivateIPv4: linodetest.Auto, VPC: inVPC}))
}

func (u *upgraded) add(name string, options ...h.ServiceOption) *corev1.Service {
	u.services[name] = u.AddService(name, options...)
	return u.services[name]
}

func (u *upgraded) addFormat1(workers ...h.Worker) {
	pair := testcert.New("example.com", 90)
	u.PutTLSSecret(metav1.NamespaceDefault, "tls", pair.Chain(), pair.Key)
	usersFirewall := u.Sim.MustDo("POST", "/networking/firewalls",
		`{"label": "users", "rules": {"inbound_policy": "ACCEPT", "outbound_policy": "ACCEPT"}}`).ID()
	// The first release cannot fill an empty NodeBalancer in one sync, so this one has the port already.
	named := u.Sim.MustDo("POST", "/nodebalancers", map[string]any{"region": linodetest.Region, "configs": []map[string]any{
		{"port": 80, "nodes": []map[string]any{{"label": "former", "address": workers[0].PrivateIPv4 + ":30000"}}},
	}}).ID()

	adopted := u.add("adopted", h.SourceRanges("192.0.2.0/24"), h.Annotated("enforce-source-ranges", "false"))
	u.LeftByLinodesController(adopted, 0, nil, workers...)
	u.add("ranged", h.Ports(80, 8080), h.AlsoUDP(53), h.SourceRanges("192.0.2.0/24", "2001:db8::/32"),
		withKey(publicPortsKey, "53/udp"))
	u.add("plain", h.Ports(80, 443))
	u.add("https", h.Ports(80, 443), h.Annotated("port-443", httpsPort("tls")),
		annotatedWith("default-protocol=http default-stickiness=http_cookie"))
	u.add("tuned", annotatedWith("default-proxy-protocol=v2 default-algorithm=leastconn throttle=5"),
		annotatedWith("tags=blue,green check-type=http check-path=/up"))
	u.add("denying", h.Annotated("firewall-acl", `{"denyList": {"ipv4": ["198.51.100.0/24"]}}`))
	u.add("users-firewall", annotatedWith(fmt.Sprint("firewall-id=", usersFirewall)))
	u.add("named", annotatedWith(fmt.Sprint("nodebalancer-id=", named)))
	u.add("reserved", annotatedWith("enable-ipv6-ingress=true reserved-ipv4="+u.Sim.AddReservedIP("")))
	u.add("ipv6", annotatedWith("nodebalancer-type=premium_40gb enable-ipv6-backends=true"))
	u.add("local", h.Local)
}

// addFormat2 adds a NodeBalancer whose label is not its Service's hash, and one that gets the tag mooring-preserve.
func (u *upgraded) addFormat2() {
	u.add("renamed", h.Annotated("nodebalancer-name", "shop-front"))
	outside := u.AddLinode("outside")
	borrowed := u.Sim.MustDo("POST", "/nodebalancers", map[string]any{
		"region": linodetest.Region, "tags": []string{"mooring-allow:default"},
		"configs": []map[string]any{
			{"port": 80, "nodes": []map[string]any{{"label": "outside", "address": outside.PrivateIPv4 + ":80"}}},
		},
	}).ID()
	u.add("borrowed", annotatedWith(fmt.Sprint("nodebalancer-id=", borrowed)))
}

func (u *upgraded) waitEveryPortHas(backends int) {
	u.t.Helper()
	for _, service := range u.services {
		u.WaitBalancer(service, fmt.Sprint("has ", backends, " backends a port"), func(nb linodetest.NodeBalancer) bool {
			return len(nb.Configs) == len(service.Spec.Ports) &&
				!slices.ContainsFunc(nb.Configs, func(c linodetest.Config) bool { return len(c.Backends) != backends })
		})
		u.WaitCondition(service, h.InSync, true)
	}
}

// waitReadTwice waits for the drift check. Any write that its first reading calls for comes before the second.
func (u *upgraded) waitReadTwice(balancers []linodetest.NodeBalancer) {
	for _, balancer := range balancers {
		backends := linodetest.Match{
			Path: fmt.Sprint("/nodebalancers/", balancer.ID), Operation: "GET /nodebalancers/{id}/configs/{id}/nodes",
		}
		u.Until("each NodeBalancer has been read twice", func() bool { return u.Sim.Count(backends) >= 2*len(balancer.Configs) })
	}
}

// checkOnlyMarked allows the upgrade one kind of write: tags on each NodeBalancer that a user made and named.
func (u *upgraded) checkOnlyMarked(before []linodetest.NodeBalancer) {
	usersOwn := map[int]string{}
	for _, name := range []string{"named", "borrowed"} {
		if service := u.services[name]; service != nil {
			usersOwn[u.WaitNodeBalancer(service).ID] = name
		}
	}
	assert.Equal(u.t, map[string]int{"PUT /nodebalancers/{id}": len(usersOwn)}, u.Sim.CountByOperation(anyWrite))
	require.Len(u.t, u.Sim.NodeBalancers(), len(before))
	for _, was := range before {
		now, _ := u.Sim.NodeBalancer(was.ID)
		name, marked := usersOwn[was.ID]
		if !marked {
			assert.Equal(u.t, was, now)
			continue
		}
		want := sets.New(was.Tags...).Insert("mooring-unmanaged", "mooring-namespace:default", "mooring-service:"+name)
		if !slices.Contains(was.Tags, "mooring-service:"+name) {
			want.Insert(u.ClusterTag())
		}
		assert.ElementsMatch(u.t, want.UnsortedList(), now.Tags)
		assert.Equal(u.t, []any{was.Label, was.IPv4, was.Configs}, []any{now.Label, now.IPv4, now.Configs})
	}
}

func (u *upgraded) addresses() map[string]corev1.LoadBalancerStatus {
	all := map[string]corev1.LoadBalancerStatus{}
	for name, service := range u.services {
		all[name] = u.Service(service).Status.LoadBalancer
	}
	return all
}

// records returns each Service's record, field by field.
func (u *upgraded) records() map[string]map[string]any {
	all := map[string]map[string]any{}
	for name, service := range u.services {
		var fields map[string]any
		u.Must(json.Unmarshal([]byte(u.WaitCondition(service, h.Recorded, true).Message), &fields))
		all[name] = fields
	}
	return all
}

func TestUpgradeFromEachReleaseRecreatesNothing(t *testing.T) {
	fromEachRelease(t, 1, func(t *testing.T, release h.Release) {
		e := newEnv(t)
		e.Sim.SetQuirks(linodetest.Quirks{OpaqueFingerprints: true})
		u := &upgraded{Env: e, t: t, subnet: addClusterVPC(e, "10.0.0.0/16", "")[0], services: map[string]*corev1.Service{}}
		u.addFormat1(u.addWorker("first"), u.addWorker("second"))
		if release.Format >= 2 {
			u.addFormat2()
		}

		today, install := e.Binary, e.InstallReleased(release)
		e.Binary, e.Args = e.BinaryOf(release), nil
		ccm := install.Start()
		u.waitEveryPortHas(2)
		require.Zero(t, ccm.Stop())
		// Later the cluster moved to a VPC, which only new NodeBalancers join.
		ccm = ccm.StartAnother("--vpc-names=prod")
		u.add("in-vpc")
		u.waitEveryPortHas(2)
		require.Zero(t, ccm.Stop())
		balancers, firewalls, addresses, records := e.Sim.NodeBalancers(), e.Sim.Firewalls(), u.addresses(), u.records()

		e.Sim.ResetLog()
		e.Binary = today
		current := ccm.StartAnother("--nodebalancer-resync-period=1s", "--guard-node-ports=false")
		u.waitReadTwice(balancers)
		u.checkOnlyMarked(balancers)
		assert.Equal(t, firewalls, e.Sim.Firewalls())
		assert.Equal(t, addresses, u.addresses())

		e.Sim.ResetLog()
		u.addWorker("third")
		u.waitEveryPortHas(3)
		ports := 0
		for _, balancer := range balancers {
			ports += len(balancer.Configs)
		}
		assert.Equal(t, map[string]int{"POST /nodebalancers/{id}/configs/{id}/nodes": ports}, e.Sim.CountByOperation(anyWrite))
		for name, record := range u.records() {
			// The tags on the NodeBalancer say what this field said.
			delete(records[name], "named")
			assert.Subset(t, record, records[name], "the record of Service %s has lost nothing", name)
		}

		u.checkWhatWasStoredStillActs(release)

		// The guard is the one thing that an upgrade adds, and the release's roles are enough for it.
		require.Zero(t, current.Stop())
		ccm.StartAnother()
		u.WaitCondition(u.AddService("restricted", h.SourceRanges(officeRange)), h.Guarded, true)
	})
}

// checkWhatWasStoredStillActs makes the changes that only the release's records and tags can get right.
func (u *upgraded) checkWhatWasStoredStillActs(release h.Release) {
	u.UpdateService(u.services["tuned"], h.Annotated("tags", "green"))
	u.WaitBalancer(u.services["tuned"], "has lost the tag that is no longer asked for", func(nb linodetest.NodeBalancer) bool {
		return slices.Contains(nb.Tags, "green") && !slices.Contains(nb.Tags, "blue")
	})

	survives := func(name string) (balancer, firewall bool) {
		nb := u.WaitNodeBalancer(u.services[name])
		u.DeleteService(u.services[name])
		u.WaitServiceGone(u.services[name])
		_, balancer = u.Sim.NodeBalancer(nb.ID)
		_, firewall = u.Sim.Firewall(nb.FirewallID)
		return balancer, firewall
	}
	balancer, firewall := survives("ranged")
	assert.False(u.t, balancer || firewall, "what the release created is deleted")
	balancer, firewall = survives("users-firewall")
	assert.True(u.t, !balancer && firewall, "the user's firewall is not")
	balancer, _ = survives("named")
	assert.True(u.t, balancer, "nor is the user's NodeBalancer")
	if release.Format >= 2 {
		balancer, _ = survives("renamed")
		assert.False(u.t, balancer, "a renamed NodeBalancer is deleted")
		balancer, _ = survives("borrowed")
		assert.True(u.t, balancer, "one with the tag mooring-preserve is not")
	}
}

func TestUpgradeFromEachReleaseKeepsTheNodesFirewall(t *testing.T) {
	fromEachRelease(t, 2, func(t *testing.T, release h.Release) {
		e := newEnv(t)
		first, second := e.AddWorker("first"), e.AddWorker("second")
		today, install := e.Binary, e.InstallReleased(release, "controllers.nodeFirewall.enabled=true",
			"nodeFirewall.controlPlaneSources=none", "nodeFirewall.sshSources=none", "nodeFirewall.trialPeriod=200ms")
		e.Binary, e.Args = e.BinaryOf(release), nil
		ccm := install.Start()
		e.WaitNodeFirewall(first, second)
		require.Zero(t, ccm.Stop())
		before := e.Sim.Firewalls()[0]

		e.Sim.ResetLog()
		e.Binary = today
		ccm.StartAnother()
		third := e.AddWorker("third")
		e.WaitEvent(third.Node, "NodeFirewallAttached")
		assert.Empty(t, e.Events(third.Node, "NodeFirewallTrial"), "the release's trial still counts")
		require.Len(t, e.Sim.Firewalls(), 1)
		after := e.Sim.Firewalls()[0]
		assert.Equal(t, before.ID, after.ID)
		assert.Subset(t, after.Devices, before.Devices)
		assert.Zero(t, e.Sim.Count(linodetest.Match{Method: "DELETE"}))
	})
}
