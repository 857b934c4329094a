// Package route routes pod ranges to Linodes' VPC interfaces, and tells where such ranges may lie.
package route

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/keymutex"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/vpc"
	"github.com/mooring-ccm/mooring/internal/address"
	"github.com/mooring-ccm/mooring/internal/times"
)

// The most Linodes whose interfaces are written at once.
const writers = 32

// Routes implements cloud.Routes.
type Routes struct {
	client  *api.Client
	catalog *instance.Catalog
	network *vpc.Network
	ttl     time.Duration
	misses  *cloudapi.Misses
	locks   keymutex.KeyMutex
	// written is when the last write ended. No list from before it is used.
	written atomic.Pointer[time.Time]
}

// NewRoutes returns routes that are listed at most once per ttl while nothing changes.
func NewRoutes(client *api.Client, catalog *instance.Catalog, network *vpc.Network, ttl time.Duration) *Routes {
	r := &Routes{client: client, catalog: catalog, network: network, ttl: ttl, misses: cloudapi.NewMisses(), locks: keymutex.NewHashed(writers)}
	r.written.Store(&time.Time{})
	return r
}

// since returns the oldest moment that is within ttl and after each of the Nodes was first seen.
func since(misses *cloudapi.Misses, ttl time.Duration, nodes []*v1.Node) time.Time {
	moment := time.Now().Add(-ttl)
	for _, node := range nodes {
		moment = times.Latest(moment, misses.First(node.UID))
	}
	return moment
}

// Create implements cloud.Routes.
func (r *Routes) Create(ctx context.Context, node *v1.Node, pods netip.Prefix) error {
	id, err := instance.IDOf(node)
	if err != nil {
		return err
	}
	layout, err := r.network.LayoutSince(ctx, since(r.misses, r.ttl, []*v1.Node{node}), nil)
	if err == nil {
		var subnet vpc.Subnet
		if subnet, err = subnetFor(layout, id, pods); err == nil {
			err = r.change(ctx, interfaceOf(layout.Rows(subnet).Of(id, subnet.ID)[0]), pods, true)
		}
	}
	if err != nil {
		return cloudapi.Explain(err, "The range %s cannot be routed to Linode %d", pods, id)
	}
	return nil
}

// Delete implements cloud.Routes.
func (r *Routes) Delete(ctx context.Context, route cloud.Route) error {
	var at api.Interface
	if _, err := fmt.Sscanf(route.Name, routeName, &at.Linode, &at.Config, &at.ID); err != nil {
		return fmt.Errorf("%q is not the name of a listed route", route.Name)
	}
	if err := r.change(ctx, at, route.Range, false); err != nil {
		return cloudapi.Explain(err, "The stale range %s cannot be removed from Linode %d", route.Range, at.Linode)
	}
	return nil
}

const routeName = "linode/%d/config/%d/interface/%d"

func interfaceOf(row vpc.Row) api.Interface {
	return api.Interface{Linode: row.LinodeID, Config: row.ConfigID, ID: row.InterfaceID}
}

// change adds or removes one range. The API replaces the whole list, so it is read again under the Linode's lock.
func (r *Routes) change(ctx context.Context, at api.Interface, pods netip.Prefix, wanted bool) error {
	key := strconv.Itoa(at.Linode)
	r.locks.LockKey(key)
	defer func() {
		r.written.Store(new(time.Now()))
		_ = r.locks.UnlockKey(key)
	}()
	ranges, err := r.client.RoutedRanges(ctx, at)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(ranges, func(text string) bool {
		routed, _ := address.ParseRange(text)
		return routed == pods
	})
	switch {
	case wanted && i < 0:
		err = r.client.SetRoutedRanges(ctx, at, append(ranges, pods.String()))
	case !wanted && i >= 0:
		err = r.client.SetRoutedRanges(ctx, at, slices.Delete(ranges, i, i+1))
	}
	if at.Config == 0 && cloudapi.Is(err, cloudapi.Rejected) {
		return r.blameDisabledFirewall(ctx, at, err)
	}
	return err
}

// blameDisabledFirewall adds the fix to a refusal, since a Linode interface with a disabled firewall may take no update.
func (r *Routes) blameDisabledFirewall(ctx context.Context, at api.Interface, refusal error) error {
	device := linodego.FirewallDeviceCreateOptions{ID: at.ID, Type: linodego.FirewallDeviceLinodeInterface}
	attached, _ := r.client.DeviceFirewalls(ctx, at.Linode, device) // Without them, the refusal stands as it is.
	for _, firewall := range attached {
		if firewall.Status == linodego.FirewallDisabled {
			return cloudapi.WithFix(refusal, fmt.Sprintf(
				"enable or detach firewall %d (%s), since Linode updates no interface that has a disabled one", firewall.ID, firewall.Label))
		}
	}
	return refusal
}
