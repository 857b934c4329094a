package server

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/internal/address"
)

// Expect implements cloud.Expecter.
func (i Instances) Expect(node *v1.Node) { i.arrival(node) }

// arrival returns a moment at which the Node existed, by our own clock.
func (i Instances) arrival(node *v1.Node) time.Time {
	return i.Catalog.FirstAsked(fmt.Sprint("new ", node.Name, node.UID))
}

// Search implements cloud.Instances.
func (i Instances) Search(ctx context.Context, node *v1.Node) (cloud.Matches, error) {
	inCloud, err := i.searchCloud(ctx, node)
	if err != nil || inCloud.ByAddress != nil || i.Robot == nil {
		return inCloud, err
	}
	inRobot, err := i.searchRobot(ctx, node, inCloud.ByName == nil)
	switch {
	case err != nil:
		return cloud.Matches{}, err
	case inRobot.ByAddress != nil, inCloud.ByName == nil:
		return inRobot, nil
	case inRobot.ByName != nil:
		return cloud.Matches{}, cloud.Problem{
			Reason: "InstanceNotMatched",
			Cause: fmt.Sprintf("Node %s is not initialised: both %s and %s have its name",
				node.Name, inCloud.ByName.ProviderID, inRobot.ByName.ProviderID),
			Fix: "rename one of them, or give the kubelet --provider-id",
		}
	}
	return inCloud, nil
}

func (i Instances) searchCloud(ctx context.Context, node *v1.Node) (matches cloud.Matches, _ error) {
	network, err := i.Network.ID(ctx)
	if err != nil {
		return matches, err
	}
	list, err := i.Catalog.Awaiting(ctx, i.arrival(node))
	if err != nil {
		return matches, err
	}
	reported := address.OfNode(node)
	for _, server := range list.ByID {
		hasPublic := func(addr netip.Addr) bool { return owns(server.PublicIPv4, server.PublicIPv6Range, addr) }
		if slices.ContainsFunc(reported, hasPublic) {
			matches.ByAddress = i.describeCloud(server, network, list.Witness)
		}
		if server.Name == node.Name {
			matches.ByName = i.describeCloud(server, network, list.Witness)
			vouchFor(matches.ByName, server, reported)
		}
	}
	return matches, nil
}

// vouchFor adds each reported address that the server has in any network. Many clusters
// give the kubelet a private --node-ip, and leave HCLOUD_NETWORK unset because they need no routes.
func vouchFor(instance *cloud.Instance, server *Server, reported []netip.Addr) {
	for _, addr := range reported {
		for _, private := range server.Private {
			if slices.Contains(private, addr) {
				Options{IPv4: true}.addAddress(instance, v1.NodeInternalIP, addr)
			}
		}
	}
}

// searchRobot asks for a list that is newer than the Node only if it is likely to be a Robot server.
func (i Instances) searchRobot(ctx context.Context, node *v1.Node, likely bool) (matches cloud.Matches, _ error) {
	var moment time.Time
	if likely {
		moment = i.arrival(node)
	}
	list, err := i.Robot.ServersSince(ctx, moment)
	if err != nil {
		return matches, err
	}
	reported, namesakes := address.OfNode(node), 0
	for _, server := range list.Servers {
		ipv4, ipv6Range := robotAddresses(server)
		if server.Name != node.Name {
			// Under another name it may be on its way to or from another cluster.
			continue
		}
		matches.ByName, namesakes = i.describeRobot(server), namesakes+1
		if slices.ContainsFunc(reported, func(addr netip.Addr) bool { return owns(ipv4, ipv6Range, addr) }) {
			matches.ByAddress = i.describeRobot(server)
		}
	}
	if namesakes > 1 {
		// Robot's names are not unique.
		matches.ByName = nil
	}
	if matches.ByAddress != nil && i.ForwardInternalIPs {
		i.forwardInternalIPs(matches.ByAddress, node)
	}
	return matches, nil
}
