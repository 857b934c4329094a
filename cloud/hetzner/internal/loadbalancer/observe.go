package loadbalancer

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/internal/times"
)

// state is one load balancer, and what else its steps depend on. Before its creation lb is nil.
type state struct {
	reading
	// wrote is set if this process has written since the reading. A difference is then no drift.
	wrote, drifted bool
	// changedAt is when a call last found the reading new.
	changedAt time.Time
	// inspected is set if it was read for no Service, so that how it reaches its targets does not matter.
	inspected bool

	// network is the cluster's. Private says that targets are reached through it.
	network int64
	private bool
	// size is the type that it is to have.
	size         schema.LoadBalancerType
	sizeProblem  *cloud.Problem
	certificates []certificate
	addedTargets []string

	// placement is for a create. Bare is set once one was refused, perhaps for a target.
	placement placement
	bare      bool
}

func (d *driver) Observe(ctx context.Context, j *job, known state) (state, error) {
	s := state{bare: known.bare, addedTargets: j.Notes.Targets}
	var err error
	if s.network, err = d.servers.Network.ID(ctx); err != nil {
		return known, err
	}
	if j.Balancer.ID != 0 {
		if s.reading, err = d.inventory.since(ctx, j.Balancer.ID, d.oldestReading(j)); err != nil {
			return known, err
		}
		d.noteChange(ctx, j, known, &s)
	}
	s.private = isOn(j.Spec.UsePrivateIP) || j.Spec.UsePrivateIP == nil && hasPrivateTargets(s.lb)
	if s.size, s.sizeProblem, err = d.offer.sizeFor(ctx, s.lb, j.Spec.Type); err != nil {
		return known, err
	}
	s.size = sizeThatFits(j, s)
	if s.lb == nil && !j.Intent.Invalid {
		if s.placement, err = d.place(ctx, j); err != nil {
			return known, err
		}
	}
	if s.certificates, err = d.certificatesFor(ctx, j); err != nil {
		return known, err
	}
	return s, nil
}

// oldestReading has only a check ask for the periodic list, so that no change waits for one.
func (d *driver) oldestReading(j *job) time.Time {
	if j.Request.Priority < cloud.PriorityCheck || d.ResyncPeriod == 0 {
		return j.Request.NotOlderThan
	}
	return times.Latest(j.Request.NotOlderThan, j.Began.Add(-d.ResyncPeriod))
}

// noteChange compares a reading with the last that the Service has seen.
func (d *driver) noteChange(ctx context.Context, j *job, known state, s *state) {
	if s.lb == known.lb {
		s.changedAt, s.drifted = known.changedAt, known.drifted && known.changedAt.After(j.Began)
		return
	}
	// Another Service's call may have read the list, but it is news to this one.
	s.changedAt = times.Latest(time.Now(), j.Began.Add(time.Nanosecond))
	if known.lb == nil || known.wrote {
		return
	}
	s.drifted = !sameSettings(known.lb, s.lb)
	now := targetsOf(s.lb)
	if slices.ContainsFunc(targetsOf(known.lb), func(t target) bool { return t.server != 0 && !hasTarget(now, t) }) {
		// A server that is deleted leaves its load balancers, and must not be put back. Locate reports a failure.
		_, _ = d.servers.Catalog.Since(ctx, s.at)
		d.refusals.lookAgain()
	}
}

func sameSettings(a, b *schema.LoadBalancer) bool {
	samePort := func(x, y schema.LoadBalancerService) bool {
		return x.ListenPort == y.ListenPort && len(differences(x, y)) == 0
	}
	return a.Name == b.Name && maps.Equal(a.Labels, b.Labels) && a.Algorithm == b.Algorithm && a.PublicNet == b.PublicNet &&
		a.LoadBalancerType.Name == b.LoadBalancerType.Name && slices.Equal(a.PrivateNet, b.PrivateNet) &&
		slices.Equal(targetsOf(a), targetsOf(b)) && slices.EqualFunc(portsOf(a), portsOf(b), samePort)
}

func (d *driver) Inspect(ctx context.Context, b balancer.Balancer) (state, error) {
	read, err := d.inventory.since(ctx, b.ID, time.Time{})
	if err != nil {
		return state{}, err
	}
	return state{reading: read, inspected: true, private: hasPrivateTargets(read.lb), size: read.lb.LoadBalancerType}, nil
}

// Ports shows each target as a backend of every port.
func (*driver) Ports(s state) (open []balancer.OpenPort) {
	if s.lb == nil {
		return nil
	}
	for _, port := range s.lb.Services {
		backends := func(yield func(balancer.Backend) bool) {
			for t := range eachTarget(s.lb, s.inspected) {
				if !yield(t.backend(port.DestinationPort)) {
					return
				}
			}
		}
		open = append(open, balancer.OpenPort{
			PortKey: balancer.PortKey{Number: port.ListenPort}, Checked: true, Backends: backends,
			PlainText: len(certificatesOn(&port)) == 0,
		})
	}
	return open
}
