package nodebalancer

import (
	"context"
	"time"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
)

const (
	// firewallListAge, with the time between two checks of a Service, bounds how long a firewall stays as a person left it.
	firewallListAge = 25 * time.Second
	// firewallListWait is how long a Service waits for that list. The next check gets one that took longer.
	firewallListWait = time.Second

	// lateWrite is how long a write that got no answer is given to take effect.
	lateWrite = 2 * time.Minute
	// firstReadBack is when it is first looked for. The wait then doubles.
	firstReadBack = 10 * time.Second
)

// watchFirewall compares the remembered firewall with one list of them all, and has it read again if they differ.
func (m *Manager) watchFirewall(ctx context.Context, o observed) (_ observed, differs bool) {
	// Until then the list could be older than what is remembered, or lag behind it.
	if !o.firewall.Watched() || time.Since(o.firewallAt) < firewallListAge+readLag {
		return o, false
	}
	ctx, cancel := context.WithTimeout(ctx, firewallListWait)
	defer cancel()
	listing, err := m.firewalls.Get(ctx, firewallListAge)
	switch {
	case cloudapi.Is(err, cloudapi.ScopeMissing, cloudapi.Forbidden):
		// A NodeBalancer shows its own firewall to any token.
		differs = true
	case err == nil && listing.ReadAt.After(o.firewallListedAt):
		o.firewallListedAt, differs = listing.ReadAt, !listing.Agrees(o.firewall, o.ID)
	}
	o.stale.firewall = o.stale.firewall || differs
	return o, differs
}

// readBackDue reports whether to read the NodeBalancer afresh, since a write whose outcome is unknown may have taken effect by now.
func readBackDue(o observed, r ownership.Record) bool {
	if r.OutcomeUnknown.IsZero() {
		return false
	}
	wait := max(firstReadBack, o.readAt.Sub(r.OutcomeUnknown))
	over := r.OutcomeUnknown.Add(lateWrite)
	return time.Since(o.readAt) >= wait || o.readAt.Before(over) && !time.Now().Before(over)
}

// settleUnknownOutcome forgets a write once the NodeBalancer has been read after the last moment at which it could take effect.
func settleUnknownOutcome(o observed, r *ownership.Record) {
	if !o.readAt.Before(r.OutcomeUnknown.Add(lateWrite)) {
		r.OutcomeUnknown = time.Time{}
	}
}
