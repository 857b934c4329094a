package api

import (
	"context"

	"github.com/linode/linodego/v2"
)

// LinodeConfigs lists a Linode's configuration profiles, which hold its interfaces unless it has Linode interfaces.
func (c *Client) LinodeConfigs(ctx context.Context, linode int) ([]linodego.InstanceConfig, error) {
	return listUnder(ctx, linode, c.linode.ListInstanceConfigs)
}
