package loadbalancer

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/spec"
)

func privateIPIn(lb *schema.LoadBalancer, network int64) string {
	for _, attachment := range lb.PrivateNet {
		if attachment.Network == network {
			return attachment.IP
		}
	}
	return ""
}

func (s state) attached() bool { return privateIPIn(s.lb, s.network) != "" }

// inOthersNetwork is true of an adopted load balancer that someone else has put in another network. It can be in only one.
func (s state) inOthersNetwork() bool {
	return s.network != 0 && len(s.lb.PrivateNet) > 0 && !s.attached() && !wholly(s.lb)
}

func checkNetwork(j *job, s state) []cloud.Problem {
	if !s.inOthersNetwork() || !s.private && !j.Spec.PrivateIPv4.IsValid() {
		return nil
	}
	return []cloud.Problem{{
		Reason: "LoadBalancerInAnotherNetwork",
		Cause: fmt.Sprintf("The adopted %s is in network %d, so it cannot reach the Nodes privately", s.Title,
			s.lb.PrivateNet[0].Network),
		Fix: "detach it from that network, or drop " + spec.Prefix + "use-private-ip",
	}}
}

// joinNetwork puts the load balancer in the cluster's network, at the address that is asked for.
func (f differ) joinNetwork() []step {
	asked, has := f.job.Spec.PrivateIPv4, privateIPIn(f.lb, f.network)
	if f.network == 0 || f.inOthersNetwork() || has != "" && (!asked.IsValid() || asked.String() == has) {
		return nil
	}
	if bad := f.job.Spec.Values.Bad; bad("private-ipv4") || bad("private-subnet-ip-range") {
		return nil
	}
	body := schema.LoadBalancerActionAttachToNetworkRequest{Network: f.network}
	if asked.IsValid() {
		body.IP = new(asked.String())
	} else if subnet := f.job.Spec.PrivateSubnet; subnet.IsValid() {
		body.IPRange = new(subnet.String())
	}
	attach := f.change(balancer.Update, "network", fmt.Sprint("attach it to network ", f.network),
		f.start(f.lb, action{command: "attach_to_network", body: body}))
	if len(f.lb.PrivateNet) > 0 {
		attach = f.leaveNetwork()
	}
	// Checked first, since leaving the network cannot be taken back.
	attach.Foresee = func(ctx context.Context) error { return f.checkPrivateAddress(ctx, f.job.Spec.Spec, f.network) }
	do := attach.Do
	attach.Do = func(ctx context.Context, s state) (state, error) {
		if err := attach.Foresee(ctx); err != nil {
			return s, err
		}
		return do(ctx, s)
	}
	return []step{attach}
}

// leaveNetwork is the first half of a move to another network or address. The next round attaches it.
func (f differ) leaveNetwork() step {
	old := f.lb.PrivateNet[0]
	detail := fmt.Sprintf("detach it from network %d, where it is %s, and attach it to network %d", old.Network, old.IP,
		f.network)
	leave := f.change(balancer.Update, "network", detail, f.start(f.lb, action{
		command: "detach_from_network", body: schema.LoadBalancerActionDetachFromNetworkRequest{Network: old.Network},
	}))
	leave.Disruption = "its private address goes, and its private targets are gone until they are added again"
	return leave
}

// checkPrivateAddress refuses an address or a subnet that the network cannot give.
func (d *driver) checkPrivateAddress(ctx context.Context, asked spec.Spec, networkID int64) error {
	ip, wanted := asked.PrivateIPv4, asked.PrivateSubnet
	if networkID == 0 || !ip.IsValid() && !wanted.IsValid() {
		return nil
	}
	lately := time.Now().Add(-lookupAge)
	network, err := d.servers.Network.Since(ctx, lately)
	if err != nil {
		return err
	}
	refuse := func(format string, args ...any) error {
		return balancer.Refuse("PrivateAddressUnavailable",
			"correct "+spec.Prefix+"private-ipv4 or private-subnet-ip-range", format, args...)
	}
	suits := func(subnet schema.NetworkSubnet) bool {
		prefix, _ := netip.ParsePrefix(subnet.IPRange)
		return subnet.Type != "vswitch" && (prefix.Contains(ip) || !ip.IsValid() && prefix == wanted)
	}
	switch {
	case slices.ContainsFunc(network.Subnets, suits):
	case ip.IsValid():
		return refuse("No cloud subnet of network %s holds %s", network.Name, ip)
	default:
		return refuse("Network %s has no cloud subnet %s", network.Name, wanted)
	}
	holder, err := d.holderOf(ctx, ip, networkID, lately)
	if holder != "" {
		return refuse("The address %s is that of %s", ip, holder)
	}
	return err
}

// holderOf names what has an address in the network, if anything does.
func (d *driver) holderOf(ctx context.Context, ip netip.Addr, network int64, since time.Time) (string, error) {
	if !ip.IsValid() {
		return "", nil
	}
	servers, err := d.servers.Catalog.Since(ctx, since)
	if err != nil {
		return "", err
	}
	for _, server := range servers.ByID {
		if slices.Contains(server.Private[network], ip) {
			return fmt.Sprint("server ", server.ID), nil
		}
	}
	balancers, err := d.inventory.list(ctx, balancer.Filter{Since: since})
	for _, b := range balancers {
		if slices.Contains(b.Addresses, ip.String()) {
			return b.Title, nil
		}
	}
	return "", err
}

// enablePublic comes before the targets, which may be reached through that interface.
func (f differ) enablePublic() []step {
	if asked := f.job.Spec.PublicDisabled; asked == nil || *asked || f.lb.PublicNet.Enabled {
		return nil
	}
	enable := f.change(balancer.Update, "public interface", "enable its public interface",
		f.start(f.lb, action{command: "enable_public_interface", body: struct{}{}}))
	enable.Widens = f.Title + " opens to the Internet"
	return []step{enable}
}

// disablePublic comes after the targets, which must all be private by then.
func (f differ) disablePublic() []step {
	if !isOn(f.job.Spec.PublicDisabled) || !f.lb.PublicNet.Enabled || !f.private {
		return nil
	}
	disable := f.change(balancer.Update, "public interface", "disable its public interface",
		f.start(f.lb, action{command: "disable_public_interface", body: struct{}{}}))
	if len(f.lb.Services) > 0 {
		disable.Disruption = "its public addresses stop answering"
	}
	return []step{disable}
}
