package nodebalancer

import (
	"context"
	"slices"
	"time"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
)

// create makes the NodeBalancer with its firewall, ports and backends in one call.
func (w writer) create(ctx context.Context, o observed, d desired, c change) (observed, error) {
	firewallID, guarded := d.access.ForCreate(o.firewall)
	options := api.NewNodeBalancer{NodeBalancerCreateOptions: linodego.NodeBalancerCreateOptions{
		Label: &d.label, Region: d.Path.Region, Type: d.Type, Tags: d.tags, ClientConnThrottle: &d.throttle, FirewallID: firewallID,
	}}
	if d.reservedIPv4 != "" {
		options.IPv4 = &d.reservedIPv4
	}
	var attached *ownership.VPCAttachments
	if side := d.Backend; side.SubnetID != 0 {
		// The API takes backends in a subnet only if the NodeBalancer is in it, so success confirms this.
		options.VPCs, attached = []linodego.NodeBalancerVPCOptions{side.NodeBalancerVPCOptions}, &ownership.VPCAttachments{Backend: ownership.VPCAttachment{Subnet: side.SubnetID}}
		if !side.IPv4RangeAutoAssign {
			attached.Backend.IPv4 = side.IPv4Range
		}
	}
	if d.Frontend.SubnetID != 0 {
		// The API may ignore the field, so no port is opened until the attachments have been read back.
		options.FrontendVPCs, attached, c.ports = []linodego.NodeBalancerVPCOptions{d.Frontend.NodeBalancerVPCOptions}, nil, nil
	}
	for _, opened := range c.ports {
		config := portOptions(opened.port, port{})
		for _, m := range opened.members {
			config.Nodes = append(config.Nodes, memberOptions(m, d))
		}
		options.Configs = append(options.Configs, config)
	}
	created, err := w.send(ctx, options)
	if err != nil {
		o.stale.firewall = o.stale.firewall || cloudapi.Blames(err, "firewall_id")
		return o, w.learnFrom(err, d, c)
	}
	o = observed{Summary: created, firewall: guarded, seenBy: w.journal.User, readAt: time.Now(), firewallAt: time.Now(), fresh: parts{summary: true, firewall: true}}
	w.fence.noteRead(time.Now())
	w.journal.Settle(created.ID)
	w.journal.Attachments, w.journal.UserFirewall = attached, d.access.ID
	for _, opened := range c.ports {
		o.ports = append(o.ports, port{PortKey: opened.port.PortKey, shown: opened.port.Settings, members: opened.members})
		noteUpload(&w.journal.Record, o.ports[len(o.ports)-1], opened.port.Certificate)
	}
	if len(w.journal.Certificates) == 0 {
		return o, nil
	}
	// The reply lacks the fingerprints. Left unread, they cost at most one more upload.
	configs, _ := w.client.Ports(ctx, o.ID)
	for _, config := range configs {
		read := portFrom(config)
		if i := slices.IndexFunc(c.ports, func(opened change) bool { return opened.port.PortKey == read.PortKey }); i >= 0 {
			read.members = c.ports[i].members
			o = o.with(read)
			noteUpload(&w.journal.Record, read, c.ports[i].port.Certificate)
		}
	}
	return o, nil
}

// send notes the attempt on the Service first, so that after a crash or a lost reply it is known that one may exist.
func (w writer) send(ctx context.Context, options api.NewNodeBalancer) (created api.Summary, err error) {
	user, err := w.client.User(ctx)
	if err != nil {
		return created, err
	}
	r, before, now := &w.journal.Record, w.journal.Record, func() time.Time { return time.Now().UTC().Truncate(time.Second) }
	if !r.CreatePending() {
		r.Unanswered = 0
	}
	r.User, r.Creating, r.Sent, r.Unanswered = user.UID, now(), now(), r.Unanswered+1
	if err := w.journal.Save(ctx); err != nil {
		*r = before
		return created, err
	}
	created, err = w.client.CreateNodeBalancer(ctx, options)
	switch r.Sent = now(); {
	case cloudapi.Blames(err, "label"):
		// The label is well formed, so it is taken: the next sync finds that NodeBalancer, or says that it cannot.
		r.Hidden, r.Unanswered = true, r.Unanswered-1
	case cloudapi.Refused(err):
		r.Creating, r.Sent, r.Unanswered = before.Creating, before.Sent, before.Unanswered
	case cloudapi.Answered(err):
		r.Unanswered--
	}
	return created, err
}

// learnFrom turns a refusal of one backend or one port into another try without it.
func (w writer) learnFrom(err error, d desired, c change) error {
	if w.noteRefusals(err, d, func(port, backend int) []member {
		for _, sent := range at(c.ports, port) {
			return at(sent.members, backend)
		}
		return nil
	}) {
		return &errReplan{}
	}
	var named, udp []failure
	for i, sent := range c.ports {
		if slices.ContainsFunc(cloudapi.Reasons(err), func(reason cloudapi.Reason) bool { port, _, _ := fieldPath(reason.Field); return port == i }) {
			named = append(named, failure{change: sent})
		}
		if sent.port.UDP && cloudapi.Is(err, cloudapi.Rejected) && !w.journal.Hidden {
			udp = append(udp, failure{change: sent})
		}
	}
	// UDP is offered on some accounts and types only, and a clash of numbers may be blamed on either port.
	for _, blamed := range [][]failure{udp, named} {
		if len(blamed) > 0 && len(blamed) < len(c.ports) {
			return &errReplan{blamed}
		}
	}
	return err
}
