package nodebalancer

import (
	"context"
	"slices"
	"time"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
)

// create buys the NodeBalancer with its firewall, ports and backends in one call.
func (p *pass) create(ctx context.Context, c change, want wanted) error {
	options := api.NewNodeBalancer{NodeBalancerCreateOptions: linodego.NodeBalancerCreateOptions{
		Label: &want.label, Region: want.path.Region, Type: want.plan, Tags: want.tags, ClientConnThrottle: &want.throttle, FirewallID: want.wall.id(),
	}}
	if p.spec.ReservedIPv4 != "" {
		options.IPv4 = &p.spec.ReservedIPv4
	}
	var placed *links
	if at := want.backendSite; at != nil {
		options.VPCs, placed = []linodego.NodeBalancerVPCOptions{at.NodeBalancerVPCOptions}, &links{Backend: link{Subnet: at.SubnetID}}
		if !at.IPv4RangeAutoAssign {
			placed.Backend.IPv4 = at.IPv4Range
		}
	}
	if at := want.frontendSite; at != nil {
		// The API may ignore the field, so no port is opened until the links have been read back.
		options.FrontendVPCs, placed, c.ports = []linodego.NodeBalancerVPCOptions{at.NodeBalancerVPCOptions}, nil, nil
	}
	for _, port := range c.ports {
		options.Configs = append(options.Configs, portOptions(port.port, port.members, want))
	}
	created, err := p.send(ctx, options)
	if err != nil {
		return p.learnFrom(err, c, want)
	}
	p.have, p.confirmed, p.wallRead = &balancer{header: headerFrom(*created), seenBy: p.record.User}, true, true
	p.record.settle(created.ID)
	p.record.Links = placed
	p.noteAttached(want.wall)
	for _, made := range c.ports {
		opened := port{PortKey: made.port.PortKey, settings: made.port.Settings, members: made.members}
		p.have.ports = append(p.have.ports, opened)
		p.noteUpload(opened, made.port.Certificate)
	}
	// The reply lacks the fingerprints. Left unread, they cost at most one more upload.
	if len(p.record.Certificates) > 0 && p.rereadPorts(ctx) == nil {
		for _, made := range c.ports {
			if opened := p.have.port(made.port.PortKey); opened != nil {
				p.noteUpload(*opened, made.port.Certificate)
			}
		}
	}
	return nil
}

func labelTaken(err error) bool {
	return slices.ContainsFunc(api.Reasons(err), func(reason linodego.APIErrorReason) bool { return reason.Field == "label" })
}

// send notes the attempt on the Service first, so that after a crash or a lost reply it is known that one may exist.
func (p *pass) send(ctx context.Context, options api.NewNodeBalancer) (*linodego.NodeBalancer, error) {
	user, err := p.client.User(ctx)
	if err != nil {
		return nil, err
	}
	before := p.record.Creating
	p.record.User, p.record.Creating = user.UID, time.Now().UTC().Truncate(time.Second)
	if err := p.save(ctx); err != nil {
		p.record.Creating = before
		return nil, err
	}
	created, err := p.client.CreateNodeBalancer(ctx, options)
	if labelTaken(err) {
		// The label is well formed, so it is taken: the next pass finds that NodeBalancer, or says that it cannot.
		p.record.Hidden = true
	} else if api.Refused(err) {
		p.record.Creating = before
	}
	return created, err
}

// learnFrom turns a refusal of one backend or one port into another try without it.
func (p *pass) learnFrom(err error, c change, want wanted) error {
	if p.noteRefusals(err, want, func(port, backend int) *member {
		if sent := at(c.ports, port); sent != nil {
			return at(sent.members, backend)
		}
		return nil
	}) {
		return errRethink
	}
	var blamed []change
	for _, reason := range api.Reasons(err) {
		if i, _, _ := fieldPath(reason.Field); at(c.ports, i) != nil && !slices.ContainsFunc(blamed, func(b change) bool { return b.Target == c.ports[i].Target }) {
			blamed = append(blamed, c.ports[i])
		}
	}
	if api.Is(err, api.Rejected) && !p.record.Hidden {
		// UDP is offered on some accounts and plans only, and a clash of numbers may be laid at either port's door.
		if udp := slices.DeleteFunc(slices.Clone(c.ports), func(port change) bool { return !port.port.UDP }); len(udp) > 0 && len(udp) < len(c.ports) {
			blamed = udp
		}
	}
	if len(blamed) == 0 || len(blamed) == len(c.ports) {
		return err
	}
	for _, port := range blamed {
		p.deferred = append(p.deferred, port.port.PortKey)
	}
	return errRethink
}
