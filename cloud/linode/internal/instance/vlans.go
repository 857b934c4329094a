package instance

import (
	"context"
	"net/netip"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
)

// vlanSource is where a Linode's VLANs are read. That changes when it is upgraded to Linode interfaces.
type vlanSource struct {
	linode           int
	linodeInterfaces bool
}

// vlanAddresses returns the addresses that a Linode's interfaces have on VLANs, from a read that is newer than the
// Node's report. An address that was set only inside the Linode is not among them.
func (c *Catalog) vlanAddresses(ctx context.Context, node *v1.Node, linode *Linode) ([]netip.Addr, error) {
	addresses, err := c.vlans.Use(vlanSource{linode.ID, linode.HasLinodeInterfaces}, func() *cloudapi.Shared[[]netip.Addr] {
		return cloudapi.NewShared(c.client.Token, func(ctx context.Context) ([]netip.Addr, error) {
			if linode.HasLinodeInterfaces {
				return c.readInterfaceVLANs(ctx, linode.ID)
			}
			return c.readConfigVLANs(ctx, linode.ID)
		})
	}).Since(ctx, c.reportedAt(node))
	if err != nil {
		return nil, cloudapi.Explain(err, "The VLAN addresses of Linode %d, which has the name of Node %s, cannot be read", linode.ID, node.Name)
	}
	return addresses, nil
}

func (c *Catalog) readConfigVLANs(ctx context.Context, id int) (addresses []netip.Addr, err error) {
	configs, err := c.client.LinodeConfigs(ctx, id)
	for _, config := range configs {
		for _, attached := range config.Interfaces {
			addresses = appendIPAM(addresses, attached.IPAMAddress)
		}
	}
	return addresses, err
}

func (c *Catalog) readInterfaceVLANs(ctx context.Context, id int) (addresses []netip.Addr, err error) {
	interfaces, err := c.client.LinodeInterfaces(ctx, id)
	for _, attached := range interfaces {
		if attached.VLAN != nil && attached.VLAN.IPAMAddress != nil {
			addresses = appendIPAM(addresses, *attached.VLAN.IPAMAddress)
		}
	}
	return addresses, err
}

// appendIPAM reads an ipam_address such as 10.0.0.1/24. The rest of that range is other machines'.
func appendIPAM(addresses []netip.Addr, text string) []netip.Addr {
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return append(addresses, prefix.Addr())
	}
	return addresses
}
