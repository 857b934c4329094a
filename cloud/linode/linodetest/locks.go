package linodetest

import "slices"

// The locks that a NodeBalancer can have.
const (
	CannotDelete = "cannot_delete"
	// CannotDeleteWithSubresources also keeps its configs and backends, and forbids a rebuild.
	CannotDeleteWithSubresources = "cannot_delete_with_subresources"
)

// SetLocks replaces a NodeBalancer's locks.
func (a *Account) SetLocks(nodeBalancerID int, locks ...string) {
	defer a.server.lock()()
	mustFind(a.nodeBalancers, "NodeBalancer", nodeBalancerID).Locks = slices.Clone(locks)
}

func (nb *NodeBalancer) partsLocked() bool {
	return slices.Contains(nb.Locks, CannotDeleteWithSubresources)
}

func locked() error { return invalid("", "This resource is locked and cannot be deleted.") }

// resourceLock is one that was made through the API.
type resourceLock struct {
	ID     int    `json:"id"`
	Type   string `json:"lock_type"`
	Entity entity `json:"entity"`
}

// checkMayLock lets only an unrestricted user see or change locks, under v4beta.
func (c *call) checkMayLock() error {
	switch {
	case !c.beta():
		return notFound()
	case c.user.restricted:
		return forbidden()
	}
	return nil
}

func listLocks(c *call) (any, error) {
	if err := c.checkMayLock(); err != nil {
		return nil, err
	}
	return page(c, inOrder(c.locks), func(l *resourceLock) any { return l }, nil)
}

func createLock(c *call) (any, error) {
	if err := c.checkMayLock(); err != nil {
		return nil, err
	}
	var body struct {
		EntityType string `json:"entity_type"`
		EntityID   int    `json:"entity_id"`
		Type       string `json:"lock_type"`
	}
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	v, nb := newChecker(), c.nodeBalancers[body.EntityID]
	v.oneOf("entity_type", body.EntityType, "nodebalancer")
	v.oneOf("lock_type", body.Type, CannotDelete, CannotDeleteWithSubresources)
	v.require(nb != nil && len(nb.Locks) == 0, "entity_id", "Must be a resource that has no lock")
	if err := v.err(); err != nil {
		return nil, err
	}
	l := &resourceLock{ID: c.server.nextID(), Type: body.Type, Entity: nb.entity()}
	c.locks[l.ID], nb.Locks = l, []string{body.Type}
	return l, nil
}

func deleteLock(c *call) (any, error) {
	if err := c.checkMayLock(); err != nil {
		return nil, err
	}
	l, err := find(c, c.locks)
	if err != nil {
		return nil, err
	}
	if nb := c.nodeBalancers[l.Entity.ID]; nb != nil {
		nb.Locks = nil
	}
	delete(c.locks, l.ID)
	return object{}, nil
}
