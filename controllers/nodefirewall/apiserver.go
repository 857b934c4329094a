package nodefirewall

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers/internal/evictions"
	"github.com/mooring-ccm/mooring/internal/address"
)

const (
	// apiServerSlice is the EndpointSlice in which each API server publishes its address.
	apiServerSlice = "kubernetes"
	kubeletPort    = "10250"
)

func apiServerPermission() cloud.Permission {
	return cloud.Permission{
		Group: discoveryv1.GroupName, Resource: "endpointslices", Verbs: []string{"get"}, Optional: true,
		Namespaces: []string{metav1.NamespaceDefault}, Name: apiServerSlice,
		Reason: "let an API server that is not on a Node through the managed firewall",
	}
}

// apiServerRule lets the API servers that are not on a Node call the kubelets, and the webhook that holds evictions.
// It opens no other port, since a hosted control plane may share its address with strangers.
func (c *controller) apiServerRule(ctx context.Context, nodes []*v1.Node) (cloud.FirewallRule, error) {
	rule := cloud.FirewallRule{Name: "api-server", Protocol: v1.ProtocolTCP, Ports: []string{kubeletPort, evictions.DefaultPort}}
	if c.env.Denied("endpointslices", metav1.NamespaceDefault) {
		return rule, nil // That was reported at the start.
	}
	slice, err := c.env.Client.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault).Get(ctx, apiServerSlice, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return rule, nil // A command runs with its user's rights, which may be fewer.
	}
	if err != nil {
		return rule, fmt.Errorf("The API server's addresses cannot be read, so the Nodes' rules stay as they are: %w", err)
	}
	for _, endpoint := range slice.Endpoints {
		for _, text := range endpoint.Addresses {
			if addr, err := netip.ParseAddr(text); err == nil && !isOfNode(addr, nodes) {
				rule.Sources = append(rule.Sources, netip.PrefixFrom(addr, addr.BitLen()))
			}
		}
	}
	return rule, nil
}

func isOfNode(addr netip.Addr, nodes []*v1.Node) bool {
	return slices.ContainsFunc(nodes, func(node *v1.Node) bool { return slices.Contains(address.OfNode(node), addr) })
}
