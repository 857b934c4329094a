package nodebalancer

import (
	"context"
	"net/netip"
	"slices"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
)

// activity includes the health checks, which show a live cluster even to a token that does not see its Linodes.
func (d *driver) activity(ctx context.Context, s state, addresses []netip.Addr) balancer.Activity {
	activity := balancer.Activity{Machines: d.runningAt(ctx, s, addresses)}
	for _, p := range s.ports {
		if p.settings.Check != linodego.CheckNone {
			activity.Up, activity.Down = activity.Up+p.checks.Up, activity.Down+p.checks.Down
		}
	}
	return activity
}

func (d *driver) runningAt(ctx context.Context, s state, addresses []netip.Addr) cloud.Existence {
	listing, err := d.listingFor(ctx, s, addresses)
	if err != nil {
		return cloud.Unknown
	}
	ids, complete := d.linodeIDsAt(ctx, s, listing, addresses)
	switch {
	case slices.ContainsFunc(ids, func(id int) bool { return listing.ByID(id) != nil && !listing.ByID(id).PoweredOff }):
		return cloud.Present
	case len(ids) == 0 && complete && !listing.Restricted:
		return cloud.Gone
	}
	return cloud.Unknown
}

// linodeIDsAt returns the Linodes that have some of a NodeBalancer's addresses. Unless complete is set, there may be more.
func (d *driver) linodeIDsAt(
	ctx context.Context, s state, listing *instance.Listing, addresses []netip.Addr,
) (ids []int, complete bool) {
	if s.kinds().InVPC {
		if s.path.Subnet == nil || s.path.IPv6 {
			return nil, false
		}
		ids, err := d.locator.Network.OwnersOf(ctx, addresses, *s.path.Subnet)
		return ids, err == nil
	}
	for _, addr := range addresses {
		for _, linode := range listing.Owners(addr) {
			// Each region has its own private addresses.
			if linode.Region == s.Region {
				ids = append(ids, linode.ID)
			}
		}
	}
	return ids, !listing.Filtered
}
