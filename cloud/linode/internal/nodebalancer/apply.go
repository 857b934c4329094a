package nodebalancer

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/backend"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
	"github.com/mooring-ccm/mooring/internal/words"
)

// writer makes one Service's changes.
type writer struct {
	client    *api.Client
	pool      *backend.Pool
	firewalls firewall.Keeper
	journal   *ownership.Journal
	fence     *fence
}

// applyInTurn makes one change while the NodeBalancer is the Service's, and notes if its outcome is unknown.
func (w writer) applyInTurn(ctx context.Context, o observed, d desired, c change) (_ observed, part []cloud.Change, err error) {
	err = w.fence.write(ctx, o.Summary, c.ownerTrusted(o), c.stage == claim, func() error {
		o, part, err = w.apply(ctx, o, d, c)
		return err
	})
	// A create is looked for by its label. The former owner of a NodeBalancer may have a write under way in another cluster.
	creates := c.kind == createBalancer || c.firewall.Kind == firewall.Create
	if _, called := errors.AsType[*cloudapi.Error](err); called && !cloudapi.Answered(err) && !creates || c.stage == claim && d.takesOver && err == nil {
		w.journal.OutcomeUnknown = time.Now().UTC().Truncate(time.Second)
	}
	return o, part, err
}

func (c change) ownerTrusted(o observed) time.Duration {
	existing, _ := o.port(c.port.PortKey)
	if len(existing.members) > 0 && existing.members[0].port == c.port.NodePort {
		return ownerTrustedForBackends
	}
	return ownerTrusted
}

// apply makes one change, and returns the NodeBalancer as the replies show it. With an error, it returns the part that was made.
func (w writer) apply(ctx context.Context, o observed, d desired, c change) (_ observed, part []cloud.Change, err error) {
	switch c.kind {
	case createBalancer:
		o, err = w.create(ctx, o, d, c)
	case updateBalancer:
		o, err = w.updateSummary(ctx, o, d)
	case renameBalancer:
		o, err = w.rename(ctx, o, d.name)
	case changeFirewall:
		o.firewall, err = w.firewalls.Apply(ctx, o.firewall, o.ID, c.firewall, w.journal)
		o.stale.firewall, o.firewallAt = o.stale.firewall || err != nil, time.Now()
	case deletePort:
		old, _ := o.port(c.port.PortKey)
		if err = cloudapi.Deleted(w.client.DeletePort(ctx, o.ID, old.id)); err == nil {
			o = o.without(old.PortKey)
		}
	default:
		o, part, err = w.writePort(ctx, o, d, c)
	}
	if !cloudapi.Refused(err) {
		o.writtenAt = time.Now()
	}
	// A rejection changes nothing. After any other failure, or a sign that memory is wrong, only this port is read again.
	if _, replan := errors.AsType[*errReplan](err); c.port.Number != 0 && err != nil && !replan && (!cloudapi.Refused(err) || cloudapi.Is(err, cloudapi.NotFound) || cloudapi.Blames(err, "port")) {
		if p, exists := o.port(c.port.PortKey); exists {
			p.stale = true
			o = o.with(p)
		}
		o.stale.ports = true
	}
	return o, part, err
}

func (w writer) updateSummary(ctx context.Context, o observed, d desired) (observed, error) {
	options := linodego.NodeBalancerUpdateOptions{ClientConnThrottle: &d.throttle}
	if len(diffTags(o.Tags, d.tags)) > 0 {
		options.Tags = d.tags
	}
	updated, err := w.client.UpdateNodeBalancer(ctx, o.ID, options)
	if err == nil {
		o.Summary = updated
	} else if user := cmp.Or(o.seenBy, "unknown"); cloudapi.Is(err, cloudapi.Forbidden) && options.Tags != nil && w.journal.TagsRefused != user {
		// A user who may not write tags may still write all else. Where the tag is needed, the next try fails for good.
		w.journal.TagsRefused, err = user, &errReplan{}
	}
	return o, err
}

func (w writer) writePort(ctx context.Context, o observed, d desired, c change) (_ observed, part []cloud.Change, err error) {
	known, _ := o.port(c.port.PortKey)
	var reply *linodego.NodeBalancerConfig
	switch c.kind {
	case editMembers:
		o, err = w.editMembers(ctx, o, d, c)
		return o, nil, err
	case createPort:
		reply, err = w.client.CreatePort(ctx, o.ID, portOptions(c.port, known))
	case updatePort:
		reply, err = w.client.UpdatePort(ctx, o.ID, known.id, portOptions(c.port, known))
	default:
		reply, err = w.client.RebuildPort(ctx, o.ID, known.id, rebuildOptions(c, known, d))
		if w.noteRefusals(err, d, func(_, i int) []member { return at(c.members, i) }) {
			return o, nil, &errReplan{}
		}
		if edits := len(c.add) + len(c.reset) + len(c.remove); cloudapi.Is(err, cloudapi.Rejected) {
			// The API may dislike a setting or a backend that stays. Neither should hold back the other backends.
			if o, err = w.editMembers(ctx, o, d, c); err != nil {
				return o, nil, err
			}
			return o, []cloud.Change{{Action: c.Action, Target: c.Target, Details: c.Details[len(c.Details)-edits:]}}, &errReplan{}
		}
	}
	if err != nil {
		return o, nil, err
	}
	written := portFrom(*reply)
	if c.kind != createPort {
		written.members = c.members
	}
	o = o.with(written)
	noteUpload(&w.journal.Record, written, c.port.Certificate)
	if c.kind == createPort {
		// The API ignores backends that are sent with a new port.
		if fill, differs := diffPort(o, c.port, d); differs {
			if err = w.fence.confirm(ctx, o.Summary, ownerTrusted); err == nil {
				o, _, err = w.writePort(ctx, o, d, fill)
			}
			if err != nil {
				return o, []cloud.Change{{Action: c.Action, Target: c.Target}}, err
			}
		}
	} else if kept := diffSettings(c.port.Settings, written.shown.Effective()); len(kept) > 0 {
		return o, nil, cloud.Problem{Reason: string(cloudapi.Rejected), Cause: "The API did not take every setting of " + c.Target + ", but changed " + words.Some(kept), Fix: "ask for what it shows"}
	}
	return o, nil, nil
}

// editMembers makes one call for each backend, adding before it removes.
func (w writer) editMembers(ctx context.Context, o observed, d desired, c change) (observed, error) {
	p, _ := o.port(c.port.PortKey)
	p.members = append(make([]member, 0, len(p.members)+len(c.add)), p.members...)
	for _, m := range c.add {
		if err := w.fence.confirm(ctx, o.Summary, c.ownerTrusted(o)); err != nil {
			return o.with(p), err
		}
		created, err := w.client.CreateBackend(ctx, o.ID, p.id, memberOptions(m, d))
		if w.noteRefusals(err, d, func(int, int) []member { return []member{m} }) {
			err = &errReplan{}
		}
		if err != nil {
			return o.with(p), err
		}
		m.id = created.ID
		p.members = append(p.members, m)
	}
	var failed error
	for _, m := range c.reset {
		_, err := w.client.UpdateBackend(ctx, o.ID, p.id, m.id, linodego.NodeBalancerNodeUpdateOptions(memberOptions(m, d)))
		if cloudapi.Blames(err, "address") {
			// No Linode has the address any more. A backend that is leaving then goes at once.
			w.pool.Refuse(d.Path, m.address().Addr(), cloudapi.Reasons(err)[0].Reason)
			failed = cmp.Or[error](failed, &errReplan{})
		} else if failed = cmp.Or(err, failed); err == nil {
			p.members[slices.IndexFunc(p.members, func(other member) bool { return other.id == m.id })] = m
		} else if !cloudapi.Is(err, cloudapi.Rejected) {
			return o.with(p), err
		}
	}
	for _, m := range c.remove {
		if err := w.client.DeleteBackend(ctx, o.ID, p.id, m.id); err != nil {
			return o.with(p), err
		}
		p.members = slices.DeleteFunc(p.members, func(other member) bool { return other.id == m.id })
	}
	return o.with(p), failed
}

// portOptions sends every field that applies: the API's defaults differ between its versions, and it may keep a field that is omitted.
func portOptions(p desiredPort, known port) linodego.NodeBalancerConfigCreateOptions {
	s := p.Settings.Complete(known.shown)
	options := linodego.NodeBalancerConfigCreateOptions{
		Port: p.Number, Protocol: s.Protocol, ProxyProtocol: s.ProxyProtocol, Algorithm: s.Algorithm, Stickiness: s.Stickiness,
		Check: s.Check, CheckPath: s.CheckPath, CheckBody: s.CheckBody, CheckInterval: s.CheckInterval,
		CheckTimeout: s.CheckTimeout, CheckAttempts: s.CheckAttempts, CheckPassive: &s.CheckPassive, CipherSuite: cmp.Or(known.cipher, linodego.CipherRecommended),
	}
	if p.UDP {
		options.UDPCheckPort, options.CipherSuite = &s.UDPCheckPort, ""
	}
	if p.Certificate != nil && s.Protocol == linodego.ProtocolHTTPS {
		options.SSLCert, options.SSLKey = p.Certificate.Chain, p.Certificate.Key
	}
	return options
}

func memberOptions(m member, d desired) linodego.NodeBalancerNodeCreateOptions {
	t := m.target.Value()
	options := linodego.NodeBalancerNodeCreateOptions{Address: m.address().String(), Label: t.label, Weight: t.weight, Mode: t.mode}
	if t.inVPC {
		options.SubnetID = d.Path.SubnetID()
	}
	return options
}

// rebuildOptions carries the ID of every backend that stays. Without them the NodeBalancer reloads, and drops connections.
func rebuildOptions(c change, known port, d desired) linodego.NodeBalancerConfigRebuildOptions {
	o := portOptions(c.port, known)
	options := linodego.NodeBalancerConfigRebuildOptions{
		Port: o.Port, Protocol: o.Protocol, ProxyProtocol: o.ProxyProtocol, Algorithm: o.Algorithm, Stickiness: o.Stickiness,
		Check: o.Check, CheckPath: o.CheckPath, CheckBody: o.CheckBody, CheckInterval: o.CheckInterval,
		CheckTimeout: o.CheckTimeout, CheckAttempts: o.CheckAttempts, CheckPassive: o.CheckPassive,
		UDPCheckPort: o.UDPCheckPort, CipherSuite: o.CipherSuite, SSLCert: o.SSLCert, SSLKey: o.SSLKey,
	}
	for _, m := range c.members {
		options.Nodes = append(options.Nodes, linodego.NodeBalancerConfigRebuildNodeOptions{ID: m.id, NodeBalancerNodeCreateOptions: memberOptions(m, d)})
	}
	return options
}

// The API names what it refuses by a path such as configs[0].nodes[2].address.
var refusedField = regexp.MustCompile(`(?s)^(?:configs\[(\d+)\]\.?)?(?:nodes\[(\d+)\]\.)?(.*)$`)

// fieldPath splits a path into the port's index, the backend's index (each -1 if absent) and the field.
func fieldPath(path string) (port, backend int, field string) {
	parts := refusedField.FindStringSubmatch(path)
	port, _ = strconv.Atoi(cmp.Or(parts[1], "-1"))
	backend, _ = strconv.Atoi(cmp.Or(parts[2], "-1"))
	return port, backend, parts[3]
}

// noteRefusals remembers each new backend whose address the API refused, so that it is left out, and reports whether there was one.
func (w writer) noteRefusals(err error, d desired, sent func(port, backend int) []member) (noted bool) {
	for _, reason := range cloudapi.Reasons(err) {
		port, backend, field := fieldPath(reason.Field)
		for _, m := range sent(port, backend) {
			if field == "address" && m.id == 0 {
				w.pool.Refuse(d.Path, m.address().Addr(), reason.Reason)
				noted = true
			}
		}
	}
	return noted
}

// at returns the one item with this index, or none.
func at[T any](items []T, i int) []T {
	if i < 0 || i >= len(items) {
		return nil
	}
	return items[i : i+1]
}
