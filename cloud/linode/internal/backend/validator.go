package backend

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/vpc"
	"github.com/mooring-ccm/mooring/internal/address"
	"github.com/mooring-ccm/mooring/internal/readiness"
)

const (
	excludeFix   = "label it " + v1.LabelNodeExcludeBalancers + "=true"
	privateIPFix = "add a private IP to the Linode (linode-cli linodes ip-add ID --type ipv4 --public false) and reboot it so that the address is configured"
	vpcFlagsFix  = "or, if the Nodes are in a VPC, set --vpc-names and --subnet-names"
)

// Validator checks Nodes against their Linodes.
type Validator struct {
	Catalog *instance.Catalog
	Network *vpc.Network
	proofs  *proofs
}

// Verdicts checks each Node. It reads shared lists, so its cost does not grow with the number of Services.
func (v Validator) Verdicts(ctx context.Context, nodes []*v1.Node, path Path) []Verdict {
	listing, err := v.Catalog.Listing(ctx)
	verdicts := make([]Verdict, len(nodes))
	for i, node := range nodes {
		var linode *instance.Linode
		lookupErr := err
		if err == nil && path.Err == nil {
			linode, lookupErr = v.linodeOf(ctx, listing, node, path)
		}
		switch {
		case path.Err != nil:
			verdicts[i] = failed(path.Err, "its subnet cannot be read")
		case linode != nil:
			verdicts[i] = v.byLinode(ctx, node, linode, path)
			verdicts[i].Confirmed, verdicts[i].PoweredOff = v.proofs.note(node) && verdicts[i].Confirmed, linode.PoweredOff
		case err == nil && v.proofs.gone(ctx, node, cloudapi.Is(lookupErr, cloudapi.NotFound)):
			verdicts[i] = Verdict{Gone: true, Fault: Fault{"its Linode has been deleted", "delete the Node, so that any new machine registers afresh"}}
		case lookupErr == nil && !listing.Restricted && !listing.Filtered:
			verdicts[i] = doubt(Fault{"no Linode that the token sees has its addresses", "if it is not a Linode, " + excludeFix})
		case lookupErr == nil || cloudapi.Is(lookupErr, cloudapi.ScopeMissing, cloudapi.Forbidden):
			verdicts[i] = byNode(node, path)
		default:
			verdicts[i] = failed(lookupErr, "its Linode cannot be read")
		}
		verdicts[i].NotReady = readiness.NotReady(node)
		if verdicts[i].Node = node.Name; !verdicts[i].Addr.IsValid() {
			verdicts[i].Reported = append(address.OfNode(node), instance.AnnotatedIP(node))
		}
	}
	return verdicts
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

func (v Validator) byLinode(ctx context.Context, node *v1.Node, linode *instance.Linode, path Path) Verdict {
	switch {
	case linode.Region != path.Region:
		return wrongRegion(linode.Region, path)
	case path.IPv6 && linode.IPv6.IsValid():
		return Verdict{Addr: linode.IPv6, Confirmed: true}
	case path.IPv6:
		return Verdict{Fault: Fault{"its Linode has no public IPv6 address", "give the Linode a public interface, or turn IPv6 backends off"}}
	case path.Subnet != nil:
		return v.inSubnet(ctx, node, linode, path)
	}
	if addr, found := linode.PrivateIP(append([]netip.Addr{instance.AnnotatedIP(node)}, address.OfNode(node)...)...); found {
		return Verdict{Addr: addr, Confirmed: true}
	}
	return Verdict{Fault: Fault{"its Linode has no private IP in " + instance.PrivateRange().String(), privateIPFix + "; " + vpcFlagsFix}}
}

func (v Validator) inSubnet(ctx context.Context, node *v1.Node, linode *instance.Linode, path Path) Verdict {
	rows, err := v.Network.IPv4Of(ctx, linode.ID, *path.Subnet)
	switch {
	case cloudapi.Is(err, cloudapi.ScopeMissing, cloudapi.Forbidden):
		return byNode(node, path)
	case err != nil:
		return failed(err, "its VPC address cannot be read")
	case len(rows) == 0:
		// A row is missing from a list, which is a fact only if the Node does not claim one either.
		return Verdict{Fault: outsideSubnet(path), Doubt: byNode(node, path).Addr.IsValid()}
	}
	reported := address.OfNode(node)
	i := slices.IndexFunc(rows, func(row vpc.Row) bool { return slices.Contains(reported, row.Addr) })
	return Verdict{Addr: rows[max(i, 0)].Addr, Confirmed: true}
}

// byNode goes by what the Node says of itself. The API still refuses an address that is not a Linode's.
func byNode(node *v1.Node, path Path) Verdict {
	if region := node.Labels[v1.LabelTopologyRegion]; region != "" && region != path.Region {
		verdict := wrongRegion(region, path)
		verdict.Doubt = true
		return verdict
	}
	annotated := instance.AnnotatedIP(node)
	fits := instance.PrivateRange().Contains
	fault := Fault{
		fmt.Sprintf("it reports no private IP in %s, and the token does not show its Linode", instance.PrivateRange()),
		fmt.Sprintf("%s, then put the address in the Node's %s annotation; %s", privateIPFix, instance.PrivateIPAnnotation, vpcFlagsFix),
	}
	switch {
	case path.IPv6:
		text, _, _ := strings.Cut(node.Annotations[instance.PublicIPv6Annotation], "/")
		annotated, _ = netip.ParseAddr(strings.TrimSpace(text))
		fits = func(addr netip.Addr) bool { return addr.Is6() && address.IsPublic(addr) }
		fault = Fault{"it reports no public IPv6 address", "put the address in the Node's " + instance.PublicIPv6Annotation + " annotation"}
	case path.Subnet != nil:
		fits, fault = path.Subnet.Range.Contains, outsideSubnet(path)
	}
	reported := append([]netip.Addr{annotated}, address.OfNode(node)...)
	if i := slices.IndexFunc(reported, fits); i >= 0 {
		return Verdict{Addr: reported[i]}
	}
	return doubt(fault)
}

func wrongRegion(region string, path Path) Verdict {
	return Verdict{Fault: Fault{
		fmt.Sprintf("it is in the region %s, and the NodeBalancer in %s", region, path.Region),
		"check LINODE_REGION, or " + excludeFix,
	}}
}

func outsideSubnet(path Path) Fault {
	return Fault{
		fmt.Sprintf("it has no address in %s (%s)", path.Subnet, path.Subnet.Range),
		"give its Linode an interface in that subnet, or " + excludeFix,
	}
}

func doubt(fault Fault) Verdict { return Verdict{Fault: fault, Doubt: true} }

func failed(err error, what string) Verdict {
	problem := cloudapi.Explain(err, "%s", what)
	return Verdict{Fault: Fault{problem.Cause, cmp.Or(problem.Fix, "it is retried")}, Doubt: true, Failed: true}
}
