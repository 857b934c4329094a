package nodefirewall

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
	"github.com/mooring-ccm/mooring/internal/address"
)

// member is a Node that is a Linode.
type member struct {
	node *v1.Node
	id   int
	// linode is nil if the token does not show it. err says why it must not be changed.
	linode *instance.Linode
	err    error
}

// members fails on any error that may be temporary, since rules made without a Linode's addresses would cut it off.
func (m *Manager) members(ctx context.Context, nodes []*v1.Node) ([]member, error) {
	if _, err := m.catalog.Listing(ctx); err != nil {
		return nil, err
	}
	var members []member
	for _, node := range nodes {
		id, err := instance.IDOf(node)
		if err != nil {
			continue
		}
		of := member{node: node, id: id}
		switch of.linode, err = m.catalog.ByID(ctx, id); {
		case cloudapi.Is(err, cloudapi.NotFound, cloudapi.Forbidden):
			of.err = cloudapi.Explain(err, "Linode %d of Node %s cannot be read", id, node.Name)
		case err != nil:
			return nil, err
		case !m.catalog.InFilter(of.linode):
			of.err = m.catalog.OutsideFilter(id)
		}
		members = append(members, of)
	}
	return members, nil
}

// unboundMembers returns the Nodes that have no providerID, and that a public address proves to be a Linode.
// Where the controller serves only load balancers, that may be all of them.
func (m *Manager) unboundMembers(ctx context.Context, nodes []*v1.Node) (members []member, err error) {
	for _, node := range nodes {
		if node.Spec.ProviderID != "" || !hasPublicAddress(node) {
			continue
		}
		listing, err := m.catalog.ListingFor(ctx, node.UID)
		if err != nil {
			return nil, err
		}
		switch linode, err := m.catalog.MatchByAddress(ctx, listing, node); {
		case err != nil:
			members = append(members, member{node: node, err: err})
		case linode != nil:
			members = append(members, member{node: node, id: linode.ID, linode: linode})
		}
	}
	return members, nil
}

func hasPublicAddress(node *v1.Node) bool {
	return slices.ContainsFunc(address.OfNode(node), address.IsPublic)
}

func idsOf(members []member) []int {
	ids := make([]int, len(members))
	for i, of := range members {
		ids[i] = of.id
	}
	return ids
}

// takeAnyProtocol reports whether the members' firewall may name protocols by number, or ALL. Distributed regions do not.
func (m *Manager) takeAnyProtocol(ctx context.Context, members []member) (bool, error) {
	core, err := m.coreRegions.Get(ctx, 6*time.Hour)
	if err != nil {
		return false, cloudapi.Explain(err, "The regions cannot be read, so the Nodes' rules stay as they are")
	}
	return !slices.ContainsFunc(members, func(of member) bool {
		return of.linode != nil && !slices.Contains(core, of.linode.Region)
	}), nil
}
