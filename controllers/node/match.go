package node

import (
	"fmt"
	"net/netip"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/internal/address"
)

const ifFromElsewhere = "if it is not, start its kubelet without --cloud-provider=external, or run its own provider's controller"

// choose picks the instance for a Node with no providerID. A providerID can never
// be changed, so a name counts only when nothing speaks against it.
func choose(node *v1.Node, matches cloud.Matches, byName bool, others []*v1.Node) (*cloud.Instance, error) {
	named := matches.ByName
	switch {
	case matches.ByAddress != nil:
		return matches.ByAddress, nil
	case !byName:
		return nil, notMatched(node, "--node-match=address rules out its name")
	case named == nil:
		return nil, notMatched(node, "none has its name")
	}
	if err := checkAddresses(node, named); err != nil {
		return nil, err
	}
	for _, other := range others {
		if other.Name != node.Name && other.Spec.ProviderID == named.ProviderID {
			return nil, notMatched(node, "%s has its name but is already Node %s", named.ProviderID, other.Name)
		}
	}
	if named.PoweredOff {
		return nil, notMatched(node, "%s has its name but is powered off", named.ProviderID)
	}
	return named, nil
}

// checkAddresses refuses the instance of a Node's name if the Node reports an address that it lacks.
func checkAddresses(node *v1.Node, named *cloud.Instance) error {
	owned := address.In(named.Addresses)
	lacking := slices.DeleteFunc(address.OfNode(node), func(addr netip.Addr) bool { return slices.Contains(owned, addr) })
	if len(lacking) == 0 {
		return nil
	}
	if i := slices.IndexFunc(lacking, address.IsPublic); i >= 0 {
		return notMatched(node, "%s has its name but not its public IP %s", named.ProviderID, lacking[i])
	}
	// Nothing tells an instance on an overlay network from a machine elsewhere that has the same name.
	problem := notMatched(node, "%s has its name but not its address %s", named.ProviderID, lacking[0])
	problem.Fix = fmt.Sprintf("if it is that instance, on an overlay network such as WireGuard or Tailscale, "+
		"give its kubelet --provider-id=%s and delete the Node so that it registers again; %s", named.ProviderID, ifFromElsewhere)
	return problem
}

func notMatched(node *v1.Node, format string, args ...any) cloud.Problem {
	return cloud.Problem{
		Reason: "InstanceNotMatched",
		Cause: fmt.Sprintf("Node %s is not initialised: no visible instance has a public IP among its addresses %v, and %s",
			node.Name, address.OfNode(node), fmt.Sprintf(format, args...)),
		Fix: "if it is one of this cloud's instances, check that the credentials can see it, or give its kubelet --provider-id, " +
			"or --node-ip with its public IP; " + ifFromElsewhere,
	}
}
