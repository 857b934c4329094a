package nodebalancer

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// describer implements cloud.Describer, apart from the driver, whose Ports is another.
type describer struct{ *Manager }

// Describer is the provider's cloud.Cloud.Describer.
func (m *Manager) Describer() cloud.Describer { return describer{m} }

// ChangeDelay is the time within which Linode documents that a change applies.
const ChangeDelay = time.Minute

func (m describer) Ports(ctx context.Context, request cloud.Request) ([]cloud.Port, error) {
	ctx = m.client.Token.Pin(cloudapi.WithShare(ctx, cloudapi.Prompt))
	j, err := m.engine.Find(ctx, request)
	if err != nil || j.Balancer.ID == 0 {
		return nil, err
	}
	ports, _, err := m.describePorts(ctx, j)
	return ports, err
}

func (m describer) Describe(ctx context.Context, request cloud.Request) (*cloud.Description, error) {
	ctx = m.client.Token.Pin(cloudapi.WithShare(ctx, cloudapi.Prompt))
	j, err := m.engine.Find(ctx, request)
	if err != nil || j.Balancer.ID == 0 {
		return nil, err
	}
	nb := summaryOf(j.Balancer)
	d := &cloud.Description{
		Name: nb.String(), Summary: fmt.Sprintf("%s, %s, in %s", nb.Label, nb.Type, nb.Region),
		Link: fmt.Sprint("https://cloud.linode.com/nodebalancers/", nb.ID),
	}
	// A token needs no scope for firewalls until a Service asks for one, so this failing is no fault of the Service's.
	attached, firewallErr := m.keeper(j).Attached(ctx, nb.ID)
	if d.Firewall = firewall.Describe(attached); firewallErr != nil {
		d.Firewall = []string{"unknown. " + cloud.AsProblem(firewallErr, "").Cause}
	}
	var s state
	if d.Ports, s, err = m.describePorts(ctx, j); err != nil {
		return d, err
	}
	admits := attached.Admissions()
	for i, p := range s.ports {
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
	if s, err = m.place(ctx, j, s); err == nil && j.Spec.obstacle == nil {
		d.LeftOut = m.engine.LeftOut(ctx, j, s)
	}
	return d, nil
}

func (m describer) describePorts(ctx context.Context, j *job) (described []cloud.Port, s state, err error) {
	s.Summary = summaryOf(j.Balancer)
	configs, err := m.client.Ports(ctx, s.ID)
	if err != nil {
		return nil, s, cloudapi.Explain(err, "The ports of %s cannot be read", s.Summary)
	}
	slices.SortFunc(configs, func(a, b linodego.NodeBalancerConfig) int { return comparePorts(portFrom(a), portFrom(b).PortKey) })
	nodesAt := m.locator.Namer(j.Request)
	for _, config := range configs {
		p := portFrom(config)
		listed, err := m.client.Backends(ctx, s.ID, config.ID)
		if err != nil {
			return nil, s, cloudapi.Explain(err, "The backends of %s of %s cannot be read", p.PortKey, s.Summary)
		}
		one := cloud.Port{Name: p.String(), Summary: summarise(p.settings), Undrainable: p.UDP, Backends: []cloud.Backend{}}
		if p.terminatesTLS() {
			one.Certificate = fmt.Sprintf("certificate for %s, SHA-1 %s", config.SSLCommonName, config.SSLFingerprint)
		}
		for _, raw := range listed {
			b := backendFrom(raw, p.PortKey)
			for _, node := range nodesAt(ctx, b.address().Addr(), raw.Label) {
				one.Backends = append(one.Backends, describeBackend(raw, node))
			}
			p.backends = append(p.backends, b)
		}
		if len(p.backends) > 0 {
			one.Summary = strings.Replace(one.Summary, ",", fmt.Sprintf(" to nodePort %d,", p.backends[0].nodePort), 1)
		}
		described, s.ports = append(described, one), append(s.ports, p)
	}
	return described, s, nil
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

func describeBackend(raw api.Backend, node string) cloud.Backend {
	b := cloud.Backend{Node: node, Address: raw.Address, Mode: string(raw.Mode), State: stateOf(raw.Mode)}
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
