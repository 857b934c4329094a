package backend

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/vpc"
	"github.com/mooring-ccm/mooring/internal/address"
)

// Validator checks Nodes against their Linodes.
type Validator struct {
	Catalog *instance.Catalog
	Network *vpc.Network
	proofs  *proofs
	regions *cloudapi.Shared[[]api.Region]
}

// Candidates checks each Node. It reads shared lists, so its cost does not grow with the number of Services.
func (v Validator) Candidates(ctx context.Context, nodes []*v1.Node, path Path) []balancer.Candidate {
	listing, err := v.Catalog.Listing(ctx)
	candidates := make([]balancer.Candidate, len(nodes))
	for i, node := range nodes {
		var linode *instance.Linode
		lookupErr := err
		if err == nil && path.Err == nil {
			linode, lookupErr = v.linodeOf(ctx, listing, node, path)
		}
		switch {
		case path.Err != nil:
			candidates[i] = failed(path.Err, "its subnet cannot be read")
		case linode != nil:
			candidates[i] = v.byLinode(ctx, node, linode, path)
			candidates[i].Confirmed, candidates[i].PoweredOff = v.proofs.note(node) && candidates[i].Confirmed, linode.PoweredOff
		case err == nil && v.proofs.gone(ctx, node, cloudapi.Is(lookupErr, cloudapi.NotFound)):
			candidates[i] = balancer.Candidate{Gone: true, Fault: balancer.Fault{Cause: "its Linode has been deleted", Fix: "delete the Node, so that any new machine registers afresh"}}
		case lookupErr == nil && !listing.Restricted && !listing.Filtered:
			candidates[i] = doubt(balancer.Fault{Cause: "no Linode that the token sees has its addresses", Fix: "if it is not a Linode, " + excludeFix})
		case lookupErr == nil || cloudapi.Is(lookupErr, cloudapi.ScopeMissing, cloudapi.Forbidden):
			candidates[i] = byNode(node, path)
		default:
			candidates[i] = failed(lookupErr, "its Linode cannot be read")
		}
		if !candidates[i].Addr.IsValid() {
			candidates[i].Reported = append(address.OfNode(node), instance.AnnotatedIP(node))
		}
	}
	return candidates
}

// linodeOf returns nil and no error where the token does not show the Node's Linode.
func (v Validator) linodeOf(ctx context.Context, listing *instance.Listing, node *v1.Node, path Path) (*instance.Linode, error) {
	find := func(listing *instance.Listing) *instance.Linode { return v.ownerOf(ctx, listing, node, path) }
	id, err := instance.IDOf(node)
	if err == nil {
		find = func(listing *instance.Listing) *instance.Linode { return listing.ByID(id) }
	}
	if linode := find(listing); linode != nil {
		return linode, nil
	}
	if err == nil && !listing.Restricted {
		return v.Catalog.ByID(ctx, id)
	}
	if listing, err = v.Catalog.ListingFor(ctx, node.UID); err != nil {
		return nil, err
	}
	return find(listing), nil
}

// ownerOf finds the Linode behind a Node that has no Linode providerID. Other networks
// reuse private addresses, so one counts only if no public address says otherwise.
func (v Validator) ownerOf(ctx context.Context, listing *instance.Listing, node *v1.Node, path Path) *instance.Linode {
	if owner, err := v.Catalog.MatchByAddress(ctx, listing, node); owner != nil || err != nil {
		return owner
	}
	for _, addr := range append(address.OfNode(node), instance.AnnotatedIP(node)) {
		owners := listing.Owners(addr)
		if path.Subnet != nil && path.Subnet.Range.Contains(addr) {
			owners = []*instance.Linode{listing.ByID(v.Network.OwnerOf(ctx, addr, *path.Subnet))}
		}
		for _, owner := range owners {
			if owner != nil && owner.Region == path.Region && v.Catalog.HasPublicAddresses(ctx, node, owner) {
				return owner
			}
		}
	}
	return nil
}

func (v Validator) byLinode(ctx context.Context, node *v1.Node, linode *instance.Linode, path Path) balancer.Candidate {
	switch {
	case linode.Region != path.Region:
		return wrongRegion(linode.Region, path)
	case path.IPv6 && linode.IPv6.IsValid():
		return balancer.Candidate{Addr: linode.IPv6, Confirmed: true}
	case path.IPv6:
		return balancer.Candidate{Fault: balancer.Fault{Cause: "its Linode has no public IPv6 address", Fix: "give the Linode a public interface, or turn IPv6 backends off"}}
	case path.Subnet != nil:
		return v.inSubnet(ctx, node, linode, path)
	}
	if addr, found := linode.PrivateIP(append([]netip.Addr{instance.AnnotatedIP(node)}, address.OfNode(node)...)...); found {
		return balancer.Candidate{Addr: addr, Confirmed: true}
	}
	return balancer.Candidate{Fault: v.noPrivateIP(ctx, linode)}
}

func (v Validator) inSubnet(ctx context.Context, node *v1.Node, linode *instance.Linode, path Path) balancer.Candidate {
	rows, err := v.Network.IPv4Of(ctx, linode.ID, *path.Subnet)
	switch {
	case cloudapi.Is(err, cloudapi.ScopeMissing, cloudapi.Forbidden):
		if reported := byNode(node, path); reported.Addr.IsValid() {
			return reported
		}
		refusal := cloudapi.Explain(err, "it reports no address in %s, and the VPC's addresses cannot be read", path.Subnet)
		return doubt(balancer.Fault{Cause: refusal.Cause, Fix: refusal.Fix})
	case err != nil:
		return failed(err, "its VPC address cannot be read")
	case len(rows) == 0:
		// A row is missing from a list, which is a fact only if the Node does not claim one either.
		return balancer.Candidate{Fault: outsideSubnet(path, linode), Doubt: byNode(node, path).Addr.IsValid()}
	}
	reported := address.OfNode(node)
	i := slices.IndexFunc(rows, func(row vpc.Row) bool { return slices.Contains(reported, row.Addr) })
	return balancer.Candidate{Addr: rows[max(i, 0)].Addr, Confirmed: true}
}

// byNode goes by what the Node says of itself. The API still refuses an address that is not a Linode's.
func byNode(node *v1.Node, path Path) balancer.Candidate {
	if region := node.Labels[v1.LabelTopologyRegion]; region != "" && region != path.Region {
		candidate := wrongRegion(region, path)
		candidate.Doubt = true
		return candidate
	}
	annotated := instance.AnnotatedIP(node)
	fits, fault := instance.PrivateRange().Contains, noPrivateIPReported()
	switch {
	case path.IPv6:
		text, _, _ := strings.Cut(node.Annotations[instance.PublicIPv6Annotation], "/")
		annotated, _ = netip.ParseAddr(strings.TrimSpace(text))
		fits = func(addr netip.Addr) bool { return addr.Is6() && address.IsPublic(addr) }
		fault = balancer.Fault{Cause: "it reports no public IPv6 address", Fix: "put the address in the Node's " + instance.PublicIPv6Annotation + " annotation"}
	case path.Subnet != nil:
		fits, fault = path.Subnet.Range.Contains, outsideSubnet(path, nil)
	}
	reported := append([]netip.Addr{annotated}, address.OfNode(node)...)
	if i := slices.IndexFunc(reported, fits); i >= 0 {
		return balancer.Candidate{Addr: reported[i]}
	}
	return doubt(fault)
}

func wrongRegion(region string, path Path) balancer.Candidate {
	return balancer.Candidate{Fault: balancer.Fault{
		Cause: fmt.Sprintf("it is in the region %s, and the NodeBalancer in %s", region, path.Region),
		Fix:   "check LINODE_REGION, or " + excludeFix,
	}}
}

func doubt(fault balancer.Fault) balancer.Candidate {
	return balancer.Candidate{Fault: fault, Doubt: true}
}

func failed(err error, what string) balancer.Candidate {
	problem := cloudapi.Explain(err, "%s", what)
	return balancer.Candidate{Fault: balancer.Fault{Cause: problem.Cause, Fix: cmp.Or(problem.Fix, "it is retried")}, Doubt: true, Failed: true}
}
