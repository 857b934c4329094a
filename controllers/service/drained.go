package service

import (
	"context"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/controllers/internal/drain"
	"github.com/mooring-ccm/mooring/controllers/internal/drained"
	"github.com/mooring-ccm/mooring/controllers/internal/view"
	"github.com/mooring-ccm/mooring/internal/backoff"
	"github.com/mooring-ccm/mooring/internal/times"
)

const (
	// openConnections is what the default delay allows for requests that began just before a change applied.
	openConnections = 15 * time.Second
	// rewordingSpacing bounds the writes to a Node while many Services let it go one after another.
	rewordingSpacing = time.Second
	// nodeController has the permission to write a Node's status, so the condition is written only beside it.
	nodeController = "node"
)

func (c *controller) drainDelay() time.Duration {
	if c.options.drainDelay != nil {
		return *c.options.drainDelay
	}
	return c.env.Cloud.ChangeDelay + openConnections
}

// progress says how far these Services, and other installations', are with letting a Node go.
func (c *controller) progress(node drain.Node, states []state) drained.Progress {
	progress := drained.Progress{Waits: map[string][]string{}, Others: c.services.claimedByOthers(), Delay: c.drainDelay()}
	for _, s := range states {
		role, name := c.role(s), cache.MetaObjectToName(s.service).String()
		use, _ := c.useOf(s, node)
		switch {
		case !hasAddress(s.service), role != serve && role != skip:
		case role == skip:
			progress.Others = append(progress.Others, name)
		case use.stopped:
			progress.StoppedAt = times.Latest(progress.StoppedAt, use.stoppedAt)
		case c.optsOut(s, node.Name):
			progress.OptedOut = append(progress.OptedOut, name)
		default:
			why := whyInUse(s, node.Name, use)
			progress.Waits[why] = append(progress.Waits[why], name)
		}
	}
	if len(progress.Others) > 0 {
		// Their controllers saw the Node leave when this one did, so they get the same time.
		since := node.Since
		if inherited, known := c.useOf(state{}, node); known {
			since = inherited.stoppedAt
		}
		progress.StoppedAt = times.Latest(progress.StoppedAt, since)
	}
	return progress
}

// optsOut reports whether the Service's own annotation keeps a leaving Node serving.
func (c *controller) optsOut(s state, node string) bool {
	if _, annotated := s.service.Annotations[drain.Annotation]; !annotated || s.drain.Kept[node] != drain.KeptCauseOff {
		return false
	}
	_, unreadable := c.causesOff(s.service)
	return unreadable == nil
}

func whyInUse(s state, node string, use nodeUse) string {
	switch {
	case s.drain.Kept[node] != "":
		return s.drain.Kept[node]
	case use.untold:
		return drained.NotTold
	case len(s.result.Problems) > 0:
		return drained.NotInSync
	}
	return drained.NotChangedYet
}

// inheritDrains lets the last leader's word on a Node stand until a Service's own check contradicts it.
func (c *controller) inheritDrains() {
	c.inheritedUses = map[string]nodeUse{}
	for _, node := range c.nodes.current().leaving {
		if condition := drained.ConditionOf(node.Node); drained.HasStopped(condition) {
			c.inheritedUses[node.Name] = nodeUse{leftAt: node.Since, stopped: true, stoppedAt: condition.LastHeartbeatTime.Time}
		}
	}
}

// drainsChanged asks for the Nodes' conditions to be looked at.
func (c *controller) drainsChanged() {
	select {
	case c.drainChanges <- struct{}{}:
	default:
	}
}

// publishDrains keeps the condition on each leaving Node, and off the others.
func (c *controller) publishDrains(ctx context.Context) {
	if !slices.Contains(c.env.Controllers, nodeController) {
		return
	}
	for {
		next, reworded := c.writeDrainConditions(ctx)
		if reworded && backoff.Sleep(ctx, rewordingSpacing) != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-c.drainChanges:
		case <-time.After(time.Until(next)):
		}
	}
}

// writeDrainConditions returns when to look again should nothing change, and whether it changed a mere message.
func (c *controller) writeDrainConditions(ctx context.Context) (next time.Time, reworded bool) {
	now, owned, client := time.Now(), view.Owned(c.env.Schemes()...), c.env.Client.CoreV1().Nodes()
	next = now.Add(c.options.recheckPeriod)
	states := sync.OnceValue(c.services.list)
	for _, object := range c.nodes.informer.GetStore().List() {
		node := object.(*v1.Node)
		stored, leaving := drained.ConditionOf(node), c.nodes.asLeaving(node)
		var err error
		switch {
		case leaving.Causes == 0 && stored.Type != "" && owned(node):
			err = drained.Remove(ctx, client, node)
		case leaving.Causes != 0 && owned(node):
			progress := c.progress(leaving, states())
			if at := progress.DrainedAt(); at.After(now) && at.Before(next) {
				next = at
			}
			if condition := progress.Condition(now); condition.Reason != stored.Reason || condition.Message != stored.Message {
				reworded = reworded || condition.Reason == stored.Reason
				err = drained.Write(ctx, client, node, condition)
			}
		}
		if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "The drain condition was not written", "node", klog.KObj(node))
		}
	}
	return next, reworded
}
