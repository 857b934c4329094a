package service

import (
	"maps"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers/internal/conditions"
	"github.com/mooring-ccm/mooring/controllers/internal/drain"
	"github.com/mooring-ccm/mooring/controllers/internal/drained"
)

// A change to a Service's pods waits for those that come with it, and a busy Deployment gets a write only so often.
const (
	podDebounce     = time.Second
	podWriteSpacing = 5 * time.Second
)

// serviceChanged keeps a Service's state, and asks for a sync if a user's change calls for one.
func (c *controller) serviceChanged(old, service *v1.Service, atStart bool) {
	if old != nil && (service == nil || service.UID != old.UID) {
		c.serviceDeleted(old)
		old = nil
	}
	if service == nil {
		return
	}
	known, tracked := c.services.get(service.UID)
	before := state{service: old, unfinalized: known.unfinalized}
	after := state{service: service, unfinalized: c.lostFinalizer(before, service, atStart)}
	role := c.role(after)
	if role == ignore {
		if tracked {
			c.forget(service.UID)
		}
		c.services.seeOther(service)
		return
	}
	c.services.see(after)

	if atStart && role == serve && hasAddress(service) {
		c.checkAtStart(service.UID)
		return
	}
	if !tracked {
		c.planNextRead(service.UID)
	}
	switch {
	case atStart && meta.IsStatusConditionFalse(service.Status.Conditions, inSyncCondition):
		c.askForSync(service.UID, cloud.PriorityRetry)
	case old == nil, c.role(before) != role, after.unfinalized && !before.unfinalized, wasEdited(old, service):
		c.services.update(service.UID, func(s *state) { s.editedAt = time.Now() })
		c.askForSync(service.UID, cloud.PriorityUser)
	}
}

func wasEdited(old, service *v1.Service) bool {
	// Several refusals give this step as their fix.
	statusWasReset := owner(old) != "" && owner(service) == ""
	consent := conditions.Message(service, cloud.TakeOverCondition)
	gotConsent := consent != "" && consent != conditions.Message(old, cloud.TakeOverCondition)
	return statusWasReset || gotConsent || !maps.Equal(old.Annotations, service.Annotations) ||
		!equality.Semantic.DeepEqual(old.Spec, service.Spec)
}

// checkAtStart gives a Service that takes traffic its first dry run, without holding up new Services.
func (c *controller) checkAtStart(uid types.UID) {
	c.unchecked.add(uid)
	c.unverified.add(uid)
	c.services.update(uid, func(s *state) { s.listedSince = c.started })
	c.schedule(uid, cloud.PriorityCheck, time.Now())
}

// serviceDeleted cleans up after a Service that no finalizer held. One whose finalizer was
// removed during its deletion is left, since that is how an operator says "leave it".
func (c *controller) serviceDeleted(last *v1.Service) {
	if s := c.services.seeGone(last.UID); s.unfinalized {
		c.askForSync(last.UID, cloud.PriorityUser)
	} else {
		c.forget(last.UID)
	}
}

// nodeChanged is for what cannot wait until a burst of changes has ended.
func (c *controller) nodeChanged(old, node *v1.Node, atStart bool) {
	c.nodes.changed(old, node, atStart)
	if node == nil {
		return
	}
	if old != nil && node.Spec.Unschedulable && !old.Spec.Unschedulable {
		c.sampleHealth(node.Name)
	}
	// Any new version counts, since a write of the condition may have conflicted with it.
	if causes, _ := drain.CausesOf(node); causes != 0 || drained.ConditionOf(node).Type != "" {
		c.drainsChanged()
	}
}

// nodesChanged follows a burst of Nodes joining, leaving, draining or changing their addresses.
func (c *controller) nodesChanged() {
	now, affected := time.Now(), c.followersOfNodes()
	for _, s := range affected {
		c.unreached.add(s.service.UID)
	}
	for _, s := range affected {
		c.services.update(s.service.UID, func(s *state) { s.listedSince = now })
		c.backendsChanged(s, now)
	}
}

// nodeMetadataChanged follows a change to labels or annotations. Most mean nothing to any load balancer, and some
// agents make one every second, so they get a dry run in the background.
func (c *controller) nodeMetadataChanged() {
	now := time.Now()
	for _, s := range c.followersOfNodes() {
		c.services.update(s.service.UID, func(s *state) {
			if s.listedSince.IsZero() {
				s.listedSince = now
			}
		})
		c.schedule(s.service.UID, cloud.PriorityCheck, now)
	}
}

func (c *controller) followersOfNodes() (followers []state) {
	for _, s := range c.services.list() {
		if c.role(s) == serve && !s.waitsForRetryAlone() {
			followers = append(followers, s)
		}
	}
	return followers
}

func (c *controller) sliceChanged(old, current *slice, atStart bool) {
	samePods := old != nil && current != nil && old.service == current.service && maps.Equal(podsIn(old), podsIn(current))
	if atStart || samePods {
		return
	}
	for _, changed := range []*slice{old, current} {
		if changed == nil {
			continue
		}
		s, tracked := c.services.named(changed.serviceName())
		if !tracked || c.role(s) != serve || !hasAddress(s.service) {
			continue
		}
		if changed == old && !anyReady(c.pods(changed.serviceName())) {
			c.expectHealthChange(s.service.UID)
		}
		if isLocal(s.service) {
			c.backendsChanged(s, time.Now().Add(max(podDebounce, podWriteSpacing-time.Since(s.changedAt))))
		}
	}
}

// backendsChanged asks for a dry run, and a sync if that finds something to do.
// A Service in trouble comes after the healthy ones.
func (c *controller) backendsChanged(s state, due time.Time) {
	switch {
	case s.retry.failures > 1:
		c.schedule(s.service.UID, cloud.PriorityRetry, due)
	case len(s.result.Problems) > 0:
		c.schedule(s.service.UID, cloud.PriorityBackends, due.Add(time.Millisecond))
	default:
		c.schedule(s.service.UID, cloud.PriorityBackends, due)
	}
}
