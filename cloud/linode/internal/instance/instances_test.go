package instance

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/vpc"
	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	"github.com/mooring-ccm/mooring/internal/address"
)

const (
	routedIP, sharedIP, inVPCRange = "2600:3c06:e001:5::1", "198.18.9.9", "44.0.1.7"
	privateIP, standbyIP           = "192.168.128.5", "192.168.128.6"
)

var readAddresses = linodetest.Match{Operation: "GET /linode/instances/{id}/ips"}

// newInstances has a Linode with unlisted addresses, and a standby that shares its public IP.
func newInstances(t *testing.T) (instances Instances, sim *linodetest.Server, primary, standby linodetest.Linode) {
	t.Parallel()
	sim = linodetest.New()
	t.Cleanup(sim.Close)
	subnet := sim.AddVPC(linodetest.VPC{Label: "prod", Subnets: []linodetest.Subnet{{Label: "default", IPv4: "44.0.0.0/16"}}}).Subnets[0]
	primary = sim.AddLinode(linodetest.Linode{
		Label: "primary", PublicIPv4: sharedIP, PrivateIPv4: privateIP, IPv6Ranges: []string{"2600:3c06:e001:5::/64"},
		VPC: &linodetest.VPCInterface{SubnetID: subnet.ID, Ranges: []string{"44.0.1.0/24"}},
	})
	standby = sim.AddLinode(linodetest.Linode{Label: "standby", PrivateIPv4: standbyIP, SharedIPv4: []string{sharedIP}})
	base, err := url.Parse(sim.Start())
	require.NoError(t, err)
	token, err := cloudapi.FixedToken(sim.Owner().AddToken("linodes:read_only"))
	require.NoError(t, err)
	client, err := api.New(api.Config{URL: base, Version: "v4", Timeout: time.Minute, Token: token, Metrics: prometheus.NewRegistry()})
	require.NoError(t, err)
	return Instances{Catalog: NewCatalog(client, time.Hour, ""), Network: vpc.NewNetwork(client, vpc.Selection{}, time.Hour)}, sim, primary, standby
}

func reporting(name string, ips ...string) *v1.Node {
	node := &v1.Node{}
	node.Name, node.UID = name, types.UID(name)
	for _, ip := range ips {
		node.Status.Addresses = append(node.Status.Addresses, v1.NodeAddress{Type: v1.NodeInternalIP, Address: ip})
	}
	return node
}

func TestSearchKnowsAddressesThatAreNotListed(t *testing.T) {
	for name, tc := range map[string]struct {
		node *v1.Node
		want string
	}{
		"a routed range and the private IP":       {reporting("any", privateIP, routedIP), "address primary"},
		"a routed range and the name":             {reporting("primary", routedIP), "address primary"},
		"a VPC range that is not RFC 1918":        {reporting("primary", inVPCRange), "name primary"},
		"a shared IP and the sharer's name":       {reporting("standby", sharedIP), "name standby"},
		"a shared IP and the sharer's private IP": {reporting("any", sharedIP, standbyIP), "address standby"},
		"a shared IP and the owner's name":        {reporting("primary", sharedIP), "address primary"},
		"a private IP alone":                      {reporting("any", privateIP), ""},
		"outside the range":                       {reporting("any", privateIP, "2600:3c06:e001:6::1"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			instances, _, _, _ := newInstances(t)
			matches, err := instances.Search(t.Context(), tc.node)
			require.NoError(t, err)
			got := ""
			for by, match := range map[string]*cloud.Instance{"address ": matches.ByAddress, "name ": matches.ByName} {
				if match != nil {
					got += by + match.Addresses[0].Address
					assert.Subset(t, address.In(match.Addresses), address.OfNode(tc.node))
				}
			}
			assert.Equal(t, tc.want, got)
		})
	}
}

func TestANamesakeHasOnlyTheAddressesThatTheAPIShows(t *testing.T) {
	for generation, readVLANs := range map[string]linodetest.Match{
		linodetest.LegacyConfig:     {Operation: "GET /linode/instances/{id}/configs"},
		linodetest.LinodeInterfaces: {Operation: "GET /linode/instances/{id}/interfaces"},
	} {
		t.Run(generation, func(t *testing.T) {
			instances, sim, _, _ := newInstances(t)
			subnet := sim.AddVPC(linodetest.VPC{Label: "other", Subnets: []linodetest.Subnet{{Label: "a", IPv4: "10.8.0.0/24"}}}).Subnets[0]
			linode := sim.AddLinode(linodetest.Linode{
				Label: "worker", PrivateIPv4: linodetest.Auto, InterfaceGeneration: generation,
				VLAN: "10.9.0.1/24", VPC: &linodetest.VPCInterface{SubnetID: subnet.ID},
			})
			has := func(ip string) bool {
				matches, err := instances.Search(t.Context(), reporting("worker", ip))
				require.NoError(t, err)
				return slices.Contains(address.In(matches.ByName.Addresses), netip.MustParseAddr(ip))
			}
			require.True(t, has(linode.PrivateIPv4))
			require.Zero(t, sim.Count(readAddresses), "the list is enough for an ordinary Node")
			require.True(t, has(linode.VPC.IPv4), "an address in a VPC that no flag names")
			require.Zero(t, sim.Count(readVLANs))
			require.True(t, has("10.9.0.1"), "its VLAN address")
			for _, ip := range []string{"10.9.0.2", "10.1.0.1", "100.64.0.1", privateIP, "fd00::1"} {
				require.False(t, has(ip), ip)
			}

			sim.ResetLog()
			require.False(t, has("10.9.0.2"))
			require.Empty(t, sim.Requests(linodetest.Match{}), "a Node that goes on waiting costs no more calls")

			sim.Inject(readVLANs, linodetest.HTML(http.StatusNotFound))
			_, err := instances.Search(t.Context(), reporting("worker", "10.9.0.3"))
			require.ErrorContains(t, err, "VLAN addresses")
		})
	}
}

func TestLookupKeepsAnUnlistedAddressWhileItIsTrue(t *testing.T) {
	instances, sim, primary, standby := newInstances(t)
	lookup := func(node *v1.Node, id int) ([]v1.NodeAddress, error) {
		node.Spec.ProviderID = ProviderID(id)
		instance, err := instances.Lookup(t.Context(), node)
		if err != nil {
			return nil, err
		}
		return instance.Addresses[4:], nil
	}
	ordinary := reporting("ordinary", privateIP, sharedIP, "10.9.0.1", routedIP)
	ordinary.Annotations = map[string]string{"alpha.kubernetes.io/provided-node-ip": routedIP}
	_, err := lookup(ordinary, primary.ID)
	require.NoError(t, err)
	require.Zero(t, sim.Count(readAddresses))

	node := reporting("primary", routedIP, "203.0.113.9", "192.168.128.77")
	for range 2 {
		extra, err := lookup(node, primary.ID)
		require.NoError(t, err)
		require.Equal(t, node.Status.Addresses[:1], extra)
	}
	require.Equal(t, 1, sim.Count(readAddresses))
	listing, err := instances.Catalog.Listing(t.Context())
	require.NoError(t, err)
	require.False(t, instances.Catalog.HasPublicAddresses(t.Context(), node, listing.ByID(primary.ID)))
	require.True(t, instances.Catalog.HasPublicAddresses(t.Context(), reporting("primary", routedIP, privateIP), listing.ByID(primary.ID)))

	sim.Inject(readAddresses, linodetest.HTML(http.StatusNotFound))
	_, err = lookup(reporting("standby", sharedIP), standby.ID)
	require.ErrorContains(t, err, "cannot be read")
}
