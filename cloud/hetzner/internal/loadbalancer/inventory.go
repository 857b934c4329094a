package loadbalancer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/api"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/server"
)

// reading is a load balancer at one moment. It is never modified.
type reading struct {
	balancer.Balancer
	lb *schema.LoadBalancer
	// at is when the read began, or when the write ended of which this is the foreseen result.
	at       time.Time
	foreseen bool
}

type entry struct {
	reading
	// running is the action that is under way. Doubtful is set when the reading may lack a write.
	running  *running
	doubtful bool
	// writtenAt is when the last write is known to have ended. A read that began before then says nothing.
	writtenAt time.Time
}

// running is an action, and what its success makes of the load balancer. Without after, that must be read.
type running struct {
	action  *api.Action
	request requestKey
	after   func(*schema.LoadBalancer)
}

// inventory holds the project's load balancers. One list shows 50 with their ports, targets and health,
// so it serves every Service, and each write is laid over it until a later list shows that write too.
type inventory struct {
	client   *api.Client
	network  *server.Network
	setbacks *setbacks
	lists    *cloudapi.Shared[struct{}]

	mu        sync.Mutex
	networkID int64
	entries   map[balancer.ID]*entry
	// all is the entries in order, or nil if one has changed.
	all []balancer.Balancer
}

func newInventory(client *api.Client, network *server.Network, setbacks *setbacks) *inventory {
	i := &inventory{client: client, network: network, setbacks: setbacks, entries: map[balancer.ID]*entry{}}
	i.lists = cloudapi.NewShared(client.Token, i.readAll)
	return i
}

// findNetwork does without a network that does not exist, so that Services can still be deleted.
func (i *inventory) findNetwork(ctx context.Context) error {
	id, err := i.network.ID(ctx)
	if err != nil && cloud.AsProblem(err, "").Reason != "NetworkNotFound" {
		return err
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.networkID = id
	return nil
}

func (i *inventory) readAll(ctx context.Context) (none struct{}, _ error) {
	began := time.Now()
	listed, err := i.readSome(ctx, nil)
	if err != nil {
		return none, err
	}
	shown := make(map[balancer.ID]bool, len(listed))
	for _, b := range listed {
		shown[b.ID] = true
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	maps.DeleteFunc(i.entries, func(id balancer.ID, e *entry) bool { return !shown[id] && e.isOlderThan(began) })
	i.all = nil
	return none, nil
}

func (i *inventory) readSome(ctx context.Context, query url.Values) (listed []balancer.Balancer, _ error) {
	began := time.Now()
	if err := i.findNetwork(ctx); err != nil {
		return nil, err
	}
	balancers, err := api.List[*schema.LoadBalancer](ctx, i.client, collection, query)
	for _, lb := range balancers {
		if lb != nil {
			listed = append(listed, i.learn(lb, began).Balancer)
		}
	}
	return listed, err
}

func (e *entry) isOlderThan(moment time.Time) bool {
	return e.running == nil && !moment.Before(e.writtenAt) && !moment.Before(e.at)
}

// learn takes a read that began at a moment, unless something newer is known. It returns whichever counts.
func (i *inventory) learn(lb *schema.LoadBalancer, began time.Time) reading {
	i.mu.Lock()
	defer i.mu.Unlock()
	e := i.entry(balancer.ID(lb.ID))
	if e.lb == nil || e.isOlderThan(began) {
		e.doubtful = began.Before(e.writtenAt)
		e.reading, i.all = reading{Balancer: summarise(lb, i.networkID), lb: lb, at: began}, nil
	}
	return e.reading
}

func (i *inventory) entry(id balancer.ID) *entry {
	if i.entries[id] == nil {
		i.entries[id] = &entry{doubtful: true}
	}
	return i.entries[id]
}

// list has the API select by name or by owner, since paging can hide an item of a longer list.
func (i *inventory) list(ctx context.Context, filter balancer.Filter) ([]balancer.Balancer, error) {
	switch {
	case filter.Name != "":
		return i.readSome(ctx, url.Values{"name": {filter.Name}})
	case filter.Owner != "":
		return i.readSome(ctx, url.Values{"label_selector": {fmt.Sprint(uidLabel, "=", filter.Owner)}})
	}
	if _, err := i.lists.Since(ctx, filter.Since); err != nil {
		return nil, err
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.all == nil {
		for _, e := range i.entries {
			if e.lb != nil {
				i.all = append(i.all, e.Balancer)
			}
		}
		slices.SortFunc(i.all, func(a, b balancer.Balancer) int { return cmp.Compare(a.ID, b.ID) })
	}
	return i.all, nil
}

// get reads one afresh, once its action has ended.
func (i *inventory) get(ctx context.Context, id balancer.ID) (reading, error) {
	if err := cmp.Or(i.awaitAction(ctx, id), i.findNetwork(ctx)); err != nil {
		return reading{}, err
	}
	began := time.Now()
	lb, err := api.Get[schema.LoadBalancer](ctx, i.client, collection, int64(id))
	if err == nil {
		return i.learn(lb, began), nil
	}
	if cloudapi.Is(err, cloudapi.NotFound) {
		i.mu.Lock()
		defer i.mu.Unlock()
		delete(i.entries, id)
		i.all = nil
	}
	return reading{}, err
}

// since returns one load balancer as it was at or after a moment, and since its last write.
func (i *inventory) since(ctx context.Context, id balancer.ID, moment time.Time) (reading, error) {
	if err := i.awaitAction(ctx, id); err != nil {
		return reading{}, err
	}
	known, sure := i.known(id)
	if sure && known.at.Before(moment) {
		if _, err := i.lists.Since(ctx, moment); err != nil {
			return reading{}, err
		}
		known, sure = i.known(id)
	}
	if sure {
		return known, nil
	}
	return i.get(ctx, id)
}

func (i *inventory) known(id balancer.ID) (_ reading, sure bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if e := i.entries[id]; e != nil {
		return e.reading, !e.doubtful
	}
	return reading{}, false
}

// follow notes an action that has just been started.
func (i *inventory) follow(id balancer.ID, action running) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.entry(id).running = &action
}

// doubt has a load balancer read again before it is used.
func (i *inventory) doubt(id balancer.ID) {
	i.mu.Lock()
	defer i.mu.Unlock()
	e := i.entry(id)
	e.doubtful, e.writtenAt = true, time.Now()
}

// awaitAction returns a Failure of the kind Waiting while a load balancer's action runs. One that has failed is no error
// here: it is kept as a setback, which the step meets when it is tried again, so that the other steps go on.
func (i *inventory) awaitAction(ctx context.Context, id balancer.ID) error {
	i.mu.Lock()
	var r *running
	if e := i.entries[id]; e != nil {
		r = e.running
	}
	i.mu.Unlock()
	if r == nil {
		return nil
	}
	wait, err := i.client.Actions.Check(ctx, r.action)
	switch {
	case wait == 0:
		i.finish(id, r, err)
		return nil
	case err != nil:
		return err
	}
	return balancer.Wait(time.Now().Add(wait), "Hetzner is carrying out %s", r.action)
}

func (i *inventory) finish(id balancer.ID, r *running, failure error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	e := i.entry(id)
	if e.running != r {
		return
	}
	e.running, e.writtenAt = nil, time.Now()
	if failure != nil {
		i.setbacks.add(r.request, balancer.Failure{Kind: balancer.Stuck, Problem: cloud.AsProblem(failure, "")})
	}
	if e.doubtful = e.doubtful || failure != nil || r.after == nil; e.doubtful {
		return
	}
	lb := *e.lb
	r.after(&lb)
	e.reading, i.all = reading{Balancer: summarise(&lb, i.networkID), lb: &lb, at: e.writtenAt, foreseen: true}, nil
}
