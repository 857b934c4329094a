// Package server knows which machine a Node is: a cloud server or a Robot server.
package server

import (
	"context"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/api"
	"github.com/mooring-ccm/mooring/internal/recent"
)

// settledAge is how old a list may be for a server that is in it, and of which nothing is known to have changed.
const settledAge = 2 * time.Minute

// Server is what the controller needs of a cloud server.
type Server struct {
	ID                          int64
	Name, Type                  string
	Location, NetworkZone       string
	Off                         bool
	PublicIPv4, PublicIPv6Range netip.Addr
	// Private holds its addresses in each network, the main one first.
	Private map[int64][]netip.Addr
}

func newServer(s schema.Server) *Server {
	server := &Server{
		ID: s.ID, Name: s.Name, Type: s.ServerType.Name, Off: s.Status == "off",
		Location: s.Location.Name, NetworkZone: s.Location.NetworkZone, Private: map[int64][]netip.Addr{},
	}
	server.PublicIPv4, _ = netip.ParseAddr(s.PublicNet.IPv4.IP)
	if prefix, err := netip.ParsePrefix(s.PublicNet.IPv6.IP); err == nil {
		server.PublicIPv6Range = prefix.Masked().Addr()
	}
	for _, attachment := range s.PrivateNet {
		for _, text := range slices.Concat([]string{attachment.IP}, attachment.AliasIPs) {
			if addr, err := netip.ParseAddr(text); err == nil {
				server.Private[attachment.Network] = append(server.Private[attachment.Network], addr)
			}
		}
	}
	return server
}

// List is the project's servers. It must not be modified.
type List struct {
	ByID map[int64]*Server
	// Witness stands for the token that read it.
	Witness string
}

// Catalog is the one list of servers that Nodes, routes and load balancers share.
type Catalog struct {
	client *api.Client
	maxAge time.Duration
	list   *cloudapi.Shared[*List]
	misses *cloudapi.Misses
	// notFound is set for each server that has answered 404 since it was last listed.
	notFound *recent.Map[int64, *atomic.Bool]
}

// NewCatalog returns a catalog whose recent lists are no older than maxAge.
func NewCatalog(client *api.Client, maxAge time.Duration) *Catalog {
	c := &Catalog{client: client, maxAge: maxAge, misses: cloudapi.NewMisses()}
	c.notFound = recent.NewMap[int64, *atomic.Bool](time.Hour)
	c.list = cloudapi.NewShared(client.Token, c.read)
	return c
}

func (c *Catalog) read(ctx context.Context) (*List, error) {
	servers, err := api.List[schema.Server](ctx, c.client, "servers", nil)
	if err != nil {
		return nil, cloudapi.Explain(err, "The project's servers cannot be listed")
	}
	list := &List{ByID: make(map[int64]*Server, len(servers)), Witness: c.client.Witness(ctx)}
	for _, server := range servers {
		list.ByID[server.ID] = newServer(server)
	}
	return list, nil
}

// Settled returns a list that may be some minutes old if it has all of these servers.
// One that it lacks costs one new list, however long it stays missing.
func (c *Catalog) Settled(ctx context.Context, ids ...int64) (*List, error) {
	list, err := c.list.Get(ctx, max(c.maxAge, settledAge))
	if err != nil {
		return nil, err
	}
	var lastMiss time.Time
	for _, id := range ids {
		if list.ByID[id] == nil && c.misses.First(id).After(lastMiss) {
			lastMiss = c.misses.First(id)
		}
	}
	return c.list.Since(ctx, lastMiss)
}

// Awaiting returns a list for a caller that has expected some change since a moment. The longer that has not come,
// the older the list may be, so that a Node that stays down or unmatched does not use up the rate limit.
func (c *Catalog) Awaiting(ctx context.Context, since time.Time) (*List, error) {
	age := max(c.maxAge, min(time.Since(since)/4, settledAge))
	return c.list.Get(ctx, min(age, time.Since(since)))
}

// Since returns a list that was read at or after a moment.
func (c *Catalog) Since(ctx context.Context, moment time.Time) (*List, error) {
	return c.list.Since(ctx, moment)
}

// FirstAsked returns when something was first waited for, which is now if it never was.
func (c *Catalog) FirstAsked(key any) time.Time { return c.misses.First(key) }

// Attached returns a server's addresses in a network. If it has none it may have joined since, so the list is newer.
func (c *Catalog) Attached(ctx context.Context, id, network int64) ([]netip.Addr, error) {
	list, err := c.Settled(ctx, id)
	if err == nil && list.ByID[id] != nil && len(list.ByID[id].Private[network]) == 0 {
		list, err = c.Awaiting(ctx, c.FirstAsked([2]int64{id, network}))
	}
	if err != nil || list.ByID[id] == nil {
		return nil, err
	}
	return list.ByID[id].Private[network], nil
}
