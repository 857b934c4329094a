package api

import (
	"context"
	"fmt"
	"net/http"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
)

// Summary is a NodeBalancer without its ports. linodego's type fails on a whole list if one LKE cluster's ID is a string.
type Summary struct {
	ID                                  int
	Label, Region, Hostname, IPv4, IPv6 string
	Type                                linodego.NodeBalancerPlanType
	Tags                                []string
	Throttle                            int       `json:"client_conn_throttle"`
	LKECluster                          *struct{} `json:"lke_cluster"`
	// BackendIPv6Prefix is where it reaches IPv6 backends from, if the API shows that.
	BackendIPv6Prefix string `json:"backend_ipv6_prefix"`
	// Only v4beta shows these two, so their absence proves nothing.
	Locks        []string
	Connectivity linodego.NodeBalancerBackendConnectivity `json:"backend_connectivity"`
}

// String names it in messages.
func (s Summary) String() string { return fmt.Sprint("NodeBalancer ", s.ID) }

// NodeBalancers lists the NodeBalancers that the token sees.
func (c *Client) NodeBalancers(ctx context.Context, filter Filter) (List[Summary], error) {
	return list(ctx, filter, pages[Summary](c, "nodebalancers"))
}

// NodeBalancer reads one NodeBalancer.
func (c *Client) NodeBalancer(ctx context.Context, id int) (Summary, error) {
	return c.summary(ctx, http.MethodGet, fmt.Sprint("nodebalancers/", id), nil)
}

// NewNodeBalancer adds to linodego's options the fields that it lacks.
type NewNodeBalancer struct {
	linodego.NodeBalancerCreateOptions
	BackendVPCs  []linodego.NodeBalancerVPCOptions `json:"backend_vpcs,omitempty"`
	FrontendVPCs []linodego.NodeBalancerVPCOptions `json:"frontend_vpcs,omitempty"`
}

// CreateNodeBalancer creates a NodeBalancer. The API may heed only one spelling of the backends' VPC, so both are sent.
func (c *Client) CreateNodeBalancer(ctx context.Context, options NewNodeBalancer) (Summary, error) {
	options.BackendVPCs = options.VPCs
	created, err := c.summary(ctx, http.MethodPost, "nodebalancers", options)
	switch {
	case cloudapi.Blames(err, "backend_vpcs"):
		options.BackendVPCs = nil
	case cloudapi.Blames(err, "vpcs"):
		options.VPCs = nil
	default:
		return created, err
	}
	return c.summary(ctx, http.MethodPost, "nodebalancers", options)
}

// UpdateNodeBalancer changes a NodeBalancer's label, throttle or tags.
func (c *Client) UpdateNodeBalancer(ctx context.Context, id int, options linodego.NodeBalancerUpdateOptions) (Summary, error) {
	return c.summary(ctx, http.MethodPut, fmt.Sprint("nodebalancers/", id), options)
}

func (c *Client) summary(ctx context.Context, method, path string, body any) (Summary, error) {
	var reply Summary
	if err := c.call(ctx, method, path, body, &reply); err != nil {
		return Summary{}, err
	}
	if reply.ID == 0 || method != http.MethodPost && path != fmt.Sprint("nodebalancers/", reply.ID) {
		return Summary{}, hollow(operationOf(method, path))
	}
	return reply, nil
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

// VPCLinks lists a NodeBalancer's VPC attachments, of which there are at most two.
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

// CreatePort adds a port. The API ignores any backends that are sent with it.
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

// Backend is what is used of a port's backend. A drift check decodes a million of them in a large cluster.
type Backend struct {
	ID          int               `json:"id"`
	Address     string            `json:"address"`
	Label       string            `json:"label"`
	Status      string            `json:"status"`
	Mode        linodego.NodeMode `json:"mode"`
	Weight      int               `json:"weight"`
	VPCConfigID int               `json:"vpc_config_id"`
}

// Backends lists a port's backends, which the API calls nodes.
func (c *Client) Backends(ctx context.Context, balancer, port int) ([]Backend, error) {
	return whole(list(forBackends(ctx), nil, pages[Backend](c, backendsPath(balancer, port))))
}

func backendsPath(balancer, port int) string {
	return fmt.Sprintf("nodebalancers/%d/configs/%d/nodes", balancer, port)
}

// forBackends lets a change of Nodes use the whole limit on lists of backends.
// At 100 two-port Services it can need all of that, and a user's change seldom needs any.
func forBackends(ctx context.Context) context.Context {
	if cloudapi.ShareOf(ctx) == cloudapi.Urgent {
		return cloudapi.WithShare(ctx, cloudapi.Foreground)
	}
	return ctx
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
