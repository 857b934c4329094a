package backend

import (
	"context"
	"fmt"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
)

const (
	excludeFix   = "label it " + v1.LabelNodeExcludeBalancers + "=true"
	privateIPFix = "add a private IP to the Linode (linode-cli linodes ip-add ID --type ipv4 --public false) " +
		"and reboot it so that the address is configured"
	vpcFlagsFix = "or, if the Nodes are in a VPC, set --vpc-names and --subnet-names"
	ipv6Fix     = "in a dual-stack cluster, set --enable-ipv6-for-nodebalancer-backends"
)

// noPrivateIP gives the fix that the Linode's kind of interface and its region allow.
func (v Validator) noPrivateIP(ctx context.Context, linode *instance.Linode) balancer.Fault {
	hasVPCs := !v.RegionLacks(ctx, linode.Region, linodego.CapabilityVPCs)
	if !linode.HasLinodeInterfaces {
		fault := balancer.Fault{Cause: "its Linode has no private IP in " + instance.PrivateRange().String(), Fix: privateIPFix}
		if hasVPCs {
			fault.Fix += "; " + vpcFlagsFix
		}
		return fault
	}
	const cause = "its Linode has Linode interfaces, which cannot have a private IP"
	if !hasVPCs {
		return balancer.Fault{
			Cause: fmt.Sprintf("%s, and the region %s has no VPCs", cause, linode.Region),
			Fix: "create the Linode with configuration profile interfaces and a private IP, " +
				"or in a VPC in a region such as us-ord; or, " + ipv6Fix,
		}
	}
	return balancer.Fault{
		Cause: cause,
		Fix: "give each Node's Linode a VPC interface in one subnet (power it off first), and name that with --vpc-names " +
			"and --subnet-names if other Nodes have private IPs; or, " + ipv6Fix + ". " +
			"A NodeBalancer that exists cannot change to either, so create its Service anew",
	}
}

// noPrivateIPReported is for a Node whose kind of interface is not known.
func noPrivateIPReported() balancer.Fault {
	return balancer.Fault{
		Cause: fmt.Sprintf("it reports no private IP in %s, and the token does not show its Linode", instance.PrivateRange()),
		Fix: fmt.Sprintf("with configuration profile interfaces, %s, then put the address in the Node's %s annotation; "+
			"with Linode interfaces, put the Nodes in a VPC, and set --vpc-names and --subnet-names",
			privateIPFix, instance.PrivateIPAnnotation),
	}
}

// outsideSubnet is given a nil Linode where the token does not show it.
func outsideSubnet(path Path, linode *instance.Linode) balancer.Fault {
	fix := "give its Linode an interface in that subnet"
	switch {
	case linode == nil:
	case linode.HasLinodeInterfaces:
		fix = "power its Linode off, and give it a VPC interface in that subnet"
	default:
		fix = "add an interface in that subnet to its Linode's configuration profile, and reboot it"
	}
	return balancer.Fault{
		Cause: fmt.Sprintf("it has no address in %s (%s)", path.Subnet, path.Subnet.Range),
		Fix:   fix + ", or " + excludeFix,
	}
}
