package hetznertest

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

// The values of [Target.Type].
const (
	TargetServer   = "server"
	TargetSelector = "label_selector"
	TargetIP       = "ip"
)

// Target is where a load balancer sends the traffic of all its services.
type Target struct {
	Type         string
	Server       int64
	Selector     string
	IP           string
	UsePrivateIP bool
	Added        time.Time
}

func (t Target) sameAs(other Target) bool {
	return t.Server == other.Server && t.Selector == other.Selector && t.IP == other.IP
}

// private reports whether the target is reached through the load balancer's network.
func (t Target) private() bool {
	ip, _ := netip.ParseAddr(t.IP)
	return t.UsePrivateIP || ip.IsPrivate()
}

type targetRequest struct {
	Type         string
	Server       struct{ ID int64 }
	Selector     struct{ Selector string } `json:"label_selector"`
	IP           struct{ IP string }
	UsePrivateIP bool `json:"use_private_ip"`
}

func (r targetRequest) target() (Target, error) {
	t := Target{Type: r.Type, UsePrivateIP: r.UsePrivateIP, Added: time.Now()}
	switch r.Type {
	case TargetServer:
		t.Server = r.Server.ID
		return t, require(t.Server != 0, "server", "is required")
	case TargetSelector:
		t.Selector = r.Selector.Selector
		_, err := parseSelector(t.Selector)
		return t, cmp.Or(err, within("label_selector", len(t.Selector), 1, 1000))
	case TargetIP:
		ip, err := netip.ParseAddr(r.IP.IP)
		t.IP = ip.String()
		return t, cmp.Or(
			require(err == nil, "ip", "is not an IP address"),
			require(!t.UsePrivateIP, "use_private_ip", "is not for the type ip"),
		)
	}
	return t, invalid("type", "is not a type of target")
}

func (p *Project) addTarget(lb *LoadBalancer, r targetRequest) error {
	t, err := r.target()
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(lb.Targets, t.sameAs):
		return unprocessable("target_already_defined", "the load balancer already has the target")
	case t.private() && lb.Network == 0:
		return notAttached()
	case !t.private() && !lb.Public:
		return unprocessable("load_balancer_public_interface_disabled", "the load balancer has no public interface")
	case t.Type == TargetServer:
		err = p.checkServerTarget(lb, t)
	case t.Type == TargetIP:
		err = p.checkIPTarget(lb, netip.MustParseAddr(t.IP))
	}
	lb.Targets = append(lb.Targets, t)
	return cmp.Or(err, p.checkFits(lb))
}

func (p *Project) checkServerTarget(lb *LoadBalancer, t Target) error {
	noPrivate, noPublic := "resolve_cloud_private_targets_error", "resolve_cloud_public_targets_error"
	if p.sim.quirks.OlderTargetErrors {
		noPrivate, noPublic = "server_not_attached_to_network", "missing_ipv4"
	}
	s, err := p.servers.find(t.Server)
	switch {
	case err != nil:
		return err
	case !p.inReach(lb, s):
		return invalid("server", "is in another network zone")
	case p.addressOf(lb, t) != "":
		return nil
	case t.UsePrivateIP:
		return unprocessable(noPrivate, "the server is not in the load balancer's network")
	}
	return unprocessable(noPublic, "the server has no public IPv4 address")
}

func (p *Project) inReach(lb *LoadBalancer, s *Server) bool {
	return p.sim.quirks.TargetsInAnyZone || locationNamed(s.Location).zone == locationNamed(lb.Location).zone
}

func (p *Project) checkIPTarget(lb *LoadBalancer, ip netip.Addr) error {
	if !ip.IsPrivate() {
		if p.sim.Robot.owns(ip) {
			return nil
		}
		return unprocessable("ip_not_owned", "the address is not that of one of the owner's dedicated servers")
	}
	switch n := p.networks.items[lb.Network]; {
	case n.behindVSwitch(ip):
		return nil
	case slices.ContainsFunc(n.Subnets, func(s Subnet) bool { return s.Type == vSwitch }):
		return unprocessable("ip_not_in_vswitch_subnet", "the address is not in the network's vSwitch subnet")
	}
	return unprocessable("network_has_no_vswitch_subnet", "the address is private, but the network has no vSwitch subnet")
}

// addressOf returns where a server or IP target is reached, or nothing if it cannot be.
func (p *Project) addressOf(lb *LoadBalancer, t Target) string {
	switch s := p.servers.items[t.Server]; {
	case s == nil:
		return t.IP
	case t.UsePrivateIP:
		return s.PrivateIP(lb.Network)
	default:
		return s.PublicIPv4
	}
}

// expand turns a label selector into the servers that it selects and can reach. Any other target is itself.
func (p *Project) expand(lb *LoadBalancer, t Target) []Target {
	if t.Type != TargetSelector {
		return []Target{t}
	}
	var selected []Target
	selector := must(parseSelector(t.Selector))
	for _, s := range p.servers.all() {
		one := Target{Type: TargetServer, Server: s.ID, UsePrivateIP: t.UsePrivateIP, Added: t.Added}
		if selector.Matches(labels.Set(s.Labels)) && p.inReach(lb, s) && p.addressOf(lb, one) != "" {
			selected = append(selected, one)
		}
	}
	return selected
}

func (p *Project) expandTargets(lb *LoadBalancer) []Target {
	var all []Target
	for _, t := range lb.Targets {
		all = append(all, p.expand(lb, t)...)
	}
	return all
}

func (p *Project) renderTarget(lb *LoadBalancer, t Target) object {
	switch t.Type {
	case TargetSelector:
		return object{"type": t.Type, "label_selector": object{"selector": t.Selector}, "use_private_ip": t.UsePrivateIP,
			"targets": each(p.expand(lb, t), func(one Target) object { return p.renderTarget(lb, one) })}
	case TargetIP:
		return object{"type": t.Type, "ip": object{"ip": t.IP}, "health_status": p.renderHealth(lb, t)}
	}
	return object{"type": t.Type, "server": object{"id": t.Server}, "use_private_ip": t.UsePrivateIP,
		"health_status": p.renderHealth(lb, t)}
}

func addTarget(c *call) (any, error) { return changeBalancer(c, c.command(), c.addTarget) }

func removeTarget(c *call) (any, error) {
	return changeBalancer(c, c.command(), func(lb *LoadBalancer, r targetRequest) error {
		t, err := r.target()
		if err == nil && !slices.ContainsFunc(lb.Targets, t.sameAs) {
			return notFound("target")
		}
		lb.Targets = slices.DeleteFunc(lb.Targets, t.sameAs)
		return err
	})
}
