package api

import (
	"context"

	"github.com/linode/linodego/v2"
)

// VPCs lists the VPCs that the token sees, with their subnets.
func (c *Client) VPCs(ctx context.Context) ([]linodego.VPC, error) {
	return whole(list(ctx, nil, c.linode.ListVPCs))
}

// VPCAddresses lists a VPC's IPv4 addresses and routed ranges.
func (c *Client) VPCAddresses(ctx context.Context, vpc int) ([]linodego.VPCIP, error) {
	return listUnder(ctx, vpc, c.linode.ListVPCIPAddresses)
}

// VPCIPv6Addresses lists a VPC's IPv6 ranges and addresses.
func (c *Client) VPCIPv6Addresses(ctx context.Context, vpc int) ([]linodego.VPCIP, error) {
	return listUnder(ctx, vpc, c.linode.ListVPCIPv6Addresses)
}
