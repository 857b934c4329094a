package api

import (
	"context"

	"github.com/linode/linodego/v2"
)

// Linodes lists the Linodes that the token sees.
func (c *Client) Linodes(ctx context.Context, filter Filter) (List[linodego.Instance], error) {
	return list(ctx, filter, c.linode.ListInstances)
}

// Linode reads one Linode.
func (c *Client) Linode(ctx context.Context, id int) (*linodego.Instance, error) {
	linode, err := c.linode.GetInstance(ctx, id)
	if err == nil && linode.ID != id {
		return nil, hollow("GET /linode/instances/{id}")
	}
	return linode, err
}
