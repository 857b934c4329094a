package api

import (
	"context"
	"fmt"
	"net/http"

	"github.com/linode/linodego/v2"
)

// NodeBalancers lists the NodeBalancers that the token sees.
func (c *Client) NodeBalancers(ctx context.Context, filter Filter) (List[linodego.NodeBalancer], error) {
	return list(ctx, filter, c.linode.ListNodeBalancers)
}

// NodeBalancer reads one NodeBalancer.
func (c *Client) NodeBalancer(ctx context.Context, id int) (*linodego.NodeBalancer, error) {
	balancer, err := c.linode.GetNodeBalancer(ctx, id)
	if err == nil && balancer.ID != id {
		return nil, hollow("GET /nodebalancers/{id}")
	}
	return balancer, err
}

// NewNodeBalancer adds to linodego's options the private frontend, which it lacks.
type NewNodeBalancer struct {
	linodego.NodeBalancerCreateOptions
	FrontendVPCs []linodego.NodeBalancerVPCOptions `json:"frontend_vpcs,omitempty"`
}

// CreateNodeBalancer buys a NodeBalancer.
func (c *Client) CreateNodeBalancer(ctx context.Context, options NewNodeBalancer) (*linodego.NodeBalancer, error) {
	var balancer linodego.NodeBalancer
	if err := c.call(ctx, http.MethodPost, "nodebalancers", options, &balancer); err != nil {
		return nil, err
	}
	if balancer.ID == 0 {
		return nil, hollow("POST /nodebalancers")
	}
	return &balancer, nil
}

// UpdateNodeBalancer changes a NodeBalancer's throttle or tags.
func (c *Client) UpdateNodeBalancer(ctx context.Context, id int, options linodego.NodeBalancerUpdateOptions) (*linodego.NodeBalancer, error) {
	balancer, err := c.linode.UpdateNodeBalancer(ctx, id, options)
	if err == nil && balancer.ID != id {
		return nil, hollow("PUT /nodebalancers/{id}")
	}
	return balancer, err
}

// DeleteNodeBalancer deletes a NodeBalancer.
func (c *Client) DeleteNodeBalancer(ctx context.Context, id int) error {
	return c.linode.DeleteNodeBalancer(ctx, id)
}

// VPCLink is where in a VPC a NodeBalancer has its frontend or reaches its backends from.
type VPCLink struct {
	SubnetID  int    `json:"subnet_id"`
	IPv4Range string `json:"ipv4_range"`
	IPv6Range string `json:"ipv6_range"`
	// Purpose is "frontend" or "backend", and empty where the API knows only backends.
	Purpose string `json:"purpose"`
}

// VPCLinks lists a NodeBalancer's links, of which there are at most two.
func (c *Client) VPCLinks(ctx context.Context, id int) ([]VPCLink, error) {
	var page linodego.PaginatedResponse[VPCLink]
	err := c.call(ctx, http.MethodGet, fmt.Sprintf("nodebalancers/%d/vpcs", id), nil, &page)
	if err == nil && page.Data == nil {
		return nil, hollow("GET /nodebalancers/{id}/vpcs")
	}
	return page.Data, err
}

// Ports lists a NodeBalancer's ports, which the API calls configs.
func (c *Client) Ports(ctx context.Context, balancer int) ([]linodego.NodeBalancerConfig, error) {
	return listUnder(ctx, balancer, c.linode.ListNodeBalancerConfigs)
}

// CreatePort adds a port with its backends.
func (c *Client) CreatePort(ctx context.Context, balancer int, options linodego.NodeBalancerConfigCreateOptions) (*linodego.NodeBalancerConfig, error) {
	return writtenPort(c.linode.CreateNodeBalancerConfig(ctx, balancer, options))
}

// UpdatePort changes a port's settings and leaves its backends alone.
func (c *Client) UpdatePort(ctx context.Context, balancer, port int, options linodego.NodeBalancerConfigCreateOptions) (*linodego.NodeBalancerConfig, error) {
	return writtenPort(c.linode.UpdateNodeBalancerConfig(ctx, balancer, port, linodego.NodeBalancerConfigUpdateOptions(options)))
}

// RebuildPort replaces a port's settings and backends in one step.
func (c *Client) RebuildPort(ctx context.Context, balancer, port int, options linodego.NodeBalancerConfigRebuildOptions) (*linodego.NodeBalancerConfig, error) {
	return writtenPort(c.linode.RebuildNodeBalancerConfig(ctx, balancer, port, options))
}

// writtenPort checks the reply to a write, which is remembered instead of being read back.
func writtenPort(port *linodego.NodeBalancerConfig, err error) (*linodego.NodeBalancerConfig, error) {
	if err == nil && port.ID == 0 {
		return nil, hollow("a write to a port")
	}
	return port, err
}

// DeletePort deletes a port.
func (c *Client) DeletePort(ctx context.Context, balancer, port int) error {
	return c.linode.DeleteNodeBalancerConfig(ctx, balancer, port)
}

// Backends lists a port's backends, which the API calls nodes.
func (c *Client) Backends(ctx context.Context, balancer, port int) ([]linodego.NodeBalancerNode, error) {
	return whole(list(ctx, nil, func(ctx context.Context, options *linodego.ListOptions) ([]linodego.NodeBalancerNode, error) {
		return c.linode.ListNodeBalancerNodes(ctx, balancer, port, options)
	}))
}

// CreateBackend adds one backend.
func (c *Client) CreateBackend(ctx context.Context, balancer, port int, options linodego.NodeBalancerNodeCreateOptions) (*linodego.NodeBalancerNode, error) {
	return writtenBackend(c.linode.CreateNodeBalancerNode(ctx, balancer, port, options))
}

// UpdateBackend changes one backend.
func (c *Client) UpdateBackend(ctx context.Context, balancer, port, backend int, options linodego.NodeBalancerNodeUpdateOptions) (*linodego.NodeBalancerNode, error) {
	return writtenBackend(c.linode.UpdateNodeBalancerNode(ctx, balancer, port, backend, options))
}

func writtenBackend(backend *linodego.NodeBalancerNode, err error) (*linodego.NodeBalancerNode, error) {
	if err == nil && backend.ID == 0 {
		return nil, hollow("a write to a backend")
	}
	return backend, err
}

// DeleteBackend removes one backend.
func (c *Client) DeleteBackend(ctx context.Context, balancer, port, backend int) error {
	return c.linode.DeleteNodeBalancerNode(ctx, balancer, port, backend)
}

// ReleaseReservedIP gives up a reserved address.
func (c *Client) ReleaseReservedIP(ctx context.Context, address string) error {
	return c.linode.DeleteReservedIPAddress(ctx, address)
}
