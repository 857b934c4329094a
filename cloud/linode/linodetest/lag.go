package linodetest

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// topLevel is the parent of NodeBalancers and firewalls.
const topLevel = 0

// lag is what the lists have yet to show under [Quirks.ListLag] and [Quirks.AttachLag]. Objects are known by ID, with
// the time at which the lists learn of their creation or deletion.
type lag struct {
	unlisted map[int]time.Time
	ghosts   []ghost
}

type ghost struct {
	parent int
	item   any
	until  time.Time
}

// CatchUp makes the lists show every write so far. Later writes lag again.
func (a *Account) CatchUp() {
	defer a.server.lock()()
	a.lag = lag{}
}

func (a *Account) created(id int) { a.unlist(id, a.server.quirks.ListLag) }

func (a *Account) unlist(id int, delay time.Duration) {
	if delay > 0 {
		if a.lag.unlisted == nil {
			a.lag.unlisted = map[int]time.Time{}
		}
		a.lag.unlisted[id] = time.Now().Add(delay)
	}
}

func (a *Account) deleted(parent int, item any) {
	if delay := a.server.quirks.ListLag; delay > 0 {
		a.lag.ghosts = append(a.lag.ghosts, ghost{parent: parent, item: item, until: time.Now().Add(delay)})
	}
}

// replaced notes the backends that a rebuild created and deleted.
func (a *Account) replaced(before, after Config) {
	dropped := map[int]Backend{}
	for _, b := range before.Backends {
		dropped[b.ID] = b
	}
	for _, b := range after.Backends {
		if _, kept := dropped[b.ID]; !kept {
			a.created(b.ID)
		}
		delete(dropped, b.ID)
	}
	for _, b := range dropped {
		a.deleted(before.ID, b)
	}
}

// lagging returns a parent's items as a list shows them.
func lagging[T any](c *call, parent int, items []T, id func(T) int) []T {
	now := time.Now()
	maps.DeleteFunc(c.lag.unlisted, func(_ int, until time.Time) bool { return now.After(until) })
	c.lag.ghosts = slices.DeleteFunc(c.lag.ghosts, func(g ghost) bool { return now.After(g.until) })
	if len(c.lag.unlisted)+len(c.lag.ghosts) == 0 {
		return items
	}
	items = slices.Clone(items)
	for _, g := range c.lag.ghosts {
		if item, ok := g.item.(T); ok && g.parent == parent && (parent != topLevel || c.user.access(id(item)) != NoAccess) {
			items = append(items, item)
		}
	}
	slices.SortFunc(items, func(a, b T) int { return cmp.Compare(id(a), id(b)) })
	return slices.DeleteFunc(items, func(item T) bool { return !c.lag.unlisted[id(item)].IsZero() })
}
