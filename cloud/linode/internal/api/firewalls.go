package api

import (
	"context"
	"fmt"
	"net/http"

	"github.com/linode/linodego/v2"
)

// Firewalls lists the firewalls that the token sees.
func (c *Client) Firewalls(ctx context.Context, filter Filter) ([]linodego.Firewall, error) {
	return whole(list(ctx, filter, c.linode.ListFirewalls))
}

// AttachedFirewalls lists a NodeBalancer's firewalls. It needs only the scope for NodeBalancers.
func (c *Client) AttachedFirewalls(ctx context.Context, balancer int) ([]linodego.Firewall, error) {
	return listUnder(ctx, balancer, c.linode.ListNodeBalancerFirewalls)
}

// DefaultFirewall returns the ID of the firewall that the account gives a new NodeBalancer, or 0.
func (c *Client) DefaultFirewall(ctx context.Context) (int, error) {
	settings, err := c.linode.GetFirewallSettings(ctx)
	if err != nil || settings.DefaultFirewallIDs.NodeBalancer == nil {
		return 0, err
	}
	return *settings.DefaultFirewallIDs.NodeBalancer, nil
}

// FirewallDevices lists what a firewall guards.
func (c *Client) FirewallDevices(ctx context.Context, id int) ([]linodego.FirewallDevice, error) {
	return listUnder(ctx, id, c.linode.ListFirewallDevices)
}

// CreateFirewall makes a firewall that guards nothing yet.
func (c *Client) CreateFirewall(ctx context.Context, label string, tags []string, rules linodego.FirewallRules) (*linodego.Firewall, error) {
	created, err := c.linode.CreateFirewall(ctx, linodego.FirewallCreateOptions{
		Label: label, Tags: tags, Rules: linodego.FirewallRulesCreateOptions(rulesOptions(rules)),
	})
	if err == nil && created.ID == 0 {
		return nil, hollow("POST /networking/firewalls")
	}
	return created, err
}

// SetFirewallRules replaces the rules of both directions.
func (c *Client) SetFirewallRules(ctx context.Context, id int, rules linodego.FirewallRules) error {
	_, err := c.linode.UpdateFirewallRules(ctx, id, rulesOptions(rules))
	return err
}

func rulesOptions(rules linodego.FirewallRules) linodego.FirewallRulesUpdateOptions {
	return linodego.FirewallRulesUpdateOptions{
		Inbound: rules.Inbound, InboundPolicy: rules.InboundPolicy, Outbound: rules.Outbound, OutboundPolicy: rules.OutboundPolicy,
	}
}

// UpdateFirewall changes a firewall's tags or status.
func (c *Client) UpdateFirewall(ctx context.Context, id int, options linodego.FirewallUpdateOptions) error {
	_, err := c.linode.UpdateFirewall(ctx, id, options)
	return err
}

// DeleteFirewall deletes a firewall.
func (c *Client) DeleteFirewall(ctx context.Context, id int) error {
	return c.linode.DeleteFirewall(ctx, id)
}

// AttachFirewall guards a NodeBalancer that has no firewall.
func (c *Client) AttachFirewall(ctx context.Context, id, balancer int) error {
	_, err := c.linode.CreateFirewallDevice(ctx, id, linodego.FirewallDeviceCreateOptions{ID: balancer, Type: linodego.FirewallDeviceNodeBalancer})
	return err
}

// ReplaceFirewall swaps a NodeBalancer's firewall for another.
func (c *Client) ReplaceFirewall(ctx context.Context, id, balancer int) error {
	return c.call(ctx, http.MethodPut, fmt.Sprintf("nodebalancers/%d/firewalls", balancer), map[string][]int{"firewall_ids": {id}}, &struct{}{})
}

// ReplaceLinodeFirewall swaps a Linode's firewall for another. It needs the scope to write Linodes.
func (c *Client) ReplaceLinodeFirewall(ctx context.Context, id, linode int) error {
	path := fmt.Sprintf("linode/instances/%d/firewalls", linode)
	return c.call(ctx, http.MethodPut, path, map[string][]int{"firewall_ids": {id}}, &struct{}{})
}

// DetachFirewall removes one device from a firewall.
func (c *Client) DetachFirewall(ctx context.Context, id, device int) error {
	return c.linode.DeleteFirewallDevice(ctx, id, device)
}
