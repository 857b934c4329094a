package loadbalancer

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/server"
	"github.com/mooring-ccm/mooring/internal/address"
)

// ChangeDelay allows for a target that is gone from the list before the action that removes it has ended.
const ChangeDelay = 5 * time.Second

// Ports implements cloud.Describer. One list serves all the Services that a command asks about together.
func (m *Manager) Ports(ctx context.Context, request cloud.Request) ([]cloud.Port, error) {
	request.ListedSince = time.Now().Add(-time.Second)
	j, err := m.engine.Find(cloudapi.WithShare(ctx, cloudapi.Prompt), request)
	if err != nil || j.Balancer.ID == 0 {
		return nil, err
	}
	servers, err := m.driver.servers.Catalog.Settled(ctx)
	return describePorts(request, nativeOf(j.Balancer), servers, nil), err
}

// Describe implements cloud.Describer.
func (m *Manager) Describe(ctx context.Context, request cloud.Request) (*cloud.Description, error) {
	ctx = cloudapi.WithShare(ctx, cloudapi.Prompt)
	j, err := m.engine.Find(ctx, request)
	if err != nil || j.Balancer.ID == 0 {
		return nil, err
	}
	lb := nativeOf(j.Balancer)
	description := &cloud.Description{
		Name: j.Balancer.Title, Summary: fmt.Sprintf("%s, %s, in %s", lb.Name, lb.LoadBalancerType.Name, lb.Location.Name),
		Firewall: []string{"none, since " + unrestricted},
	}
	s, err := m.driver.Observe(ctx, j, state{})
	if err == nil {
		description.LeftOut = m.engine.LeftOut(ctx, j, s)
	}
	// Without the list, servers are shown by their IDs.
	servers, _ := m.driver.servers.Catalog.Settled(ctx)
	description.Ports = describePorts(request, lb, servers, s.certificates)
	return description, err
}

// describePorts leaves out the ports of an adopted load balancer that are someone else's.
func describePorts(
	request cloud.Request, lb *schema.LoadBalancer, servers *server.List, certificates []certificate,
) (ports []cloud.Port) {
	nodes := nodesByTarget(slices.Concat(request.Drain.Departing, request.Nodes))
	for t := range eachTarget(lb, true) {
		// Of an excluded Node a request has only the name.
		if servers != nil && servers.ByID[t.server] != nil && request.Excluded[servers.ByID[t.server].Name] != "" {
			nodes[t.addr()] = servers.ByID[t.server].Name
		}
	}
	for _, p := range portsOf(lb) {
		if !ownsPort(lb, p.ListenPort) {
			continue
		}
		shown := cloud.Port{
			Name: balancer.PortKey{Number: p.ListenPort}.String(), Summary: summary(p),
			Certificate: describeCertificates(p, certificates),
			Clients:     "anyone", Undrainable: true, Backends: []cloud.Backend{},
		}
		if !lb.PublicNet.Enabled {
			shown.Clients = "anyone in its private network"
		}
		for t, listing := range eachTarget(lb, true) {
			shown.Backends = append(shown.Backends, cloud.Backend{
				Node: nodes[t.addr()], Address: fmt.Sprint(reachedAt(t, lb, servers), ":", p.DestinationPort),
				Health: map[string]string{"healthy": "up", "unhealthy": "down"}[healthAt(listing, p.ListenPort).Status],
			})
		}
		ports = append(ports, shown)
	}
	return ports
}

func nodesByTarget(nodes []*v1.Node) map[netip.Addr]string {
	names := map[netip.Addr]string{}
	for _, node := range nodes {
		switch ref, err := server.RefOf(node); {
		case err != nil:
		case ref.Robot:
			for _, addr := range address.OfNode(node) {
				names[addr] = node.Name
			}
		default:
			names[target{server: ref.ID}.addr()] = node.Name
		}
	}
	return names
}

func reachedAt(t target, lb *schema.LoadBalancer, servers *server.List) string {
	if servers == nil || servers.ByID[t.server] == nil {
		return t.String()
	}
	found := servers.ByID[t.server]
	if t.private && len(lb.PrivateNet) > 0 && len(found.Private[lb.PrivateNet[0].Network]) > 0 {
		return found.Private[lb.PrivateNet[0].Network][0].String()
	}
	return found.PublicIPv4.String()
}

func describeCertificates(p port, all []certificate) string {
	var texts []string
	for _, id := range certificatesOn(&p) {
		text := fmt.Sprint("certificate ", id)
		if c := findCertificate(all, func(c certificate) bool { return c.ID == id }); c != nil {
			text = fmt.Sprintf("%s, until %s", strings.Join(c.DomainNames, " "), c.NotValidAfter.Format(time.DateOnly))
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, "; ")
}

// Verdicts says of each Node, for doctor, whether a Service with no annotations can have it as a target, and where.
func (m *Manager) Verdicts(ctx context.Context, nodes []*v1.Node) (map[string]string, map[string]netip.Addr) {
	s := state{private: isOn(m.driver.Parser.Read(&v1.Service{}).UsePrivateIP)}
	// Doctor reports a network that is missing.
	s.network, _ = m.driver.servers.Network.ID(ctx)
	verdicts, candidates := map[string]string{}, m.driver.Locate(ctx, s, nodes)
	for i, candidate := range candidates {
		verdicts[nodes[i].Name] = "no: " + candidate.Fault.Cause
		if candidate.Addr.IsValid() {
			verdicts[nodes[i].Name] = "yes, as " + targetAt(candidate.Addr, s.private).String()
		}
	}
	return verdicts, balancer.ReachedAt(nodes, candidates)
}

// Unused lists, for doctor, the leftovers among the load balancers that a controller has created.
func (m *Manager) Unused(ctx context.Context, cluster cloud.ClusterState) ([]cloud.Leftover, error) {
	all, err := m.driver.List(ctx, balancer.Filter{Since: time.Now().Add(-lookupAge)})
	if err != nil {
		return nil, cloudapi.Explain(err, "Leftovers cannot be looked for")
	}
	all = slices.DeleteFunc(slices.Clone(all), func(b balancer.Balancer) bool { return b.Marks.Origin == balancer.OriginUnmanaged })
	return m.engine.Survey(ctx, all, cluster, func(b balancer.Balancer) *float64 {
		lb := nativeOf(b)
		if price, err := m.driver.offer.price(ctx, lb.LoadBalancerType.Name, lb.Location.Name); err == nil {
			return &price
		}
		return nil
	})
}
