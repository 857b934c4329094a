package nodefirewall

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/notes"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
	"github.com/mooring-ccm/mooring/internal/address"
	"github.com/mooring-ccm/mooring/internal/times"
)

const (
	// peersMaxAge is how long addresses are trusted while no Node or NodeBalancer is new.
	peersMaxAge = 5 * time.Minute
	// prefixMaxAge replaces it while an IPv6 prefix is missing, which may come with a NodeBalancer's first backend.
	prefixMaxAge = 20 * time.Second
)

// peers are the sources that no firewall of the Nodes may cut off.
type peers struct {
	// cluster holds the Nodes, their pods and their VPC subnets, with the NodeBalancers in those VPCs.
	cluster []netip.Prefix
	// balancers holds where NodeBalancers connect from outside a VPC.
	balancers []netip.Prefix
	inVPC     bool
	// ipv6Unknown marks the Services whose NodeBalancers reach IPv6 backends from addresses that the API does not show.
	ipv6Unknown map[types.UID]bool
}

func (p peers) all() []netip.Prefix { return address.Merge(slices.Concat(p.cluster, p.balancers)) }

// peers leaves IPv6 backends to addIPv6Balancers. Both fail on any error that may be temporary,
// since rules that lack a source would drop its traffic.
func (m *Manager) peers(ctx context.Context, nodes []*v1.Node, members []member, services []cloud.RecordedService) (peers, error) {
	subnets, err := m.network.PeerRanges(ctx, m.lastArrival(members, services), idsOf(members))
	if err != nil {
		return peers{}, cloudapi.Explain(err, "The VPC's subnets cannot be read, so the Nodes' rules stay as they are")
	}
	found := peers{
		cluster:   slices.Concat(subnets, m.podRanges(nodes), nodeAddresses(nodes, members)),
		balancers: []netip.Prefix{nodeBalancerRange()},
		inVPC:     len(subnets) > 0,
	}
	if backends := m.config.Defaults.BackendRanges; backends.IsValid() && found.inVPC {
		found.cluster = append(found.cluster, backends)
	}
	found.cluster = address.Merge(found.cluster)
	return found, nil
}

// lastArrival returns since when the VPC's subnets must have been read to show every Node and NodeBalancer.
func (m *Manager) lastArrival(members []member, services []cloud.RecordedService) time.Time {
	moments := []time.Time{time.Now().Add(-peersMaxAge)}
	for _, of := range members {
		moments = append(moments, m.firstSeen.First(bootOf(of.node)))
	}
	for _, service := range services {
		if id := balancerOf(service); id != 0 && m.network.Configured() {
			moments = append(moments, m.firstSeen.First(id))
		}
	}
	return times.Latest(moments...)
}

// podRanges leaves out the block of private addresses, which every customer in a region shares.
// Calico's usual range, 192.168.0.0/16, contains it. Its pods' packets arrive in tunnels, from their Nodes' addresses.
func (m *Manager) podRanges(nodes []*v1.Node) []netip.Prefix {
	ranges := slices.Clone(m.config.PodRanges)
	for _, node := range nodes {
		ranges = append(ranges, address.PodRanges(node)...)
	}
	return access.Only(ranges...).Without(access.Only(instance.PrivateRange())).Ranges()
}

// nodeAddresses takes those of the Linodes too, since a Node may report only some.
func nodeAddresses(nodes []*v1.Node, members []member) []netip.Prefix {
	var addresses []netip.Addr
	for _, node := range nodes {
		addresses = append(addresses, address.OfNode(node)...)
	}
	for _, of := range members {
		if of.linode != nil {
			addresses = append(addresses, of.linode.Addresses()...)
		}
	}
	return hosts(addresses)
}

// balancerOf returns the ID of the Service's NodeBalancer, or 0.
func balancerOf(service cloud.RecordedService) int {
	record, _, err := notes.Read(service.Record)
	if err != nil {
		return 0
	}
	return int(record.ID)
}

// addIPv6Balancers adds the IPv6 prefix of each of the account's NodeBalancers in the Nodes' regions, as one may
// serve the Nodes before a Service records it.
func (m *Manager) addIPv6Balancers(ctx context.Context, to *peers, members []member, services []cloud.RecordedService) error {
	balancers, unknown, err := m.readBalancers(ctx, services, peersMaxAge)
	if err == nil && len(unknown) > 0 {
		balancers, unknown, err = m.readBalancers(ctx, services, prefixMaxAge)
	}
	if err != nil {
		return cloudapi.Explain(err, "The NodeBalancers' addresses cannot be read, so the Nodes' rules stay as they are")
	}
	for _, balancer := range balancers {
		inRegion := func(of member) bool { return of.linode != nil && of.linode.Region == balancer.Region }
		if slices.ContainsFunc(members, inRegion) {
			to.balancers = append(to.balancers, prefixes(balancer.BackendIPv6Prefix)...)
		}
	}
	to.ipv6Unknown = unknown
	return nil
}

// readBalancers returns the NodeBalancers that the token sees, and the Services whose IPv6 prefix is not among them.
func (m *Manager) readBalancers(
	ctx context.Context, services []cloud.RecordedService, maxAge time.Duration,
) ([]api.Summary, map[types.UID]bool, error) {
	listed, err := m.balancers.Get(ctx, maxAge)
	if err != nil && !cloudapi.Is(err, cloudapi.ScopeMissing, cloudapi.Forbidden) {
		return nil, nil, err
	}
	balancers, unknown := slices.Clone(listed), map[types.UID]bool{}
	for _, service := range services {
		id, wanted := balancerOf(service), spec.Read(service.Service, m.config.Defaults, false)
		var balancer api.Summary
		if i := slices.IndexFunc(listed, func(other api.Summary) bool { return other.ID == id }); i >= 0 {
			balancer = listed[i]
		} else if id != 0 && (wanted.IPv6Backends || wanted.NodeBalancerID != 0) {
			balancer, err = m.readUnlisted(ctx, id, maxAge)
			if err != nil && !cloudapi.Is(err, cloudapi.ScopeMissing, cloudapi.Forbidden, cloudapi.NotFound) {
				return nil, nil, err
			}
			balancers = append(balancers, balancer)
		}
		overIPv6 := balancer.Connectivity == linodego.NBBackendConnectivityIPv6 || wanted.IPv6Backends && id != 0
		if overIPv6 && balancer.BackendIPv6Prefix == "" {
			unknown[service.UID] = true
		}
	}
	return balancers, unknown, nil
}

func (m *Manager) readUnlisted(ctx context.Context, id int, maxAge time.Duration) (api.Summary, error) {
	return m.unlisted.Use(id, func() *cloudapi.Shared[api.Summary] {
		return cloudapi.NewShared(m.client.Token, func(ctx context.Context) (api.Summary, error) {
			return m.client.NodeBalancer(ctx, id)
		})
	}).Get(ctx, maxAge)
}
