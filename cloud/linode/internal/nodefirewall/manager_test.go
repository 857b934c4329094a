package nodefirewall

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/vpc"
	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

const inOffice, outsider = "192.0.2.7", "203.0.113.7"

var anyWrite = linodetest.Match{Writes: true}

// fixture is a Manager on the simulator, with the smallest token that the manual promises.
type fixture struct {
	*testing.T
	*Manager
	sim     *linodetest.Server
	request cloud.NodeFirewallRequest
	config  Config
	tag     string
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	office := []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
	f := &fixture{T: t, sim: linodetest.New(), request: cloud.NodeFirewallRequest{
		Cluster:      uuid.NewString(),
		ControlPlane: cloud.FirewallRule{Name: "control-plane", Protocol: v1.ProtocolTCP, Ports: []string{"6443"}, Sources: office},
		Rules:        []cloud.FirewallRule{{Name: "ssh", Protocol: v1.ProtocolTCP, Ports: []string{"22"}, Sources: office}},
	}}
	t.Cleanup(f.sim.Close)
	f.restart()
	return f
}

func (f *fixture) restart(moreScopes ...string) {
	base, err := url.Parse(f.sim.Start())
	require.NoError(f, err)
	token, err := cloudapi.FixedToken(f.sim.Owner().AddToken(append(moreScopes, "linodes:read_only", "firewall:read_write")...))
	require.NoError(f, err)
	client, err := api.New(api.Config{URL: base, Version: "v4", Timeout: time.Minute, Token: token, Metrics: prometheus.NewRegistry()})
	require.NoError(f, err)
	f.Manager = New(f.config, client, instance.NewCatalog(client, time.Hour, f.tag), vpc.NewNetwork(client, vpc.Selection{}, time.Hour))
}

func (f *fixture) join(linode linodetest.Linode) (linodetest.Linode, *v1.Node) {
	linode = f.sim.AddLinode(linode)
	node := &v1.Node{Spec: v1.NodeSpec{ProviderID: instance.ProviderID(linode.ID)}}
	node.Name, node.UID = linode.Label, types.UID(uuid.NewString())
	f.request.Nodes = append(f.request.Nodes, node)
	return linode, node
}

func (f *fixture) ensure() cloud.NodeFirewallState {
	f.Helper()
	state, err := f.Ensure(f.Context(), f.request)
	require.NoError(f, err)
	return state
}

func (f *fixture) attachAll() cloud.NodeFirewallState {
	f.Helper()
	for _, attachment := range f.ensure().Nodes {
		if attachment.Attach != nil {
			require.NoError(f, attachment.Attach(f.Context()))
		}
	}
	return f.ensure()
}

func (f *fixture) refused(says string) {
	f.Helper()
	writes := f.sim.Count(anyWrite)
	_, err := f.Ensure(f.Context(), f.request)
	require.ErrorContains(f, err, says)
	require.Equal(f, writes, f.sim.Count(anyWrite))
}

func (f *fixture) makeFirewall(label string, tags ...string) int {
	rules := map[string]any{"inbound_policy": "ACCEPT", "outbound_policy": "ACCEPT"}
	return f.sim.MustDo(http.MethodPost, "/networking/firewalls", map[string]any{"label": label, "tags": tags, "rules": rules}).ID()
}

func firewallPath(id any, rest string) string { return fmt.Sprint("/networking/firewalls/", id, rest) }

func TestManagedFirewallAdmitsTheClusterAndDropsTheRest(t *testing.T) {
	f := newFixture(t)
	subnets := f.sim.AddVPC(linodetest.VPC{Label: "prod", Subnets: []linodetest.Subnet{{Label: "nodes", IPv4: "10.0.0.0/24"}, {Label: "other", IPv4: "10.0.1.0/24"}}}).Subnets
	legacy, legacyNode := f.join(linodetest.Linode{Label: "legacy", PrivateIPv4: linodetest.Auto})
	modern, modernNode := f.join(linodetest.Linode{Label: "modern", InterfaceGeneration: linodetest.LinodeInterfaces, VPC: &linodetest.VPCInterface{SubnetID: subnets[0].ID}})
	legacyNode.Spec.PodCIDRs = []string{"10.244.1.0/24"}
	metal := &v1.Node{Status: v1.NodeStatus{Addresses: []v1.NodeAddress{{Type: v1.NodeExternalIP, Address: "198.51.100.9"}}}}
	metal.Name, f.request.Nodes = "metal", append(f.request.Nodes, metal)
	stranger := f.sim.AddLinode(linodetest.Linode{PrivateIPv4: linodetest.Auto})

	planned, err := f.Plan(t.Context(), f.request)
	require.NoError(t, err)
	require.Zero(t, f.sim.Count(anyWrite))
	require.Contains(t, planned.Changes[0].Details, "add ACCEPT TCP 22 from 192.0.2.0/24")
	require.Equal(t, planned.Changes, f.ensure().Changes)
	require.Empty(t, f.sim.Firewalls()[0].Devices)

	state := f.attachAll()
	require.Equal(t, map[string]cloud.NodeAttachment{"legacy": {Attached: true}, "modern": {Attached: true}}, state.Nodes)
	firewall, _ := f.sim.LinodeFirewall(modern.ID)
	require.Len(t, firewall.Devices, 3, "the Linode, and the other's two interfaces")
	for _, source := range []string{legacy.PublicIPv4, legacy.PrivateIPv4, legacy.IPv6, modern.PublicIPv4, "10.0.0.200", "10.244.1.9", "198.51.100.9"} {
		require.True(t, firewall.Admits("TCP", source, 30080) && firewall.Admits("UDP", source, 8472), source)
		require.True(t, firewall.Admits("50", source, 0) && firewall.Admits("47", source, 0), "ESP and GRE from %s", source)
	}
	for port, admitted := range map[int]bool{30080: true, 6443: true, 22: false, 2379: false, 10250: false} {
		require.Equal(t, admitted, firewall.Admits("TCP", aNodeBalancer, port), port)
	}
	require.True(t, firewall.Admits("UDP", aNodeBalancer, 30053) && !firewall.Admits("UDP", aNodeBalancer, 8472))
	for _, source := range []string{outsider, inOffice, stranger.PublicIPv4, stranger.PrivateIPv4, stranger.IPv6, "10.0.1.5"} {
		require.False(t, firewall.Admits("TCP", source, 30080) || firewall.Admits("UDP", source, 30080), source)
	}
	require.True(t, firewall.Admits("TCP", inOffice, 22) && firewall.Admits("TCP", inOffice, 6443) && firewall.Admits("IPENCAP", legacy.PrivateIPv4, 0))
	require.True(t, firewall.Admits("ICMP", outsider, 0) && firewall.Admits("ICMP", "fe80::1", 0) && firewall.Admits("UDP", outsider, 68))
	require.False(t, firewall.Admits("TCP", outsider, 22) || firewall.Admits("TCP", outsider, 6443))

	calls := f.sim.Count(linodetest.Match{})
	require.Empty(t, f.ensure().Changes)
	require.Equal(t, calls+1, f.sim.Count(linodetest.Match{}), "at rest it reads the firewall, and the shared lists")

	require.NoError(t, f.Detach(t.Context(), state.ID, modernNode))
	require.NoError(t, f.Detach(t.Context(), state.ID, modernNode))
	require.Len(t, f.sim.Firewalls()[0].Devices, 1)
	require.Equal(t, map[string][]string{"legacy": {firewall.Label}, "modern": {"", ""}}, f.Survey(t.Context(), f.request.Nodes))

	f.request.Nodes = f.request.Nodes[:2]
	f.sim.MustDo(http.MethodPut, firewallPath(state.ID, "/rules"), `{"inbound_policy": "ACCEPT", "outbound_policy": "DROP"}`)
	f.sim.MustDo(http.MethodPut, firewallPath(state.ID, ""), `{"status": "disabled"}`)
	require.Equal(t, "NodeFirewallDisabled", f.ensure().Problems[0].Reason)
	firewall = f.sim.Firewalls()[0]
	require.Equal(t, []string{"disabled", "DROP", "ACCEPT"}, []string{firewall.Status, firewall.Rules.InboundPolicy, firewall.Rules.OutboundPolicy})
	firewall.Status = "enabled"
	require.False(t, firewall.Admits("TCP", "198.51.100.9", 30080), "a Node that has left")
}

func TestThereIsOneManagedFirewallAndItIsThisClusters(t *testing.T) {
	f := newFixture(t)
	linode, _ := f.join(linodetest.Linode{Label: "worker"})
	tenants := f.makeFirewall("ccm-848c9fff3726", "mooring:"+uuid.NewString(), tagOf(f.request.Cluster))
	f.makeFirewall(labelOf("another"), tagOf("another"))

	f.sim.SetQuirks(linodetest.Quirks{ListLag: time.Hour})
	f.sim.InjectN(linodetest.Match{Operation: "POST /networking/firewalls"}, linodetest.LostReply(), 1)
	for range 2 {
		_, err := f.Ensure(t.Context(), f.request)
		require.Error(t, err)
	}
	f.sim.CatchUp()
	state := f.attachAll()
	require.Len(t, f.sim.Firewalls(), 3)
	require.NotEqual(t, fmt.Sprint(tenants), state.ID)
	require.Equal(t, "NodeFirewallMayBlockJoins", joinWarning(f.request.ControlPlane, []member{{linode: &instance.Linode{}}})[0].Reason)

	f.sim.MustDo(http.MethodPut, firewallPath(state.ID, ""), `{"label": "renamed"}`)
	f.restart()
	require.Equal(t, state.ID, f.ensure().ID)

	original := f.request.Nodes
	f.request.Nodes = nil
	f.join(linodetest.Linode{Label: "of-a-clone"})
	f.restart()
	f.refused(fmt.Sprint("not its Nodes, such as ", linode.ID))

	f.request.Nodes = original
	f.sim.MustDo(http.MethodDelete, firewallPath(state.ID, ""), nil)
	again := f.ensure()
	require.NotEqual(t, state.ID, again.ID)
	require.Equal(t, "NodeFirewallMayBlockJoins", again.Warnings[0].Reason)
	require.Equal(t, again.ID, f.ensure().ID, "although the list still lacks it")
}

func TestRulesStayWhileALinodeCannotBeRead(t *testing.T) {
	f := newFixture(t)
	f.join(linodetest.Linode{Label: "listed"})
	linode, _ := f.join(linodetest.Linode{Label: "unlisted"})
	f.attachAll()
	f.sim.UpdateLinode(linode.ID, func(l *linodetest.Linode) { l.Hidden = true })
	f.sim.Inject(linodetest.Match{Operation: "GET /linode/instances/{id}"}, linodetest.HTML(http.StatusNotFound))
	f.restart()
	f.refused("cannot be read")
}

func TestOperatorsFirewallIsOnlyAttachedAndNoOtherIsReplaced(t *testing.T) {
	f := newFixture(t)
	tags := []string{"prod"}
	free, _ := f.join(linodetest.Linode{Label: "free", Tags: tags})
	taken, _ := f.join(linodetest.Linode{Label: "taken", Tags: tags})
	f.join(linodetest.Linode{Label: "untagged"})
	f.tag = "prod"
	f.restart()
	own, other := f.makeFirewall("own"), f.makeFirewall("other")
	f.sim.MustDo(http.MethodPost, firewallPath(other, "/devices"), map[string]any{"type": "linode", "id": taken.ID})

	f.request.ID = fmt.Sprint(f.makeFirewall("ccm-848c9fff3726", "mooring:"+uuid.NewString()))
	f.refused("managed for a Service")
	f.request.ID = "1"
	f.refused("404")

	f.request.ID = fmt.Sprint(own)
	state := f.attachAll()
	require.Equal(t, "NodeFirewallConflict", state.Nodes["taken"].Problems[0].Reason)
	require.Equal(t, "OutsideTagFilter", state.Nodes["untagged"].Problems[0].Reason)
	require.Equal(t, map[string]int{"POST /networking/firewalls/{id}/devices": 1}, f.sim.CountByOperation(anyWrite))
	for linode, want := range map[int]int{free.ID: own, taken.ID: other} {
		firewall, _ := f.sim.LinodeFirewall(linode)
		require.Equal(t, want, firewall.ID)
	}
}

// No two addresses or pod ranges are adjacent, so nothing merges, and a distributed region needs a rule for each protocol.
func TestFiveHundredNodesFitOrTheRefusalSaysWhy(t *testing.T) {
	f := newFixture(t)
	for i := range 500 {
		high, low := i/100, 2*(i%100)
		_, node := f.join(linodetest.Linode{
			Region:     linodetest.DistributedRegion,
			PublicIPv4: fmt.Sprintf("198.18.%d.%d", high, low), PrivateIPv4: fmt.Sprintf("192.168.%d.%d", 128+high, low), IPv6: fmt.Sprintf("2001:db8::%d:1", i),
		})
		node.Spec.PodCIDRs = []string{fmt.Sprintf("10.%d.%d.0/24", 192+high, low)}
	}
	state := f.ensure()
	require.Contains(t, state.Problems[0].Error(), "needs 28 rules")
	require.Contains(t, state.Problems[0].Fix, "--cluster-cidr")
	require.Zero(t, f.sim.Count(anyWrite))

	f.config.PodRanges = []netip.Prefix{netip.MustParsePrefix("10.192.0.0/10")}
	f.restart()
	require.Empty(t, f.ensure().Problems)
	firewall := f.sim.Firewalls()[0]
	require.Len(t, firewall.Rules.Inbound, 22)
	require.True(t, firewall.Admits("TCP", "198.18.4.198", 10250) && firewall.Admits("UDP", "2001:db8::499:1", 8472))
	require.False(t, firewall.Admits("TCP", "198.18.4.197", 10250))

	calls := f.sim.Count(linodetest.Match{})
	require.Len(t, f.Survey(t.Context(), f.request.Nodes), 500)
	require.Equal(t, calls+1, f.sim.Count(linodetest.Match{}))
}

func TestCheckRefusesWhatCannotWork(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.Check(f.request))
	require.ErrorContains(t, f.Check(cloud.NodeFirewallRequest{ID: "nodes"}), "--node-firewall-id")
	with := func(rules ...cloud.FirewallRule) error {
		request := f.request
		request.Rules = rules
		return f.Check(request)
	}
	nodePorts := cloud.FirewallRule{Protocol: v1.ProtocolTCP, Ports: []string{"30000-32767"}, Sources: []netip.Prefix{netip.MustParsePrefix("2001:db8::/32")}}
	require.ErrorContains(t, with(slices.Repeat([]cloud.FirewallRule{nodePorts}, 21)...), "needs 26 rules")
	require.ErrorContains(t, with(cloud.FirewallRule{Ports: slices.Repeat(nodePorts.Ports, 8)}), "more than the 15")
}

func TestPodRangeNeverAdmitsTheRegionsPrivateAddresses(t *testing.T) {
	f := newFixture(t)
	f.config.PodRanges = prefixes("192.168.0.0/16")
	f.restart()
	linode, node := f.join(linodetest.Linode{Label: "worker", PrivateIPv4: linodetest.Auto})
	node.Spec.PodCIDRs = []string{"192.168.200.0/24"}
	f.attachAll()
	for source, admitted := range map[string]bool{"192.168.7.7": true, linode.PrivateIPv4: true, "192.168.140.9": false, "192.168.200.9": false} {
		require.Equal(t, admitted, f.admits(linode, "TCP", source, 10250), source)
	}
}

func TestDistributedLinodeGetsRulesThatItsRegionTakes(t *testing.T) {
	f := newFixture(t)
	core, _ := f.join(linodetest.Linode{Label: "core"})
	f.attachAll()
	edge, _ := f.join(linodetest.Linode{Label: "edge", Region: linodetest.DistributedRegion})
	require.True(t, f.attachAll().Nodes["edge"].Attached)
	require.True(t, f.admits(edge, "UDP", core.PublicIPv4, 8472) && f.admits(edge, "IPENCAP", core.PublicIPv4, 0))
}

func TestOperatorsRuleForAnotherProtocolIsLeftOutOnlyBesideADistributedRegion(t *testing.T) {
	f := newFixture(t)
	office := f.request.ControlPlane.Sources
	f.request.Rules = append(f.request.Rules,
		cloud.FirewallRule{Name: "allow1", Protocol: "50", Sources: office},
		cloud.FirewallRule{Name: "allow2", Protocol: v1.ProtocolSCTP, Ports: []string{"9"}, Sources: office})
	require.NoError(t, f.Check(f.request))
	core, _ := f.join(linodetest.Linode{Label: "core"})
	require.Empty(t, f.attachAll().Warnings)
	require.True(t, f.admits(core, "50", inOffice, 0) && f.admits(core, "132", inOffice, 9))
	require.False(t, f.admits(core, "50", outsider, 0) || f.admits(core, "47", inOffice, 0))

	edge, _ := f.join(linodetest.Linode{Label: "edge", Region: linodetest.DistributedRegion})
	require.Contains(t, f.attachAll().Warnings[0].Cause, "protocol 50")
	require.True(t, f.admits(core, "TCP", edge.PublicIPv4, 10250), "the other rules still follow the Nodes")
}

func TestNodeBalancersReachWhatTheyServeAndCheck(t *testing.T) {
	f := newFixture(t)
	f.restart("nodebalancers:read_only")
	linode, _ := f.join(linodetest.Linode{Label: "worker"})
	overIPv6, source := f.ipv6Service(linode, 30600)
	dns := restrictedService(20080)
	dns.Spec.Ports = append(dns.Spec.Ports, v1.ServicePort{Port: 53, Protocol: v1.ProtocolUDP, NodePort: 20053})
	dns.Annotations = map[string]string{spec.Prefix + "check-type": "connection", spec.Prefix + "udp-check-port": "10256"}
	f.request.Services = []cloud.RecordedService{overIPv6, dns}
	require.Empty(t, f.attachAll().Problems)
	require.True(t, f.admits(linode, "TCP", source, 30600))
	require.False(t, f.admits(linode, "TCP", source, 22) || f.admits(linode, "TCP", outsideIPv6, 30600))
	require.True(t, f.admits(linode, "TCP", aNodeBalancer, 20080) && f.admits(linode, "UDP", aNodeBalancer, 20053) && f.admits(linode, "TCP", aNodeBalancer, 10256))

	f.sim.SetQuirks(linodetest.Quirks{NoBackendIPv6Prefix: true})
	f.restart("nodebalancers:read_only")
	require.Equal(t, "NodeFirewallWouldDropBackends", f.ensure().Problems[0].Reason)
	f.request.Rules = append(f.request.Rules, cloud.FirewallRule{Name: "allow1", Protocol: v1.ProtocolTCP, Ports: []string{"30000-32767"}, Sources: prefixes("2001:db8::/32")})
	require.Empty(t, f.ensure().Problems)
}

func TestLinodeWhoseNodeWasDeletedCanRegisterWhileItExists(t *testing.T) {
	f := newFixture(t)
	f.request.ControlPlane.Sources = nil
	controlPlane, _ := f.join(linodetest.Linode{Label: "control-plane"})
	attached, _ := f.join(linodetest.Linode{Label: "attached", PrivateIPv4: linodetest.Auto})
	apart, _ := f.join(linodetest.Linode{Label: "apart"})
	f.attachByHand(f.makeFirewall("own"), apart)
	stranger := f.sim.AddLinode(linodetest.Linode{})
	f.attachAll()

	f.request.Nodes = f.request.Nodes[:1]
	for range 2 {
		f.restart()
		f.ensure()
		for _, source := range []string{attached.PublicIPv4, attached.PrivateIPv4, apart.PublicIPv4} {
			require.True(t, f.admits(controlPlane, "TCP", source, 6443), source)
			require.False(t, f.admits(controlPlane, "TCP", source, 2379), source)
		}
		require.False(t, f.admits(controlPlane, "TCP", stranger.PublicIPv4, 6443))
	}
	f.sim.DeleteLinode(apart.ID)
	f.restart()
	f.ensure()
	require.False(t, f.admits(controlPlane, "TCP", apart.PublicIPv4, 6443))
}

func TestHealthChecksShowThatANodeIsCutOff(t *testing.T) {
	f := newFixture(t)
	f.restart("nodebalancers:read_only")
	onTrial, node := f.join(linodetest.Linode{Label: "on-trial", PrivateIPv4: linodetest.Auto})
	other, _ := f.join(linodetest.Linode{Label: "other", PrivateIPv4: linodetest.Auto})
	web := restrictedService(30080)
	web.Record = fmt.Sprintf(`{"nodebalancer": %d}`, f.sim.MustDo(http.MethodPost, "/nodebalancers", map[string]any{
		"region": linodetest.Region, "configs": []map[string]any{{"port": 80, "check": "connection", "nodes": []map[string]any{
			{"label": "on-trial", "address": onTrial.PrivateIPv4 + ":30080"}, {"label": "other", "address": other.PrivateIPv4 + ":30080"},
		}}},
	}).ID())
	cutOff := func() bool {
		cutOff, err := f.CutOff(t.Context(), node, []cloud.RecordedService{web})
		require.NoError(t, err)
		return cutOff
	}
	require.False(t, cutOff())
	f.sim.SetBackendStatus(onTrial.PrivateIPv4, linodetest.Down)
	require.True(t, cutOff())
	f.sim.SetBackendStatus(other.PrivateIPv4, linodetest.Down)
	require.False(t, cutOff(), "the Service itself is down")
}
