package linodetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

func (c *call) renderNodeBalancer(nb *NodeBalancer) any {
	var cluster object
	if id := nb.LKEClusterID; id != 0 {
		cluster = object{"id": id, "label": fmt.Sprintf("lke%d", id), "type": "lkecluster", "url": fmt.Sprintf("/v4/lke/clusters/%d", id)}
		if c.server.quirks.LKEClusterIDAsString {
			cluster["id"] = strconv.Itoa(id)
		}
	}
	addressType, frontend := "public", nb.vpc(frontendPurpose)
	if frontend.SubnetID != 0 {
		addressType = "vpc"
	}
	rendered := object{
		"id": nb.ID, "label": nb.Label, "region": nb.Region, "type": nb.Type, "created": nb.created, "updated": nb.updated,
		"hostname": nb.Hostname, "ipv4": nb.IPv4, "ipv6": nullable(nb.IPv6),
		"frontend_address_type": addressType, "frontend_vpc_subnet_id": nullable(frontend.SubnetID),
		"client_conn_throttle": nb.ClientConnThrottle, "client_udp_sess_throttle": nb.ClientUDPSessThrottle,
		"lke_cluster": cluster, "tags": copyOf(nb.Tags),
		"transfer": object{"in": nil, "out": nil, "total": nil},
	}
	rendered["backend_ipv6_prefix"] = nil
	if source := nb.BackendIPv6Source(); source != "" && !c.server.quirks.NoBackendIPv6Prefix {
		rendered["backend_ipv6_prefix"] = netip.MustParsePrefix(source + "/96").Masked().String()
	}
	if quirks := c.server.quirks; c.beta() && !quirks.V4BetaLacksFields || !c.beta() && quirks.V4ShowsBetaFields {
		rendered["locks"], rendered["backend_connectivity"] = copyOf(nb.Locks), nb.BackendConnectivity
	}
	return rendered
}

func listNodeBalancers(c *call) (any, error) {
	listed := lagging(c, topLevel, visible(c, c.nodeBalancers), func(nb *NodeBalancer) int { return nb.ID })
	return page(c, listed, c.renderNodeBalancer, filterable[*NodeBalancer]{
		"label":  func(nb *NodeBalancer) []string { return []string{nb.Label} },
		"ipv4":   func(nb *NodeBalancer) []string { return []string{nb.IPv4} },
		"region": func(nb *NodeBalancer) []string { return []string{nb.Region} },
		"tags":   func(nb *NodeBalancer) []string { return nb.Tags },
	})
}

func getNodeBalancer(c *call) (any, error) {
	nb, err := find(c, c.nodeBalancers)
	if err != nil {
		return nil, err
	}
	return c.renderNodeBalancer(nb), nil
}

// nodeBalancerChanges holds the only fields that can change after creation.
type nodeBalancerChanges struct {
	Label                 *string  `json:"label"`
	Tags                  []string `json:"tags"`
	ClientConnThrottle    *int     `json:"client_conn_throttle"`
	ClientUDPSessThrottle *int     `json:"client_udp_sess_throttle"`
}

func (c *call) change(v checker, nb *NodeBalancer, changes nodeBalancerChanges) {
	nb.Label = *cmp.Or(changes.Label, &nb.Label)
	nb.ClientConnThrottle = *cmp.Or(changes.ClientConnThrottle, &nb.ClientConnThrottle)
	nb.ClientUDPSessThrottle = *cmp.Or(changes.ClientUDPSessThrottle, &nb.ClientUDPSessThrottle)
	if changes.Tags != nil {
		nb.Tags = tagSet(changes.Tags)
	}
	nb.updated = timestamp()

	v.label(nb.Label, "-_")
	for _, other := range c.nodeBalancers {
		v.require(other.ID == nb.ID || !c.sameLabel(other.Label, nb.Label), "label", "Label must be unique among your NodeBalancers")
	}
	v.between("client_conn_throttle", nb.ClientConnThrottle, 0, 20)
	v.between("client_udp_sess_throttle", nb.ClientUDPSessThrottle, 0, 20)
	v.tags(changes.Tags)
}

// tagSet sorts tags and drops repeats: the API promises no order.
func tagSet(tags []string) []string { return slices.Compact(slices.Sorted(slices.Values(tags))) }

// region accepts anything shaped like a region's ID, so that tests may name any.
func (v checker) region(region string) bool {
	shaped := strings.Contains(region, "-") && spelledWith(region, "-") && region == strings.ToLower(region)
	return v.require(shaped, "region", "region is not valid")
}

type nodeBalancerRequest struct {
	nodeBalancerChanges
	Region       string            `json:"region"`
	Type         string            `json:"type"`
	IPv4         *string           `json:"ipv4"`
	FirewallID   *int              `json:"firewall_id"`
	VPCs         []vpcRequest      `json:"vpcs"`
	BackendVPCs  []vpcRequest      `json:"backend_vpcs"`
	Connectivity string            `json:"backend_connectivity"`
	FrontendVPCs []vpcRequest      `json:"frontend_vpcs"`
	Configs      []json.RawMessage `json:"configs"`
}

func createNodeBalancer(c *call) (any, error) {
	if !c.user.mayCreate() {
		return nil, forbidden()
	}
	var body nodeBalancerRequest
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	if limit := c.server.quirks.NodeBalancerLimit; limit > 0 && len(c.nodeBalancers) >= limit {
		return nil, limitReached("NodeBalancers")
	}
	if c.server.quirks.IgnoreFrontendVPCs {
		body.FrontendVPCs = nil
	}
	if !c.beta() {
		body.Connectivity = ""
	}
	nb, err := c.buildNodeBalancer(body)
	if err != nil {
		return nil, err
	}

	c.nodeBalancers[nb.ID], c.user.grants[nb.ID] = nb, ReadWrite
	c.assignAddresses(nb)
	c.created(nb.ID)
	if id := cmp.Or(body.FirewallID, c.defaultFirewalls["nodebalancer"]); id != nil {
		c.attach(c.firewalls[*id], "nodebalancer", nb.ID)
	}
	c.record(c.user, "nodebalancer_create", "notification", nb.entity())
	return c.renderNodeBalancer(nb), nil
}

func limitReached(what string) error {
	return invalid("", "You have reached the limit of "+what+" on your account. Please open a support ticket.")
}

// buildNodeBalancer validates a whole create call, and changes nothing.
func (c *call) buildNodeBalancer(body nodeBalancerRequest) (*NodeBalancer, error) {
	v, id := newChecker(), c.server.nextID()
	nb := &NodeBalancer{ID: id, Label: fmt.Sprintf("balancer%d", id), Region: body.Region, Type: cmp.Or(body.Type, "common"), created: timestamp()}
	c.change(v, nb, body.nodeBalancerChanges)
	v.region(nb.Region)
	v.regionHas(nb.Region, "NodeBalancers")
	v.oneOf("type", nb.Type, "common", "premium", "enterprise", "premium_40gb")
	v.require(!c.server.quirks.NoEnterpriseType || nb.Type == "common" || nb.Type == "premium", "type", "Must be common or premium")
	if nb.Type == "premium_40gb" && c.server.quirks.RenamePremium40GB {
		nb.Type = "enterprise"
	}
	nb.BackendConnectivity = cmp.Or(body.Connectivity, undefinedConnectivity)
	if body.Connectivity != "" {
		v.oneOf("backend_connectivity", body.Connectivity, "legacy", "ipv6", "vpc")
	}
	if body.FirewallID != nil {
		c.checkAttachable(v, "firewall_id", *body.FirewallID)
	}
	if body.IPv4 != nil {
		ip := c.reservedIPs[*body.IPv4]
		usable := ip != nil && ip.NodeBalancerID == 0 && ip.Region == nb.Region && len(body.FrontendVPCs) == 0
		v.require(usable, "ipv4", "Must be an unassigned reserved IPv4 address in the NodeBalancer's region")
		nb.IPv4 = *body.IPv4
	}
	v.require(len(body.FrontendVPCs) == 0 || nb.premium(), "frontend_vpcs", "A VPC frontend requires a premium NodeBalancer")
	c.joinVPC(v, nb, "frontend_vpcs", frontendPurpose, body.FrontendVPCs)
	if only := c.server.quirks.OnlyVPCField; only == "backend_vpcs" || only == "" && len(body.BackendVPCs) > 0 {
		c.joinVPC(v, nb, "backend_vpcs", backendPurpose, body.BackendVPCs)
	} else {
		c.joinVPC(v, nb, "vpcs", backendPurpose, body.VPCs)
	}

	for i, raw := range body.Configs {
		at := v.at("configs", i)
		config, err := c.buildConfig(at, nb, Config{}, raw)
		if err != nil {
			return nil, err
		}
		at.require(len(config.Backends) > 0, "nodes", "At least one node is required")
		nb.Configs = append(nb.Configs, config)
		nb.fixConnectivity(config.Backends...)
	}
	if nb.BackendConnectivity == undefinedConnectivity && nb.vpc(backendPurpose).ID != 0 {
		nb.BackendConnectivity = "vpc"
	}
	return nb, v.err()
}

func (c *call) assignAddresses(nb *NodeBalancer) {
	if frontend := nb.vpc(frontendPurpose); frontend.SubnetID != 0 {
		nb.IPv4, _, _ = strings.Cut(frontend.IPv4Range, "/")
		nb.IPv6, _, _ = strings.Cut(frontend.IPv6Range, "/")
		return
	}
	if nb.IPv4 == "" {
		nb.IPv4 = c.server.publicIPv4.next()
	} else {
		c.reservedIPs[nb.IPv4].NodeBalancerID = nb.ID
	}
	nb.IPv6 = c.server.publicIPv6.next()
	nb.Hostname = strings.ReplaceAll(nb.IPv4, ".", "-") + ".ip.linodeusercontent.com"
}

func updateNodeBalancer(c *call) (any, error) {
	nb, err := find(c, c.nodeBalancers)
	if err != nil {
		return nil, err
	}
	var changes nodeBalancerChanges
	if err := c.decode(&changes); err != nil {
		return nil, err
	}
	if changes.Tags != nil && c.user.restricted && c.server.quirks.RestrictedCannotTag {
		return nil, forbidden()
	}
	v, changed := newChecker(), *nb
	c.change(v, &changed, changes)
	if err := v.err(); err != nil {
		return nil, err
	}
	*nb = changed
	c.record(c.user, "nodebalancer_update", "notification", nb.entity())
	return c.renderNodeBalancer(nb), nil
}

func deleteNodeBalancer(c *call) (any, error) {
	nb, err := find(c, c.nodeBalancers)
	if err != nil {
		return nil, err
	}
	if len(nb.Locks) > 0 {
		return nil, locked()
	}
	c.record(c.user, "nodebalancer_delete", "notification", c.removeNodeBalancer(nb.ID).entity())
	return object{}, nil
}

func listNodeBalancerTypes(c *call) (any, error) {
	price := func(region string, hourly, monthly float64) object {
		return object{"id": region, "hourly": hourly, "monthly": monthly}
	}
	return page(c, []object{{
		"id": "nodebalancer", "label": "NodeBalancer", "transfer": 0, "price": object{"hourly": 0.015, "monthly": 10.0},
		"region_prices": []object{price("id-cgk", 0.018, 12), price("br-gru", 0.021, 14)},
	}, {
		"id": "nodebalancer-pr100", "label": "Nodebalancer Premium", "transfer": 0, "price": object{"hourly": 0.225, "monthly": 150.0},
		"region_prices": []object{price("br-gru", 0.315, 210), price("id-cgk", 0.27, 180)},
	}}, asIs, nil)
}
