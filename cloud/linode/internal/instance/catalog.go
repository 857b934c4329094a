package instance

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/internal/recent"
)

// Catalog is the one list of Linodes that every controller shares.
type Catalog struct {
	client *api.Client
	ttl    time.Duration
	tag    string
	list   *cloudapi.Shared[*Listing]
	misses *cloudapi.Misses

	// unlisted holds a shared lookup for each Linode that the list lacks.
	unlisted *recent.Map[int, *cloudapi.Shared[lookupAnswer]]
	// ranges holds a shared read for each Linode whose Node reports an address that the list does not show.
	ranges *recent.Map[int, *cloudapi.Shared[[]extraRange]]
	// vlans holds one for each Linode that has the name of a waiting Node, and no other claim to one of its addresses.
	vlans *recent.Map[vlanSource, *cloudapi.Shared[[]netip.Addr]]
}

// Listing is what the token saw at one moment. Absence from it proves nothing.
type Listing struct {
	byID      map[int]*Linode
	byLabel   map[string]*Linode
	byAddress map[netip.Addr][]*Linode
	// Restricted is set when the token's user sees only what it was granted.
	Restricted bool
	// Filtered is set under --linode-tag-filter.
	Filtered bool
}

// NewCatalog returns a catalog that lists the Linodes with a tag, or all of them, at most once per ttl when idle.
func NewCatalog(client *api.Client, ttl time.Duration, tag string) *Catalog {
	c := &Catalog{client: client, ttl: ttl, tag: tag, unlisted: recent.NewMap[int, *cloudapi.Shared[lookupAnswer]](time.Hour), misses: cloudapi.NewMisses()}
	c.ranges = recent.NewMap[int, *cloudapi.Shared[[]extraRange]](time.Hour)
	c.vlans = recent.NewMap[vlanSource, *cloudapi.Shared[[]netip.Addr]](time.Hour)
	c.list = cloudapi.NewShared(client.Token, c.read)
	return c
}

func (c *Catalog) read(ctx context.Context) (*Listing, error) {
	var filter api.Filter
	if c.tag != "" {
		filter = api.Filter{"tags": api.Filter{"+contains": c.tag}}
	}
	linodes, err := c.client.Linodes(ctx, filter)
	if err != nil {
		return nil, err
	}
	// Without the user there is no witness, which only makes a later proof harder.
	user, _ := c.client.User(ctx)
	listing := &Listing{
		byID: map[int]*Linode{}, byLabel: map[string]*Linode{}, byAddress: map[netip.Addr][]*Linode{},
		Restricted: user.Restricted, Filtered: c.tag != "",
	}
	for _, item := range linodes.Items {
		linode := fromAPI(item, user.UID)
		if !c.InFilter(linode) {
			continue
		}
		listing.byID[linode.ID], listing.byLabel[strings.ToLower(linode.Label)] = linode, linode
		for _, addr := range linode.Addresses() {
			listing.byAddress[addr] = append(listing.byAddress[addr], linode)
		}
	}
	return listing, nil
}

// InFilter reports whether --linode-tag-filter selects the Linode.
func (c *Catalog) InFilter(linode *Linode) bool {
	return c.tag == "" || slices.ContainsFunc(linode.Tags, func(tag string) bool { return strings.EqualFold(tag, c.tag) })
}

// Filter returns a test of whether --linode-tag-filter lets a Linode be changed. Without the flag it makes no call.
func (c *Catalog) Filter(ctx context.Context) (func(id int) bool, error) {
	if c.tag == "" {
		return func(int) bool { return true }, nil
	}
	listing, err := c.Listing(ctx)
	return func(id int) bool { return listing.byID[id] != nil }, err
}

// OutsideFilter explains that a Linode lacks the tag.
func (c *Catalog) OutsideFilter(id int) cloud.Problem {
	return cloud.Problem{
		Reason: "OutsideTagFilter",
		Cause:  fmt.Sprintf("Linode %d lacks the tag %q, so --linode-tag-filter makes this controller skip it", id, c.tag),
		Fix:    "tag the Linode, or change --linode-tag-filter",
	}
}

// Listing returns the shared list.
func (c *Catalog) Listing(ctx context.Context) (*Listing, error) { return c.list.Get(ctx, c.ttl) }

// ListingFor returns a list that is newer than the first time that it was asked for with this key.
func (c *Catalog) ListingFor(ctx context.Context, key any) (*Listing, error) {
	if first := c.misses.First(key); time.Since(first) < c.ttl {
		return c.list.Since(ctx, first)
	}
	return c.Listing(ctx)
}

// ByID returns a Linode from the list or, failing that, from a lookup that is shared for a while.
func (c *Catalog) ByID(ctx context.Context, id int) (*Linode, error) {
	listing, err := c.Listing(ctx)
	if err == nil && listing.byID[id] == nil {
		listing, err = c.ListingFor(ctx, id)
	}
	if err != nil {
		return nil, err
	}
	if linode := listing.byID[id]; linode != nil {
		return linode, nil
	}
	answer, err := c.lookup(id).Get(ctx, 2*c.ttl)
	if err != nil {
		return nil, err
	}
	return answer.linode, answer.refusal
}

// lookupAnswer holds a refusal as an answer, so that it is remembered as long as a Linode would be.
type lookupAnswer struct {
	linode  *Linode
	refusal error
}

func (c *Catalog) lookup(id int) *cloudapi.Shared[lookupAnswer] {
	return c.unlisted.Use(id, func() *cloudapi.Shared[lookupAnswer] {
		return cloudapi.NewShared(c.client.Token, func(ctx context.Context) (lookupAnswer, error) {
			linode, err := c.fetch(ctx, id)
			if cloudapi.Is(err, cloudapi.NotFound, cloudapi.Forbidden) {
				return lookupAnswer{refusal: err}, nil
			}
			return lookupAnswer{linode: linode}, err
		})
	})
}

func (c *Catalog) fetch(ctx context.Context, id int) (*Linode, error) {
	linode, err := c.client.Linode(ctx, id)
	if err != nil {
		return nil, err
	}
	user, _ := c.client.User(ctx)
	return fromAPI(*linode, user.UID), nil
}

// ByID returns a listed Linode, or nil.
func (l *Listing) ByID(id int) *Linode { return l.byID[id] }

func (l *Listing) named(node *v1.Node) *Linode { return l.byLabel[strings.ToLower(node.Name)] }

// Owners returns the listed Linodes that have an address. Each region has its own private addresses.
func (l *Listing) Owners(addr netip.Addr) []*Linode { return l.byAddress[addr] }
