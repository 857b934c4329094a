package e2e

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

var listBalancerVPCs = linodetest.Match{Operation: "GET /nodebalancers/{id}/vpcs"}

// annotatedWith reads annotations written as key=value, separated by spaces.
func annotatedWith(pairs string) h.ServiceOption {
	return func(service *corev1.Service) {
		for pair := range strings.FieldsSeq(pairs) {
			key, value, _ := strings.Cut(pair, "=")
			h.Annotated(key, value)(service)
		}
	}
}

func assertPlaced(t *testing.T, balancer linodetest.NodeBalancer, purpose string, subnet linodetest.Subnet, within string) {
	t.Helper()
	for _, place := range balancer.VPCs {
		if place.Purpose == purpose {
			assert.Equal(t, subnet.ID, place.SubnetID)
			assert.True(t, netip.MustParsePrefix(within).Overlaps(netip.MustParsePrefix(place.IPv4Range)), "%s is not in %s", place.IPv4Range, within)
			return
		}
	}
	t.Errorf("NodeBalancer %d has no %s in a VPC", balancer.ID, purpose)
}

func TestVPCBackends(t *testing.T) {
	e := newEnv(t)
	subnets := addClusterVPC(e, "10.0.0.0/16", "", linodetest.Subnet{Label: "edge", IPv4: "10.1.0.0/16"})
	home, edge := subnets[0], subnets[1]
	staging := e.Sim.AddVPC(linodetest.VPC{Label: "staging", Subnets: []linodetest.Subnet{{IPv4: "10.2.0.0/16"}}}).Subnets[0]
	one := e.Join(e.AddVPCLinode("one", legacyConfig, linodetest.VPCInterface{SubnetID: home.ID, IPv4: "10.0.100.200"}), h.PodRanges("10.0.100.64/26"))
	two := e.Join(e.AddVPCLinode("two", linodeInterfaces, linodetest.VPCInterface{SubnetID: home.ID}))
	onEdge := e.Join(e.AddVPCLinode("on-edge", legacyConfig, linodetest.VPCInterface{SubnetID: edge.ID}))
	staged := e.Join(e.AddVPCLinode("staged", legacyConfig, linodetest.VPCInterface{SubnetID: staging.ID}))
	outside := e.AddWorker("outside")
	backends := map[int][]string{home.ID: {one.VPC.IPv4, two.VPC.IPv4}, edge.ID: {onEdge.VPC.IPv4}, staging.ID: {staged.VPC.IPv4}}
	placed := func(service *corev1.Service, subnet linodetest.Subnet, within string) linodetest.NodeBalancer {
		t.Helper()
		balancer := e.WaitBackends(service, backends[subnet.ID]...)
		assertPlaced(t, balancer, "backend", subnet, within)
		return balancer
	}
	const pool = "10.0.100.0/24"
	ccm := e.Install("vpcNames=prod", "nodeBalancerBackendIPv4Subnet="+pool).Start("--controllers=service")

	pooled, ranged := e.AddService("pooled"), e.AddService("ranged", annotatedWith("backend-ipv4-range=10.0.100.40/30"))
	named, inStaging := e.AddService("named", annotatedWith("backend-subnet-name=edge")), e.AddService("in-staging", annotatedWith("backend-vpc-name=staging"))
	byID := e.AddService("by-id", annotatedWith(fmt.Sprint("backend-subnet-name=default backend-subnet-id=", edge.ID)))
	placed(pooled, home, pool)
	fixed := placed(ranged, home, "10.0.100.40/30")
	placed(named, edge, edge.IPv4)
	placed(inStaging, staging, staging.IPv4)
	placed(byID, edge, edge.IPv4)
	e.WaitWarning(pooled, "", outside.Label, onEdge.Label, "no address in subnet default of VPC prod")

	e.WaitCalls(listVPCs, 2)
	created := e.Sim.Count(createCall)
	refused := map[*corev1.Service]string{}
	for annotations, says := range map[string]string{
		"backend-ipv4-range=10.0.100.300/30":                         "10.0.100.300/30",
		"backend-ipv4-range=10.0.99.0/30":                            "inside " + pool,
		"backend-ipv4-range=10.0.100.40/30":                          fmt.Sprint("the range of NodeBalancer ", fixed.ID),
		"backend-ipv4-range=10.0.100.200/30":                         fmt.Sprint("in use by Linode ", one.ID),
		"backend-ipv4-range=10.0.100.64/30":                          "the pod range of Node one",
		"backend-ipv4-range=10.0.100.44/30 backend-subnet-name=edge": "lies outside",
		"backend-subnet-name=nowhere":                                "no subnet nowhere",
	} {
		refused[e.AddService(fmt.Sprint("refused-", len(refused)), annotatedWith(annotations))] = says
	}
	for service, says := range refused {
		e.WaitCondition(service, h.InSync, false, says)
		e.DeleteService(service)
	}
	e.UpdateService(ranged, annotatedWith("backend-ipv4-range=10.0.100.48/30 nodebalancer-type=premium"))
	e.WaitWarning(ranged, "FixedSettingChanged", "backend network", "10.0.100.40/30")
	e.WaitWarning(ranged, "FixedSettingChanged", "type", "premium")
	e.UpdateService(named, annotatedWith("backend-subnet-name=default"))
	e.WaitWarning(named, "FixedSettingChanged", fmt.Sprint("stays in subnet ", edge.ID))
	assert.Equal(t, fixed.ID, placed(ranged, home, "10.0.100.40/30").ID)
	placed(named, edge, edge.IPv4)
	assert.Equal(t, created, e.Sim.Count(createCall))
	for _, service := range []*corev1.Service{ranged, named, inStaging, byID} {
		e.DeleteService(service)
		e.WaitServiceGone(service)
	}

	writes := e.Sim.Count(anyWrite)
	whileRefused(e, listVPCs, func(says ...string) { e.WaitWarning(pooled, "", says...) })
	// Without the list of addresses the Nodes' own are used, and these report none in the VPC.
	for _, refusal := range []linodetest.Effect{linodetest.APIError(401, "Invalid Token"), linodetest.APIError(403, "Unauthorized")} {
		fault := e.Sim.Inject(listVPCIPs, refusal)
		e.WaitCalls(listVPCIPs, 2)
		fault.Remove()
	}
	assert.Equal(t, writes, e.Sim.Count(anyWrite), "a failed lookup removes no backend")

	for _, tc := range []struct {
		args   []string
		subnet linodetest.Subnet
	}{
		{[]string{"--nodebalancer-backend-ipv4-subnet-name=edge"}, edge},
		{[]string{"--nodebalancer-backend-ipv4-subnet-name=", "--nodebalancer-backend-ipv4-subnet-id=" + strconv.Itoa(staging.ID)}, staging},
	} {
		ccm = ccm.Restart(tc.args...)
		placed(e.AddService(fmt.Sprint("flagged-", tc.subnet.ID)), tc.subnet, tc.subnet.IPv4)
		placed(e.AddService(fmt.Sprint("annotated-", tc.subnet.ID), annotatedWith("backend-subnet-name=default")), home, home.IPv4)
	}
	ccm.Restart("--disable-nodebalancer-vpc-backends")
	assert.Empty(t, e.WaitBackends(e.AddService("private"), outside.PrivateIPv4).VPCs)
	e.WaitWarning(pooled, "FixedSettingChanged", "not outside any VPC")
	placed(pooled, home, pool)
}

func TestPrivateFrontends(t *testing.T) {
	e := newEnv(t)
	subnets := addClusterVPC(e, "10.0.0.0/16", "", linodetest.Subnet{Label: "front", IPv4: "10.1.0.0/24", IPv6: "2001:db8:f::/52"})
	home, front := subnets[0], subnets[1]
	worker := e.Join(e.AddVPCLinode("worker", linodeInterfaces, linodetest.VPCInterface{SubnetID: home.ID}))
	e.Install(fmt.Sprint("vpcIDs=", home.VPCID), fmt.Sprint("subnetIDs=", home.ID)).Start("--controllers=service")
	private := fmt.Sprint("nodebalancer-type=premium frontend-subnet-id=", front.ID, " ")

	byID := e.AddService("by-id", annotatedWith(private+"hostname-only-ingress=true"))
	balancer := e.WaitBackends(byID, worker.VPC.IPv4)
	assertPlaced(t, balancer, "frontend", front, front.IPv4)
	assertPlaced(t, balancer, "backend", home, home.IPv4)
	assert.True(t, netip.MustParsePrefix(front.IPv4).Contains(netip.MustParseAddr(e.WaitIngress(byID).IP)))
	byName := e.WaitBackends(e.AddService("by-name", annotatedWith("nodebalancer-type=premium frontend-vpc-name=prod frontend-subnet-name=front "+
		"frontend-ipv4-range=10.1.0.40/30 frontend-ipv6-range=2001:db8:f:1::/64")), worker.VPC.IPv4)
	assertPlaced(t, byName, "frontend", front, "10.1.0.40/30")
	assert.Contains(t, fmt.Sprint(byName.VPCs), "2001:db8:f:1::/64")
	public := e.AddService("public")
	e.WaitBackends(public, worker.VPC.IPv4)

	refused := map[*corev1.Service]string{}
	for annotations, says := range map[string]string{
		private + "nodebalancer-type=common":                                  "needs a premium",
		private + "frontend-ipv4-range=10.2.0.0/30":                           "lies outside",
		private + "frontend-ipv4-range=10.1.0.254/31":                         "reserved addresses",
		private + "frontend-ipv6-range=2001:db8:e::/64":                       "outside its IPv6 ranges",
		private + "frontend-subnet-id=front":                                  "frontend-subnet-id",
		private + "frontend-subnet-id=1":                                      "no subnet with the ID 1",
		"nodebalancer-type=premium frontend-vpc-name=prod":                    "frontend-subnet-name",
		"nodebalancer-type=premium frontend-subnetid=" + fmt.Sprint(front.ID): "frontend-subnet-id",
		fmt.Sprint(private, "frontend-ipv4-range=10.0.9.0/30 backend-ipv4-range=10.0.9.0/30 frontend-subnet-id=", home.ID): "own backend range",
	} {
		refused[e.AddService(fmt.Sprint("refused-", len(refused)), annotatedWith(annotations))] = says
	}
	for service, says := range refused {
		e.WaitCondition(service, h.InSync, false, says)
		e.DeleteService(service)
	}
	e.UpdateService(public, annotatedWith(fmt.Sprint("frontend-subnet-id=", front.ID)))
	e.WaitWarning(public, "FixedSettingChanged", "frontend", "stays public")
	e.UpdateService(byID, annotatedWith("frontend-subnet-id="))
	e.WaitWarning(byID, "FixedSettingChanged", "frontend", "not public")
	assert.Equal(t, 3, e.Sim.Count(createCall))
	require.Len(t, e.Sim.NodeBalancers(), 3)

	e.Sim.SetQuirks(linodetest.Quirks{IgnoreFrontendVPCs: true})
	e.Sim.ResetLog()
	var ignored *corev1.Service
	whileRefused(e, listBalancerVPCs, func(says ...string) {
		if ignored == nil {
			ignored = e.AddService("ignored", annotatedWith(private))
		}
		e.WaitWarning(ignored, "", says...)
		assert.Empty(t, e.Sim.NodeBalancers()[3].Configs, "no port opens before the frontend is known to be private")
	})
	e.WaitWarning(ignored, "PrivateFrontendUnavailable", "ignored", "Fix:")
	e.UpdateService(ignored, annotatedWith("throttle=5"))
	e.WaitCalls(listVPCs, 2)
	// A private Service is restricted, so the Nodes' guard is written too.
	balancerWrites := e.Sim.CountByOperation(linodetest.Match{Writes: true, Path: "/nodebalancers"})
	assert.Equal(t, map[string]int{"POST /nodebalancers": 1, "DELETE /nodebalancers/{id}": 1}, balancerWrites)
	assert.Len(t, e.Sim.NodeBalancers(), 3)
	assert.Empty(t, e.Service(ignored).Status.LoadBalancer.Ingress)
	e.DeleteService(ignored)
	e.WaitServiceGone(ignored)
}

func TestIPv6Backends(t *testing.T) {
	e := newEnv(t)
	one := e.AddWorker("one")
	two := e.Join(e.Sim.AddLinode(linodetest.Linode{InterfaceGeneration: linodeInterfaces, PrivateIPv4: linodetest.Auto}))
	e.Install("enableIPv6ForNodeBalancerBackends=true").Start("--controllers=service")

	byFlag, optedOut := e.AddService("by-flag"), e.AddService("opted-out", annotatedWith("enable-ipv6-backends=false"))
	premium := e.AddService("premium", annotatedWith("nodebalancer-type=premium"))
	e.WaitBackends(byFlag, one.IPv6, two.IPv6)
	e.WaitWarning(byFlag, "ServiceNotDualStack", "ipFamilyPolicy")
	before := e.WaitBackends(optedOut, one.PrivateIPv4, two.PrivateIPv4)
	assert.Empty(t, e.Events(optedOut, "ServiceNotDualStack"))

	e.UpdateService(optedOut, annotatedWith("enable-ipv6-backends=true"))
	e.WaitWarning(optedOut, "FixedSettingChanged", "stays IPv4", "new NodeBalancer")

	e.WaitBackends(premium, one.IPv6, two.IPv6)
	e.UpdateService(premium, annotatedWith("enable-ipv6-backends=false"))
	e.WaitWarning(premium, "FixedSettingChanged", "stays IPv6")
	three := e.AddWorker("three")
	e.WaitBackends(premium, one.IPv6, two.IPv6, three.IPv6)
	assert.Equal(t, before.ID, e.WaitBackends(optedOut, one.PrivateIPv4, two.PrivateIPv4, three.PrivateIPv4).ID)
}
