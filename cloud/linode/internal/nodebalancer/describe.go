package nodebalancer

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/backend"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// DrainDelay implements cloud.Describer. Linode documents that a change of mode applies within it.
func (*Manager) DrainDelay() time.Duration { return time.Minute }

// Ports implements cloud.Describer.
func (m *Manager) Ports(ctx context.Context, request cloud.Request) ([]cloud.Port, error) {
	ctx = cloudapi.WithShare(ctx, cloudapi.Prompt)
	nb, _, err := m.findOwn(ctx, request)
	if nb.ID == 0 || err != nil {
		return nil, err
	}
	ports, _, err := m.describePorts(ctx, request, nb)
	return ports, err
}

// Describe implements cloud.Describer.
func (m *Manager) Describe(ctx context.Context, request cloud.Request) (*cloud.Description, error) {
	ctx = cloudapi.WithShare(ctx, cloudapi.Prompt)
	nb, record, err := m.findOwn(ctx, request)
	if nb.ID == 0 || err != nil {
		return nil, err
	}
	d := &cloud.Description{
		Name: nb.String(), Summary: fmt.Sprintf("%s, %s, in %s", nb.Label, nb.Type, nb.Region),
		Link: fmt.Sprint("https://cloud.linode.com/nodebalancers/", nb.ID),
	}
	asked := spec.Read(request.Service, m.config.Defaults, record.Adopted)
	// A token needs no scope for firewalls until a Service asks for one, so this failing is no fault of the Service's.
	attached, firewallErr := m.keeper(request.Service.UID, asked, record).Attached(ctx, nb.ID)
	if d.Firewall = firewall.Describe(attached); firewallErr != nil {
		d.Firewall = []string{"unknown. " + cloud.AsProblem(firewallErr, "").Cause}
	}
	var o observed
	if d.Ports, o, err = m.describePorts(ctx, request, nb); err != nil {
		return d, err
	}
	admits := attached.Admissions()
	for i, p := range o.ports {
		switch {
		case p.UDP:
			d.Ports[i].Clients = "anyone, since its firewall filters only TCP"
		case firewallErr == nil:
			d.Ports[i].Clients = admits(access.Port(p.PortKey)).String()
		}
		if addr, _ := netip.ParseAddr(nb.IPv4); addr.IsPrivate() && d.Ports[i].Clients != "" {
			d.Ports[i].Clients = "within its VPC, " + d.Ports[i].Clients
		}
	}
	// What keeps it from being placed is among the plan's problems.
	if at, err := m.place(ctx, request, asked, o, m.finder(request, asked, record).Claim, &record); err == nil {
		candidates := m.pool.Candidates(ctx, request, at.Path, asked.Selector)
		d.LeftOut = maps.Clone(candidates.Excluded)
		for _, verdict := range backend.Choose(*candidates, nil, cloud.Drain{}, o.backends(), spec.MostPremiumBackends).LeftOut {
			d.LeftOut[verdict.Node] = verdict.Fault.Cause
		}
	}
	return d, nil
}

func (m *Manager) findOwn(ctx context.Context, request cloud.Request) (api.Summary, ownership.Record, error) {
	journal, err := ownership.Open(request.Record, nil)
	if err != nil {
		return api.Summary{}, ownership.Record{}, fmt.Errorf("the LoadBalancerRecorded condition cannot be read: %w", err)
	}
	finder := m.finder(request, spec.Read(request.Service, m.config.Defaults, journal.Adopted), journal.Record)
	nb, err := finder.FindOwn(m.client.Token.Pin(ctx), &journal.Record)
	return nb, journal.Record, err
}

func (m *Manager) describePorts(ctx context.Context, request cloud.Request, nb api.Summary) (described []cloud.Port, o observed, err error) {
	configs, err := m.client.Ports(ctx, nb.ID)
	if err != nil {
		return nil, o, cloudapi.Explain(err, "The ports of %s cannot be read", nb)
	}
	slices.SortStableFunc(configs, func(a, b linodego.NodeBalancerConfig) int { return a.Port - b.Port })
	nodesAt := m.pool.Namer(request)
	o.Summary = nb
	for _, config := range configs {
		p := portFrom(config)
		members, err := m.client.Backends(ctx, nb.ID, config.ID)
		if err != nil {
			return nil, o, cloudapi.Explain(err, "The backends of %s of %s cannot be read", p.PortKey, nb)
		}
		shown := cloud.Port{Name: p.String(), Summary: summarise(p.shown), Undrainable: p.UDP, Backends: []cloud.Backend{}}
		if config.Protocol == linodego.ProtocolHTTPS {
			shown.Certificate = fmt.Sprintf("certificate for %s, SHA-1 %s", config.SSLCommonName, config.SSLFingerprint)
		}
		for _, raw := range members {
			p.members = append(p.members, memberFrom(raw, p.PortKey))
			address, _ := netip.ParseAddrPort(raw.Address)
			for _, node := range nodesAt(ctx, address.Addr(), raw.Label) {
				shown.Backends = append(shown.Backends, describeBackend(raw, node))
			}
		}
		if len(p.members) > 0 {
			shown.Summary = strings.Replace(shown.Summary, ",", fmt.Sprintf(" to nodePort %d,", p.members[0].port), 1)
		}
		described, o.ports = append(described, shown), append(o.ports, p)
	}
	return described, o, nil
}

func summarise(s spec.Settings) string {
	text := fmt.Sprintf("%s, %s", s.Protocol, s.Algorithm)
	if s.ProxyProtocol != "" && s.ProxyProtocol != linodego.ProxyProtocolNone {
		text += fmt.Sprint(", PROXY protocol ", s.ProxyProtocol)
	}
	switch s.Check {
	case linodego.CheckNone:
		return text + ", no health check"
	case linodego.CheckHTTP, linodego.CheckHTTPBody:
		return fmt.Sprintf("%s, %s check of %s every %d s", text, s.Check, s.CheckPath, s.CheckInterval)
	}
	return fmt.Sprintf("%s, %s check every %d s", text, s.Check, s.CheckInterval)
}

// describeBackend counts the mode drain as serving, since stickiness still sends it new connections.
func describeBackend(raw api.Backend, node string) cloud.Backend {
	b := cloud.Backend{Node: node, Address: raw.Address, Mode: string(raw.Mode)}
	switch raw.Mode {
	case linodego.ModeReject:
		b.State = cloud.Leaving
	case linodego.ModeBackup:
		b.State = cloud.Standby
	}
	if status := strings.ToLower(raw.Status); status == "up" || status == "down" {
		b.Health = status
	}
	return b
}

// MonthlyCost implements cloud.Pricer.
func (m *Manager) MonthlyCost(ctx context.Context, product string) (float64, error) {
	prices, err := m.prices.Get(ctx, time.Hour)
	if err != nil {
		return 0, err
	}
	region, plan, _ := strings.Cut(product, "/")
	if cost := monthlyCost(prices, api.Summary{Region: region, Type: linodego.NodeBalancerPlanType(plan)}); cost != nil {
		return *cost, nil
	}
	return 0, fmt.Errorf("the API lists no price for the type %s", plan)
}
