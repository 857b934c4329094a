package firewall

import (
	"context"
	"slices"
	"time"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
)

// Listing is every firewall that the token sees. It must not be modified.
type Listing struct {
	// ReadAt is when the read began.
	ReadAt     time.Time
	byID       map[int]*linodego.Firewall
	byBalancer map[int]*linodego.Firewall
}

// List reads the firewalls with their rules and devices, at one call for each 500.
func List(ctx context.Context, client *api.Client) (Listing, error) {
	listing := Listing{ReadAt: time.Now(), byID: map[int]*linodego.Firewall{}, byBalancer: map[int]*linodego.Firewall{}}
	all, err := client.Firewalls(ctx, nil)
	for _, raw := range slices.DeleteFunc(all, IsDeleted) {
		listing.byID[raw.ID] = &raw
		for _, entity := range raw.Entities {
			// A disabled firewall may stay attached beside the one that filters.
			if entity.Type == linodego.FirewallDeviceNodeBalancer && (listing.byBalancer[entity.ID] == nil || raw.Status == linodego.FirewallEnabled) {
				listing.byBalancer[entity.ID] = &raw
			}
		}
	}
	return listing, err
}

// Watched reports whether a change to a firewall would matter to whoever holds the state.
func (s State) Watched() bool { return s.Attached != nil || s.named != 0 }

// Agrees reports whether the list shows the NodeBalancer's firewall, and the one that firewall-id names, as the state has them.
func (l Listing) Agrees(s State, balancer int) bool {
	if s.attachedRead && !same(s.Attached, l.byBalancer[balancer]) {
		return false
	}
	return s.named == 0 || same(s.Named(s.named), l.byID[s.named])
}

func same(known *Firewall, listed *linodego.Firewall) bool {
	if known == nil || listed == nil {
		return known == nil && listed == nil
	}
	// Diff pays no heed to order, which matters only between rules of different actions.
	sameAction := func(a, b linodego.FirewallRuleInbound) bool { return a.Action == b.Action }
	return known.ID == listed.ID && known.Status == listed.Status &&
		slices.EqualFunc(known.Rules.Inbound, listed.Rules.Inbound, sameAction) && len(Diff(known.Rules, listed.Rules)) == 0
}
