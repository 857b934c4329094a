package nodebalancer

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
)

// apply makes one change, and updates p.have to match without reading anything back.
func (p *pass) apply(ctx context.Context, c change, want wanted) error {
	var err error
	switch c.step {
	case createBalancer:
		err = p.create(ctx, c, want)
	case updateBalancer:
		err = p.updateHeader(ctx, want)
	case createFirewall:
		err = p.createFirewall(ctx, want)
	case updateFirewall:
		err = p.updateFirewall(ctx, want.wall)
	case attachFirewall:
		err = p.attachFirewall(ctx, want.wall)
	case detachFirewall:
		err = p.detachFirewall(ctx)
	case createPort, updatePort, rebuildPort:
		err = p.writePort(ctx, c, want)
	case editMembers:
		err = p.editMembers(ctx, c, want)
	case deletePort:
		if err = p.client.DeletePort(ctx, p.have.id, p.have.port(c.port.PortKey).id); err == nil {
			p.have.ports = slices.DeleteFunc(p.have.ports, func(old port) bool { return old.PortKey == c.port.PortKey })
		}
	}
	if err == nil || errors.Is(err, errRethink) {
		return err
	}
	return api.Explain(err, "Could not %s %s", c.Action, c.Target)
}

func (p *pass) updateHeader(ctx context.Context, want wanted) error {
	updated, err := p.client.UpdateNodeBalancer(ctx, p.have.id, linodego.NodeBalancerUpdateOptions{ClientConnThrottle: &want.throttle, Tags: want.tags})
	if err == nil {
		p.have.header = headerFrom(*updated)
	}
	return err
}

func (p *pass) writePort(ctx context.Context, c change, want wanted) error {
	var written *linodego.NodeBalancerConfig
	var err error
	known := p.have.port(c.port.PortKey)
	switch c.step {
	case createPort:
		written, err = p.client.CreatePort(ctx, p.have.id, portOptions(c.port, c.members, want))
	case updatePort:
		written, err = p.client.UpdatePort(ctx, p.have.id, known.id, portOptions(c.port, nil, want))
	default:
		written, err = p.client.RebuildPort(ctx, p.have.id, known.id, rebuildOptions(c, want))
	}
	if p.noteRefusals(err, want, func(_, i int) *member { return at(c.members, i) }) {
		return errRethink
	}
	if c.step == rebuildPort && api.Is(err, api.Rejected) {
		// The API may dislike a setting or a backend that stays. Neither should hold back the other backends.
		if err := p.editMembers(ctx, c, want); err != nil {
			return err
		}
		p.result.Changes = append(p.result.Changes, c.membersOnly())
		return errRethink
	}
	if err != nil {
		return err
	}
	if known == nil {
		p.have.ports = append(p.have.ports, port{PortKey: c.port.PortKey})
		known = p.have.port(c.port.PortKey)
	}
	known.id, known.settings, known.fingerprint = written.ID, c.port.Settings, written.SSLFingerprint
	p.noteUpload(*known, c.port.Certificate)
	known.members = slices.Clone(c.members)
	for i := range known.members {
		known.members[i].altered = false
	}
	return nil
}

// editMembers makes one call for each backend, adding before it removes.
func (p *pass) editMembers(ctx context.Context, c change, want wanted) error {
	known := p.have.port(c.port.PortKey)
	known.members = slices.Clone(known.members)
	for _, m := range c.add {
		created, err := p.client.CreateBackend(ctx, p.have.id, known.id, memberOptions(m, c.port, want))
		if p.noteRefusals(err, want, func(int, int) *member { return &m }) {
			return errRethink
		}
		if err != nil {
			return err
		}
		m.id = created.ID
		known.members = append(known.members, m)
	}
	for _, m := range c.reset {
		if _, err := p.client.UpdateBackend(ctx, p.have.id, known.id, m.id, linodego.NodeBalancerNodeUpdateOptions(memberOptions(m, c.port, want))); err != nil {
			return err
		}
		known.members[slices.Index(known.members, m)].altered = false
	}
	for _, m := range c.remove {
		if err := p.client.DeleteBackend(ctx, p.have.id, known.id, m.id); err != nil {
			return err
		}
		known.members = slices.DeleteFunc(known.members, func(other member) bool { return other.id == m.id })
	}
	return nil
}

// The API names what it refuses by a path such as configs[0].nodes[2].address.
var refusedField = regexp.MustCompile(`^(?:configs\[(\d+)\]\.?)?(?:nodes\[(\d+)\]\.)?(.*)$`)

// fieldPath splits a path into the port's index, the backend's index (each -1 if absent) and the field.
func fieldPath(path string) (port, backend int, field string) {
	parts := refusedField.FindStringSubmatch(path)
	if parts == nil {
		return -1, -1, path
	}
	index := func(text string) int {
		if i, err := strconv.Atoi(text); err == nil {
			return i
		}
		return -1
	}
	return index(parts[1]), index(parts[2]), parts[3]
}

// noteRefusals remembers each new backend whose address the API refused, so that it is left out, and reports whether there was one.
func (p *pass) noteRefusals(err error, want wanted, sent func(port, backend int) *member) (noted bool) {
	for _, reason := range api.Reasons(err) {
		port, backend, field := fieldPath(reason.Field)
		if m := sent(port, backend); field == "address" && m != nil && m.id == 0 {
			p.refusals.add(refusalKey{want.path.Region, want.path.SubnetID(), m.address.Addr()}, reason.Reason)
			noted = true
		}
	}
	return noted
}

func at[T any](items []T, i int) *T {
	if i < 0 || i >= len(items) {
		return nil
	}
	return &items[i]
}
