package nodebalancer

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// The Nodes also run things that are no Service, such as the API server. A wider range may hold those, so only the default counts.
const firstNodePort, lastNodePort = 30000, 32767

func inNodePortRange(port uint16) bool { return port >= firstNodePort && port <= lastNodePort }

func hasNodePort(service *v1.Service, port uint16) bool {
	return slices.ContainsFunc(service.Spec.Ports, func(p v1.ServicePort) bool { return p.NodePort == int32(port) })
}

// nodeAddresses returns where a NodeBalancer would reach each of the Nodes. That goes by its region and its subnet, since private
// addresses repeat. Certain is false if a Node could not be checked.
func (m *Manager) nodeAddresses(ctx context.Context, o observed, nodes []*v1.Node) (addresses map[netip.Addr]bool, certain bool, err error) {
	attached := &ownership.VPCAttachments{}
	if o.kinds().InVPC {
		if attached, err = m.placer.Attachments(ctx, o.ID); err != nil {
			return nil, false, err
		}
	}
	path := m.placer.Existing(ctx, spec.Spec{Invalid: true}, o.Summary, *attached, o.kinds()).Path
	addresses, certain = map[netip.Addr]bool{}, len(nodes) > 0
	for _, verdict := range m.pool.Verdicts(ctx, nodes, path) {
		addresses[verdict.Addr], certain = verdict.Addr.IsValid(), certain && !verdict.Failed
	}
	return addresses, certain, nil
}

// disconnect removes backends from a NodeBalancer that no Service is to serve any more, because Kubernetes gives
// their nodePorts to other Services. A port that has no other backend goes whole, which takes one call.
func (r *removal) disconnect(ctx context.Context, o observed, goes func(member) bool) error {
	for _, p := range o.ports {
		going := slices.DeleteFunc(slices.Clone(p.members), func(m member) bool { return !goes(m) })
		change := cloud.Change{
			Action: cloud.Delete, Target: fmt.Sprintf("%s of %s", p.PortKey, o.Summary), Disruption: "its connections are cut",
		}
		if len(going) > 0 && len(going) == len(p.members) {
			change.Details = []string{fmt.Sprintf("it leads to nodePort %d, which another Service may get", going[0].port)}
			if err := r.writeTo(ctx, o.Summary, change, func() error { return cloudapi.Deleted(r.client.DeletePort(ctx, o.ID, p.id)) }); err != nil {
				return err
			}
			continue
		}
		for _, m := range going {
			change.Action, change.Details = cloud.Update, []string{fmt.Sprintf("remove backend %s at %s", m.target.Value().label, m.address())}
			if err := r.writeTo(ctx, o.Summary, change, func() error { return r.client.DeleteBackend(ctx, o.ID, p.id, m.id) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// disconnectOwn is for a NodeBalancer that outlives its Service's use of it. One that the Service never published may lead elsewhere.
func (r *removal) disconnectOwn(ctx context.Context, claim ownership.Claim, nb api.Summary) error {
	if r.writing {
		// The list of ports may lack one that was just made.
		observed{writtenAt: r.writtenAt}.awaitLag(ctx)
	}
	o, err := r.manager.readPorts(ctx, observed{Summary: nb})
	if err != nil {
		return err
	}
	if claim.Shows(nb) {
		return r.disconnect(ctx, o, func(member) bool { return true })
	}
	nodes, _, err := r.manager.nodeAddresses(ctx, o, r.nodes)
	if err != nil {
		return err
	}
	return r.disconnect(ctx, o, func(m member) bool {
		return nodes[m.address().Addr()] && (inNodePortRange(m.port) || hasNodePort(claim.Service, m.port))
	})
}
