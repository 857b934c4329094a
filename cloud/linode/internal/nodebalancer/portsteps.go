package nodebalancer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/internal/words"
)

func (d *driver) portStep(j *job, c portChange) step {
	changing := step{
		Change: c.Change, Port: c.PortKey, Phase: balancer.Update,
		Prepare: func(ctx context.Context, s state) (state, bool, error) {
			existing, _ := s.port(c.PortKey)
			needsBackendIDs := c.call == rebuildPort || c.call == editBackends && lacksID(c.reset, c.remove)
			return d.readIDs(ctx, j, s, c.PortKey, existing.id == 0, needsBackendIDs)
		},
		Do: func(ctx context.Context, s state) (state, error) {
			s, err := d.writePort(ctx, j, s, c)
			return doubting(s, c.PortKey, err), err
		},
	}
	if c.opens {
		changing.Phase = balancer.Open
	}
	switch {
	case c.call == rebuildPort:
		// A rebuild that lacks the ID of a backend reloads the NodeBalancer.
		changing.Needs = balancer.Certain
	case c.call == editBackends && len(c.add)+len(c.remove) == 0 && !lacksID(c.reset):
		changing.Needs = balancer.Recalled
	}
	return changing
}

// closeSteps closes the old ports early where the firewall cannot cover them and the new ones both.
func (d *driver) closeSteps(j *job, ports []balancer.Closing, closeFirst bool) (steps []step) {
	for _, closing := range ports {
		if closeFirst && closing.Phase == balancer.Close {
			closing.Phase, closing.Waits = balancer.CloseFirst, false
		}
		if closing.Waits {
			continue
		}
		steps = append(steps, step{
			Change: closing.Change(), Port: closing.PortKey, Phase: closing.Phase,
			Prepare: func(ctx context.Context, s state) (state, bool, error) {
				return d.readIDs(ctx, j, s, closing.PortKey, !s.portsListedAt.After(j.Began), false)
			},
			Do: func(ctx context.Context, s state) (state, error) {
				old, _ := s.port(closing.PortKey)
				if err := d.deletePort(ctx, s, old); err != nil {
					return doubting(s, closing.PortKey, err), err
				}
				return s.without(closing.PortKey), nil
			},
		})
	}
	return steps
}

// readIDs reads what a write to an existing port needs and no reply gave, and reports whether it has read anything.
func (d *driver) readIDs(ctx context.Context, j *job, s state, key balancer.PortKey, listPorts, needsBackendIDs bool) (read state, again bool, err error) {
	if _, exists := s.port(key); !exists {
		return s, false, nil
	}
	if read = s; listPorts {
		if read, err = d.listPorts(ctx, read); err != nil {
			return s, false, err
		}
	}
	if p, exists := read.port(key); exists && needsBackendIDs && lacksID(p.backends) {
		p.unread = true
		read = read.with(p)
	} else if !listPorts {
		return s, false, nil
	}
	if read, err = d.readUnreadBackends(ctx, read); err != nil {
		return s, false, err
	}
	if j.Lagging() && !sameAddresses(s, read) {
		// Going by these lists could leave a port open, or reload the backends.
		return s, false, balancer.Wait(j.LagEnds, "The API does not show the last write to %s yet", s.Summary)
	}
	return read, true, nil
}

// sameAddresses reports whether two states have the same ports, and the same addresses on each.
func sameAddresses(a, b state) bool {
	sorted := func(p port) []portBackend {
		return slices.SortedFunc(slices.Values(p.backends), func(x, y portBackend) int { return x.address().Compare(y.address()) })
	}
	return slices.EqualFunc(a.ports, b.ports, func(p, q port) bool {
		if p.PortKey != q.PortKey || len(p.backends) != len(q.backends) {
			return false
		}
		shared := len(p.backends) == 0 || &p.backends[0] == &q.backends[0]
		return shared || slices.EqualFunc(sorted(p), sorted(q), func(x, y portBackend) bool { return x.address() == y.address() })
	})
}

// doubting has a port read again after a write that may have changed it, or that shows the state to be wrong. A rejection changes nothing.
func doubting(s state, key balancer.PortKey, err error) state {
	if partial, ok := errors.AsType[*balancer.Partial](err); ok {
		err = partial.Err
	}
	if _, replan := errors.AsType[*balancer.Replan](err); replan || err == nil {
		return s
	}
	if cloudapi.Refused(err) && !cloudapi.Is(err, cloudapi.NotFound) && !cloudapi.Blames(err, "port") {
		return s
	}
	if p, exists := s.port(key); exists {
		p.inDoubt = true
		s = s.with(p)
	}
	s.portsInDoubt = time.Now()
	return s
}

func (d *driver) writePort(ctx context.Context, j *job, s state, c portChange) (state, error) {
	known, _ := s.port(c.PortKey)
	switch c.call {
	case createPort:
		return d.createPort(ctx, j, s, c)
	case editBackends:
		return d.editBackends(ctx, j, s, c)
	case updatePort:
		reply, err := d.client.UpdatePort(ctx, s.ID, known.id, portOptions(c, known))
		return written(j, s, c, reply, err)
	}
	reply, err := d.client.RebuildPort(ctx, s.ID, known.id, rebuildOptions(c, known, s.path))
	switch {
	case d.noteRefusals(err, s.path, func(_, i int) []portBackend { return at(c.backends, i) }):
		return s, &balancer.Replan{}
	case !cloudapi.Is(err, cloudapi.Rejected):
		return written(j, s, c, reply, err)
	case blamesLock(err):
		return d.rebuildInParts(ctx, j, s, c)
	}
	// The API may dislike a setting or a backend that stays. Neither should hold back the other backends.
	if s, err = d.editBackends(ctx, j, s, c); err != nil {
		return s, err
	}
	return s, &balancer.Partial{Made: cloud.Change{Action: c.Action, Target: c.Target, Details: c.edits}}
}

// rebuildInParts is for a NodeBalancer whose lock forbids a rebuild. A backend that it keeps must not hold back a new certificate.
func (d *driver) rebuildInParts(ctx context.Context, j *job, s state, c portChange) (state, error) {
	var updateErr error
	if c.reconfigures {
		known, _ := s.port(c.PortKey)
		update := c
		update.call, update.backends = updatePort, known.backends
		s, updateErr = d.writePort(ctx, j, s, update)
	}
	s, err := d.editBackends(ctx, j, s, c)
	return s, cmp.Or(updateErr, err)
}

// written takes in the reply to an update or a rebuild, which is remembered instead of being read back.
func written(j *job, s state, c portChange, reply *linodego.NodeBalancerConfig, err error) (state, error) {
	if err != nil {
		return s, err
	}
	p := portFrom(*reply)
	p.backends = c.backends
	noteUpload(j.Notes, p, c.certificate)
	if kept := diffSettings(c.settings, p.settings.Effective()); len(kept) > 0 {
		err = cloud.Problem{
			Reason: string(cloudapi.Rejected), Fix: "ask for what it shows",
			Cause: "The API did not take every setting of " + c.Target + ", but changed " + words.Some(kept),
		}
	}
	return s.with(p), err
}

// createPort takes two writes, since the API ignores backends that are sent with a new port.
func (d *driver) createPort(ctx context.Context, j *job, s state, c portChange) (state, error) {
	reply, err := d.client.CreatePort(ctx, s.ID, portOptions(c, port{}))
	if err != nil {
		return s, adviseOnUDP(j, err, c)
	}
	empty := portFrom(*reply)
	s = s.with(empty)
	noteUpload(j.Notes, empty, c.certificate)
	if c.call = rebuildPort; len(c.backends) == 1 {
		c.call = editBackends
	}
	if err = j.Confirm(ctx); err == nil {
		s, err = d.writePort(ctx, j, s, c)
	}
	if partial, ok := errors.AsType[*balancer.Partial](err); ok {
		err = partial.Err
	}
	if err != nil {
		return s, &balancer.Partial{Made: cloud.Change{Action: c.Action, Target: c.Target}, Err: err}
	}
	return s, nil
}

// editBackends makes one call for each backend, adding before it removes.
func (d *driver) editBackends(ctx context.Context, j *job, s state, c portChange) (state, error) {
	p, _ := s.port(c.PortKey)
	p.backends = append(make([]portBackend, 0, len(p.backends)+len(c.add)), p.backends...)
	if err := d.addBackends(ctx, j, s, &p, c.add); err != nil {
		return s.with(p), err
	}
	refused, err := d.resetBackends(ctx, s, &p, c.reset)
	if err != nil {
		return s.with(p), err
	}
	for _, b := range c.remove {
		err := d.client.DeleteBackend(ctx, s.ID, p.id, b.id)
		if blamesLock(err) {
			err = d.rejectInstead(ctx, s, []port{p}, c.removes)
		}
		if err != nil {
			return s.with(p), err
		}
		p.backends = slices.DeleteFunc(p.backends, func(other portBackend) bool { return other.id == b.id })
	}
	return s.with(p), refused
}

func (d *driver) addBackends(ctx context.Context, j *job, s state, p *port, backends []portBackend) error {
	for _, b := range backends {
		if err := j.Confirm(ctx); err != nil {
			return err
		}
		created, err := d.client.CreateBackend(ctx, s.ID, p.id, backendOptions(b, s.path))
		if d.noteRefusals(err, s.path, func(int, int) []portBackend { return []portBackend{b} }) {
			return &balancer.Replan{}
		} else if err != nil {
			return err
		}
		b.id = created.ID
		p.backends = append(p.backends, b)
	}
	return nil
}

// resetBackends goes on past a backend that the API refuses, and returns the last such refusal apart.
func (d *driver) resetBackends(ctx context.Context, s state, p *port, backends []portBackend) (refused, _ error) {
	for _, b := range backends {
		_, err := d.client.UpdateBackend(ctx, s.ID, p.id, b.id, linodego.NodeBalancerNodeUpdateOptions(backendOptions(b, s.path)))
		switch {
		case err == nil:
			p.backends[slices.IndexFunc(p.backends, func(other portBackend) bool { return other.id == b.id })] = b
		case cloudapi.Blames(err, "address"):
			// No Linode has the address any more. A backend that is leaving then goes at once.
			d.locator.Refuse(s.path, b.address().Addr(), cloudapi.Reasons(err)[0].Reason)
			refused = cmp.Or[error](refused, &balancer.Replan{})
		case cloudapi.Is(err, cloudapi.Rejected):
			refused = err
		default:
			return nil, err
		}
	}
	return refused, nil
}
