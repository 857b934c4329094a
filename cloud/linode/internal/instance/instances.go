package instance

import (
	"context"
	"net/netip"
	"slices"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/vpc"
	"github.com/mooring-ccm/mooring/internal/address"
)

// Instances implements cloud.Instances.
type Instances struct {
	Catalog *Catalog
	Network *vpc.Network
	// ExternalSubnet is a private range whose addresses are reported as external.
	ExternalSubnet netip.Prefix
}

// Lookup implements cloud.Instances.
func (i Instances) Lookup(ctx context.Context, node *v1.Node) (*cloud.Instance, error) {
	id, err := IDOf(node)
	if err != nil {
		return nil, err
	}
	linode, err := i.Catalog.ByID(ctx, id)
	if err != nil {
		return nil, cloudapi.Explain(err, "Linode %d of Node %s cannot be read", id, node.Name)
	}
	if !i.Catalog.InFilter(linode) {
		return nil, i.Catalog.OutsideFilter(id)
	}
	// The controller keeps the kubelet's --node-ip in any case, so that costs no call.
	provided := address.Provided(node)
	return i.describe(ctx, node, linode, slices.DeleteFunc(address.OfNode(node), func(addr netip.Addr) bool { return slices.Contains(provided, addr) }))
}

// Expect implements cloud.Expecter.
func (i Instances) Expect(node *v1.Node) { i.Catalog.misses.First(node.UID) }

// Search implements cloud.Instances.
func (i Instances) Search(ctx context.Context, node *v1.Node) (matches cloud.Matches, err error) {
	// A providerID is permanent, so the list must be newer than the Node: labels and addresses get reused.
	listing, err := i.Catalog.ListingFor(ctx, node.UID)
	if err != nil {
		return matches, cloudapi.Explain(err, "Node %s cannot be matched to a Linode", node.Name)
	}
	named := listing.named(node)
	owner, err := i.Catalog.MatchByAddress(ctx, listing, node)
	switch {
	case err != nil:
	case owner != nil:
		matches.ByAddress, err = i.describe(ctx, node, owner, address.OfNode(node))
	case named != nil:
		matches.ByName, err = i.describeNamesake(ctx, node, named)
	}
	return matches, err
}

// Presence implements cloud.Instances.
func (i Instances) Presence(ctx context.Context, node *v1.Node, witness string) cloud.Presence {
	id, err := IDOf(node)
	if err != nil {
		return cloud.Presence{Problem: cloud.AsProblem(err, "")}
	}
	if listing, err := i.Catalog.Listing(ctx); err == nil && listing.byID[id] != nil {
		return cloud.Presence{Existence: cloud.Present, PoweredOff: listing.byID[id].PoweredOff}
	}
	client := i.Catalog.client
	ctx = client.Token.Pin(ctx)
	linode, err := i.Catalog.fetch(ctx, id)
	switch {
	case err == nil && !i.Catalog.InFilter(linode):
		return cloud.Presence{Problem: i.Catalog.OutsideFilter(id)}
	case err == nil:
		return cloud.Presence{Existence: cloud.Present, PoweredOff: linode.PoweredOff}
	case !cloudapi.Is(err, cloudapi.NotFound):
		return cloud.Presence{Problem: cloudapi.Explain(err, "Linode %d cannot be read", id)}
	}
	proof, err := client.ProveGone(ctx, api.Absent{
		Kind: "Linode", Entity: linodego.EntityLinode, ID: id, Witness: witness,
		Listed: func(ctx context.Context) (found, complete bool, err error) {
			all, err := client.Linodes(ctx, nil)
			return slices.ContainsFunc(all.Items, func(item linodego.Instance) bool { return item.ID == id }), all.Complete, err
		},
	})
	if err != nil {
		return cloud.Presence{Problem: cloud.AsProblem(err, "")}
	}
	return cloud.Presence{Existence: cloud.Gone, Proof: proof}
}

// describeNamesake includes only those of the Node's addresses that the API shows to be the Linode's,
// since they decide whether the name is enough.
func (i Instances) describeNamesake(ctx context.Context, node *v1.Node, linode *Linode) (*cloud.Instance, error) {
	instance, err := i.describe(ctx, node, linode, nil)
	if err != nil {
		return nil, err
	}
	for _, addr := range address.OfNode(node) {
		if slices.Contains(address.In(instance.Addresses), addr) {
			continue
		}
		owned, err := i.Catalog.hasUnlisted(ctx, node, linode, addr)
		if err != nil {
			return nil, err
		}
		if owned {
			instance.Addresses = append(instance.Addresses, v1.NodeAddress{Type: reportedType(node, addr), Address: addr.String()})
		}
	}
	return instance, nil
}

// describe includes those of the reported addresses that are still the Linode's.
func (i Instances) describe(ctx context.Context, node *v1.Node, linode *Linode, reported []netip.Addr) (*cloud.Instance, error) {
	addresses, err := i.addresses(ctx, node, linode, reported)
	if err != nil {
		return nil, err
	}
	instance := &cloud.Instance{
		ProviderID: ProviderID(linode.ID),
		Type:       linode.Type, Region: linode.Region, PoweredOff: linode.PoweredOff, Witness: linode.witness,
		Addresses: addresses,
		Labels:    map[string]string{}, Annotations: map[string]string{},
	}
	if linode.HostUUID != "" {
		instance.Labels[hostUUIDLabel] = linode.HostUUID
	}
	if private, found := linode.PrivateIP(append([]netip.Addr{AnnotatedIP(node)}, address.OfNode(node)...)...); found {
		instance.Annotations[PrivateIPAnnotation] = private.String()
	}
	if linode.IPv6.IsValid() {
		instance.Annotations[PublicIPv6Annotation] = linode.IPv6.String() + "/128"
	}
	return instance, nil
}
