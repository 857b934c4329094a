package nodebalancer

import (
	"context"
	"time"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
	"github.com/mooring-ccm/mooring/internal/times"
)

const (
	// firewallListAge, with the time between two checks of a Service, bounds how long a firewall stays as a person left it.
	firewallListAge = 25 * time.Second
	// firewallListWait is how long a Service waits for that list. The next check gets one that took longer.
	firewallListWait = time.Second
)

func (d *driver) keeper(j *job) firewall.Keeper {
	return firewall.Keeper{Client: d.client, List: d.firewalls, Access: firewall.Access{
		Owner: j.Request.Service.UID, Prefix: d.config.Prefix, LabelTakenBy: int(j.Record.NameTakenBy),
		ID: j.Spec.FirewallID, ACL: j.Spec.ACL, Tags: j.Spec.Tags,
	}}
}

// observeFirewall keeps a failure to itself, since backends do not wait for a firewall that cannot be read.
func (d *driver) observeFirewall(ctx context.Context, j *job, s state) state {
	if j.Spec.accessResolved {
		return d.readFirewall(ctx, j, s)
	}
	j.Spec.accessResolved = true
	s, j.Spec.drifted = d.watchFirewall(ctx, s)
	if j.Spec.Invalid && !j.Running {
		return s
	}
	s = d.readFirewall(ctx, j, s)
	if j.Spec.firewallErr == nil || j.Spec.AccessFrom != spec.AccessUnset || j.Notes.DefaultAccess != nil {
		j.Spec.Spec = keepWithdrawnAccess(j.Spec.Spec, d.keeper(j).Owned(s.firewall, *j.Notes), j.Notes)
	}
	return d.readFirewall(ctx, j, s)
}

// readFirewall reads what the state lacks.
func (d *driver) readFirewall(ctx context.Context, j *job, s state) state {
	if j.Spec.firewallErr != nil || j.Spec.Invalid && !j.Running {
		return s
	}
	if s.firewallInDoubt {
		s.firewall, s.firewallInDoubt = firewall.State{}, false
		s.firewallProvisional = s.firewallProvisional || j.Lagging()
	}
	keeper := d.keeper(j)
	if j.Spec.Unreadable(spec.Access) {
		keeper.ID, keeper.ACL = 0, nil
	}
	if j.Request.DryRun && !j.Request.ListedSince.IsZero() {
		keeper.ListedSince = times.Latest(j.Request.ListedSince, time.Now().Add(-listAge))
	}
	// Where the record is new to the NodeBalancer, it does not tell whether that has a firewall.
	unrecorded := !j.Running && (s.Label != j.Name || int(j.Record.ID) != s.ID)
	before := s.firewall
	s.firewall, j.Spec.firewallErr = keeper.Observe(ctx, before, s.ID, unrecorded, *j.Notes)
	if before == (firewall.State{}) && s.firewall != before {
		s.firewallAt = time.Now()
	}
	if s.firewall.Attached == nil {
		forgetOwnAccess(j)
	}
	return s
}

// watchFirewall compares the remembered firewall with one list of them all, and has it read again if they differ.
func (d *driver) watchFirewall(ctx context.Context, s state) (_ state, differs bool) {
	// Until then the list could be older than what is remembered, or lag behind it.
	if !s.firewall.Watched() || time.Since(s.firewallAt) < firewallListAge+readLag {
		return s, false
	}
	ctx, cancel := context.WithTimeout(ctx, firewallListWait)
	defer cancel()
	listing, err := d.firewalls.Get(ctx, firewallListAge)
	switch {
	case cloudapi.Is(err, cloudapi.ScopeMissing, cloudapi.Forbidden):
		// A NodeBalancer shows its own firewall to any token.
		differs = true
	case err == nil && listing.ReadAt.After(s.firewallListedAt):
		s.firewallListedAt, differs = listing.ReadAt, !listing.Agrees(s.firewall, s.ID)
	}
	s.firewallInDoubt = s.firewallInDoubt || differs
	return s, differs
}
