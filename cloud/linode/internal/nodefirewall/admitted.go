package nodefirewall

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
	"github.com/mooring-ccm/mooring/internal/address"
)

// admitted is what the full firewall lets in besides what the flags say.
type admitted struct {
	peers
	// former holds the addresses of the Linodes whose Nodes were deleted, and whose kubelets may register again.
	former []netip.Prefix
	// backendPorts are those that the Services' NodeBalancers serve or check.
	backendPorts []cloud.NodePort
	anyProtocol  bool
}

func (m *Manager) admitted(
	ctx context.Context, request cloud.NodeFirewallRequest, members []member, firewall *linodego.Firewall,
) (admit admitted, err error) {
	if admit.peers, err = m.peers(ctx, request.Nodes, members, request.Services); err != nil {
		return admit, err
	}
	if err := m.addIPv6Balancers(ctx, &admit.peers, members, request.Services); err != nil {
		return admit, err
	}
	if admit.anyProtocol, err = m.takeAnyProtocol(ctx, members); err != nil {
		return admit, err
	}
	listing, err := m.catalog.Listing(ctx)
	if err != nil {
		return admit, cloudapi.Explain(err, "The Nodes' Linodes cannot be read")
	}
	for _, linode := range admittedLinodes(firewall, listing) {
		if linode != nil && !slices.ContainsFunc(members, func(of member) bool { return of.id == linode.ID }) {
			admit.former = append(admit.former, hosts(linode.Addresses())...)
		}
	}
	for _, service := range request.Services {
		admit.backendPorts = append(admit.backendPorts, m.backendPorts(service.Service)...)
	}
	return admit, nil
}

// admittedLinodes returns the Linodes that have the firewall, or whose public address its rules have as a Node's.
// The rules thus remember a Node that has a firewall of its own. A Linode that the list lacks is nil.
func admittedLinodes(firewall *linodego.Firewall, listing *instance.Listing) (linodes []*instance.Linode) {
	for _, id := range attachedLinodes(firewall) {
		linodes = append(linodes, listing.ByID(id))
	}
	for _, rule := range firewall.Rules.Inbound {
		if !strings.HasPrefix(rule.Label, clusterRule) && !strings.HasPrefix(rule.Label, formerRule) {
			continue
		}
		for _, source := range prefixes(rule.Addresses.IPv4...) {
			// Neighbours are merged into short ranges. A longer one is not made of Nodes.
			for addr := source.Addr(); source.Bits() >= 24 && address.IsPublic(addr) && source.Contains(addr); addr = addr.Next() {
				linodes = append(linodes, listing.Owners(addr)...)
			}
		}
	}
	return linodes
}

func (m *Manager) backendPorts(service *v1.Service) []cloud.NodePort {
	ports := cloud.NodePorts(service)
	for _, port := range spec.Read(service, m.config.Defaults, false).Ports {
		if checked := port.Settings.Effective().UDPCheckPort; checked != 0 {
			ports = append(ports, cloud.NodePort{Protocol: v1.ProtocolTCP, Number: checked})
		}
	}
	return ports
}
