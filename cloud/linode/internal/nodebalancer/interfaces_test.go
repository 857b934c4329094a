package nodebalancer

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

func (w *world) addSubnet(vpc string) int {
	return w.sim.AddVPC(linodetest.VPC{Label: vpc, Subnets: []linodetest.Subnet{{IPv4: "10.0.0.0/24"}}}).Subnets[0].ID
}

// join adds a Node that reports no address.
func (w *world) join(linode linodetest.Linode) linodetest.Linode {
	linode = w.sim.AddLinode(linode)
	node := &v1.Node{Spec: v1.NodeSpec{ProviderID: fmt.Sprint("linode://", linode.ID)}}
	node.Name, node.Labels = linode.Label, map[string]string{"generation": linode.InterfaceGeneration}
	w.nodes = append(w.nodes[:len(w.nodes):len(w.nodes)], node)
	return linode
}

func modernIn(subnet int) linodetest.Linode {
	return linodetest.Linode{InterfaceGeneration: linodetest.LinodeInterfaces, VPC: &linodetest.VPCInterface{SubnetID: subnet}}
}

func TestLinodeInterfacesAreReachedInTheirSubnetWithNoFlag(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.nodes = nil
		other := w.addSubnet("other")
		linode := w.join(modernIn(w.addSubnet("prod")))
		s := w.add("preserve", "true")
		assert.Empty(t, s.sync().Warnings)
		kept := s.balancer()
		assert.Equal(t, []string{linode.VPC.IPv4 + ":30080"}, kept.Port(80).Addresses())

		// Once it has no backends, only its attachments show that it is in a VPC.
		s.remove()
		heir := w.add("nodebalancer-id", fmt.Sprint(kept.ID))
		heir.sync()
		assert.Equal(t, []string{linode.VPC.IPv4 + ":30080"}, heir.balancer().Port(80).Addresses())

		annotated := w.add("backend-subnet-id", fmt.Sprint(other))
		assert.Equal(t, []string{"AnnotationIgnored"}, reasonsOf(annotated.sync().Warnings))
		assert.Equal(t, linode.VPC.SubnetID, annotated.balancer().VPCs[0].SubnetID)
	})
}

func TestPrivateIPsAreUsedWhileASelectedNodeHasOne(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		legacy := w.nodes
		linode := w.join(modernIn(w.addSubnet("prod")))
		all := w.add()
		assert.Contains(t, all.sync().Warnings[0].Fix, "--vpc-names")
		assert.Equal(t, addressesAt(legacy, 80), all.balancer().Port(80).Addresses())
		assert.Zero(t, w.sim.Count(linodetest.Match{Operation: "GET /vpcs"}))

		pool := w.add("node-selector", "generation=linode")
		pool.sync()
		assert.Equal(t, []string{linode.VPC.IPv4 + ":30080"}, pool.balancer().Port(80).Addresses())
	})
}

func TestRefusalFitsTheInterfacesAndTheRegion(t *testing.T) {
	publicOnly := func(generation, region string) func(*world) {
		return func(w *world) {
			w.config.Region = region
			w.join(linodetest.Linode{InterfaceGeneration: generation, Region: region})
		}
	}
	const modern, legacy = linodetest.LinodeInterfaces, linodetest.LegacyConfig
	for name, c := range map[string]struct {
		arrange             func(*world)
		reason, says, never string
	}{
		"legacy":          {publicOnly(legacy, linodetest.Region), "NoUsableBackends", "ip-add.*--vpc-names", "Linode interfaces"},
		"legacy, no VPCs": {publicOnly(legacy, linodetest.RegionWithoutVPCs), "NoUsableBackends", "ip-add", "VPC"},
		"modern":          {publicOnly(modern, linodetest.Region), "NoUsableBackends", "VPC interface.*ipv6", "ip-add"},
		"modern, no VPCs": {publicOnly(modern, linodetest.RegionWithoutVPCs), "NoUsableBackends", "us-east has no VPCs.*ipv6", "ip-add|--vpc-names"},
		"distributed":     {publicOnly(legacy, linodetest.DistributedRegion), "RegionUnfit", "has no NodeBalancers", "ip-add"},
		"distributed, IPv6": {func(w *world) {
			publicOnly(legacy, linodetest.DistributedRegion)(w)
			w.config.Defaults.IPv6Backends = true
		}, "RegionUnfit", "has no NodeBalancers", "ip-add"},
		"VPC flags, no VPCs": {func(w *world) {
			publicOnly(modern, linodetest.RegionWithoutVPCs)(w)
			w.vpcs.VPCNames, w.vpcs.SubnetNames, w.config.VPC.Enabled = []string{"prod"}, []string{"default"}, true
		}, "RegionUnfit", "us-east has no VPCs", "grant"},
		"two subnets": {func(w *world) {
			w.join(modernIn(w.addSubnet("one")))
			w.join(modernIn(w.addSubnet("two")))
		}, "SubnetAmbiguous", "VPC one.*VPC two.*--subnet-names", "ip-add"},
		"VPC backends are off": {func(w *world) {
			w.join(modernIn(w.addSubnet("prod")))
			w.config.VPC.Automatic = false
		}, "NoUsableBackends", "Linode interfaces", "ip-add"},
		"no scope for addresses": {func(w *world) {
			w.join(modernIn(w.addSubnet("prod")))
			w.token = w.sim.Owner().AddToken("linodes:read_only", "nodebalancers:read_write")
		}, "NoUsableBackends", "ips:read_only", "VPC interface"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.nodes = nil
				c.arrange(w)
				w.restart()
				result, err := w.add().ensure()
				require.NoError(t, err)
				require.Equal(t, []string{c.reason}, reasonsOf(result.Problems))
				assert.Regexp(t, c.says, result.Problems[0].Error())
				assert.NotRegexp(t, c.never, result.Problems[0].Error())
				assert.Empty(t, w.writes())
			})
		})
	}
}

func TestHealthAdviceNamesTheIPv6Prefix(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.add("enable-ipv6-backends", "true")
		s.sync()
		assert.Regexp(t, `blocks 2001:db8:ba:\S+/96,`, s.plan(readIdly).Health[0].Advice)
		w.sim.SetQuirks(linodetest.Quirks{NoBackendIPv6Prefix: true})
		w.restart()
		assert.Contains(t, s.plan(readIdly).Health[0].Advice, "blocks the NodeBalancer's IPv6 addresses")
	})
}
