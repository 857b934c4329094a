package service

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers/internal/scheduler"
)

const (
	checkWorkers = 8
	// mostStalled is how many Services of one priority may be blocked on a call before they hold up the others.
	mostStalled = 100
)

// queues holds the three kinds of work. They run side by side, so that a slow read neither delays a sync nor is
// starved by one.
type queues struct {
	// syncs has a Service's syncs and its dry runs from memory, one at a time, by cloud.Priority.
	syncs *scheduler.Scheduler[types.UID]
	// reads and health read afresh, and have one priority each.
	reads, health *scheduler.Scheduler[types.UID]
	// mostSyncs is how many syncs can be under way, stalled ones included.
	mostSyncs int
}

func newQueues(workers int) queues {
	stalled := mostStalled
	if workers == 1 {
		stalled = 0 // A provider may rely on getting one sync at a time.
	}
	background := scheduler.Limits{Workers: checkWorkers, Stalled: mostStalled, Background: true}
	return queues{
		syncs: scheduler.New[types.UID]([]scheduler.Limits{
			cloud.PriorityUser:     {Workers: workers, Stalled: stalled},
			cloud.PriorityBackends: {Workers: workers - workers/4, Stalled: stalled},
			cloud.PriorityRetry:    {Workers: max(workers/4, 1), Stalled: stalled},
			cloud.PriorityCheck:    background,
		}...),
		reads:     scheduler.New[types.UID](background),
		health:    scheduler.New[types.UID](background),
		mostSyncs: workers + 3*stalled,
	}
}

// schedule asks for the Service to be worked on, which is a dry run unless its state calls for a sync.
func (c *controller) schedule(uid types.UID, priority cloud.Priority, due time.Time) {
	c.queues.syncs.Add(uid, int(priority), due)
}

// askForSync asks for a sync at once, whatever back-off the Service is in.
func (c *controller) askForSync(uid types.UID, priority cloud.Priority) {
	if _, tracked := c.services.update(uid, func(s *state) { s.outOfDate = true }); tracked {
		c.schedule(uid, priority, time.Now())
	}
}

// work checks or syncs one Service, and then asks for what it needs next.
func (c *controller) work(ctx context.Context, uid types.UID, queue int) {
	s, tracked := c.services.get(uid)
	if !tracked {
		return
	}
	priority := cloud.Priority(queue)
	// A check is cancelled when its Service needs a sync, and a sync must not be.
	mayWrite := priority < cloud.PriorityCheck
	switch role := c.role(s); {
	case role == ignore:
		return
	case role == skip:
		c.leaveToItsOwner(s)
	case mayWrite && (role == cleanUp || priority == cloud.PriorityUser || s.needsSync()):
		c.sync(ctx, s, priority)
	case role == serve:
		c.check(ctx, s, priority)
		if s, _ = c.services.get(uid); mayWrite && s.needsSync() {
			c.sync(ctx, s, priority)
		}
	}
	c.scheduleNext(uid)
}

func (c *controller) leaveToItsOwner(s state) {
	c.services.update(s.service.UID, func(s *state) { *s = state{service: s.service, read: s.read, syncs: s.syncs} })
	c.unchecked.remove(s.service.UID)
	c.unreached.remove(s.service.UID)
	c.warnings.Post(s.service, c.ownedProblem(s.service))
}

// scheduleNext asks again for all that a run has withdrawn.
func (c *controller) scheduleNext(uid types.UID) {
	s, tracked := c.services.get(uid)
	if !tracked {
		return
	}
	if s.outOfDate {
		c.backendsChanged(s, time.Now())
	}
	if s.retry.pending() {
		c.schedule(uid, s.retry.priority, s.retry.at)
	}
	if s.waitsForRetryAlone() || c.role(s) == cleanUp {
		return
	}
	if !s.drain.Next.IsZero() {
		c.backendsChanged(s, s.drain.Next)
	}
	if time.Now().Before(s.noCheckBefore) {
		c.schedule(uid, cloud.PriorityCheck, s.noCheckBefore)
	} else {
		c.schedule(uid, cloud.PriorityCheck, c.lastRecheck().Add(c.options.recheckPeriod))
	}
}

// lastRecheck is when the current recheck period began. All Services are rechecked at one moment, so that one list from
// the cloud serves them all.
func (c *controller) lastRecheck() time.Time {
	return c.started.Add(time.Since(c.started).Truncate(c.options.recheckPeriod))
}

func (c *controller) forget(uid types.UID) {
	c.services.remove(uid)
	c.drainsChanged()
	c.queues.syncs.Remove(uid)
	c.queues.reads.Remove(uid)
	c.queues.health.Remove(uid)
	c.unchecked.remove(uid)
	c.unverified.remove(uid)
	c.unreached.remove(uid)
}
