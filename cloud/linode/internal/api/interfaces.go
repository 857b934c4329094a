package api

import (
	"context"

	"github.com/linode/linodego/v2"
)

// Interface identifies a Linode's VPC interface. Config is 0 unless it belongs to a configuration profile.
type Interface struct{ Linode, Config, ID int }

// RoutedRanges reads the IPv4 ranges that are routed to an interface.
func (c *Client) RoutedRanges(ctx context.Context, at Interface) ([]string, error) {
	if at.Config != 0 {
		read, err := c.linode.GetInstanceConfigInterface(ctx, at.Linode, at.Config, at.ID)
		if err != nil {
			return nil, err
		}
		if read.ID != at.ID || read.Purpose != linodego.InterfacePurposeVPC {
			return nil, hollow("GET /linode/instances/{id}/configs/{id}/interfaces/{id}")
		}
		return read.IPRanges, nil
	}
	read, err := c.linode.GetInterface(ctx, at.Linode, at.ID)
	if err != nil {
		return nil, err
	}
	if read.ID != at.ID || read.VPC == nil {
		return nil, hollow("GET /linode/instances/{id}/interfaces/{id}")
	}
	var ranges []string
	for _, routed := range read.VPC.IPv4.Ranges {
		ranges = append(ranges, routed.Range)
	}
	return ranges, nil
}

// SetRoutedRanges replaces them all. It sends no address, which could drop the interface's NAT.
func (c *Client) SetRoutedRanges(ctx context.Context, at Interface, ranges []string) error {
	// Neither list is ever nil, since that is left out of the request and clears nothing.
	if at.Config != 0 {
		_, err := c.linode.UpdateInstanceConfigInterface(ctx, at.Linode, at.Config, at.ID,
			linodego.InstanceConfigInterfaceUpdateOptions{IPRanges: append([]string{}, ranges...)})
		return err
	}
	routed := make([]linodego.VPCInterfaceIPv4RangeCreateOptions, len(ranges))
	for i, text := range ranges {
		routed[i].Range = text
	}
	_, err := c.linode.UpdateInterface(ctx, at.Linode, at.ID, linodego.LinodeInterfaceUpdateOptions{
		VPC: &linodego.VPCInterfaceUpdateOptions{IPv4: &linodego.VPCInterfaceIPv4CreateOptions{Ranges: routed}},
	})
	return err
}
