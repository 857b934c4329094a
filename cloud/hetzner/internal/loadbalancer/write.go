package loadbalancer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/api"
	"github.com/mooring-ccm/mooring/internal/backoff"
	"github.com/mooring-ccm/mooring/internal/times"
)

// doFunc is a Step's Do.
type doFunc = func(context.Context, state) (state, error)

// action is one write to a load balancer.
type action struct {
	command string
	body    any
	// after makes of a copy of the load balancer what the action does, however often it is applied. It replaces
	// lists and never edits them. It is nil where only a read can tell.
	after func(*schema.LoadBalancer)
}

type awaitKey struct{}

// awaitingActions is for a caller that may wait until each action has ended.
func awaitingActions(ctx context.Context) context.Context {
	return context.WithValue(ctx, awaitKey{}, true)
}

// start returns the Do that sends an action. Whatever looks at the load balancer next waits for its end.
func (d *driver) start(lb *schema.LoadBalancer, a action) doFunc {
	id, key := balancer.ID(lb.ID), keyOf(lb.ID, a.command, a.body)
	return func(ctx context.Context, s state) (state, error) {
		if err := d.inventory.awaitAction(ctx, id); err != nil {
			return s, err
		}
		var started *api.Action
		err := d.setbacks.attempt(key, func() (err error) {
			if started, err = d.client.Actions.Start(ctx, collection, lb.ID, a.command, a.body); err != nil {
				return d.failed(id, err)
			}
			return nil
		})
		if err != nil {
			return s, err
		}
		s.wrote = true
		d.inventory.follow(id, running{started, key, a.after})
		if ctx.Value(awaitKey{}) != nil {
			err = cmp.Or(d.client.Actions.Await(ctx, started), d.inventory.awaitAction(ctx, id))
		}
		return s, err
	}
}

// failed notes what a failed write says of the load balancer.
// One that was planned from an outdated reading is planned again.
func (d *driver) failed(id balancer.ID, err error) error {
	const recently = 5 * time.Second
	known, _ := d.inventory.known(id)
	contradicts := cloudapi.Is(err, cloudapi.NotFound) ||
		api.HasCode(err, "target_already_defined") || api.HasCode(err, "source_port_already_used")
	if contradicts || isBusy(err) || !cloudapi.Refused(err) {
		d.inventory.doubt(id)
	}
	if contradicts && (known.foreseen || time.Since(known.at) > recently) {
		return &balancer.Replan{}
	}
	return err
}

func isBusy(err error) bool { return api.HasCode(err, "locked") || api.HasCode(err, "conflict") }

// update returns the Do that changes the name or the labels, which takes no action.
func (d *driver) update(lb *schema.LoadBalancer, body schema.LoadBalancerUpdateRequest) doFunc {
	id, path := balancer.ID(lb.ID), fmt.Sprintf("/%s/%d", collection, lb.ID)
	return func(ctx context.Context, s state) (state, error) {
		if err := d.inventory.awaitAction(ctx, id); err != nil {
			return s, err
		}
		var reply schema.LoadBalancerUpdateResponse
		err := d.setbacks.attempt(keyOf(path, body), func() error {
			err := d.client.Call(ctx, http.MethodPut, path, body, &reply)
			if err == nil && reply.LoadBalancer.ID != lb.ID {
				err = api.Foreign("PUT /" + collection + "/{id}")
			}
			if err != nil {
				return d.failed(id, err)
			}
			return nil
		})
		if err == nil {
			s.reading, s.wrote = d.inventory.learn(&reply.LoadBalancer, time.Now()), true
		}
		return s, err
	}
}

// requestKey stands for a write and its body, which may hold a private key.
type requestKey [sha256.Size]byte

func keyOf(parts ...any) requestKey {
	encoded, _ := json.Marshal(parts)
	return sha256.Sum256(encoded)
}

// setbacks holds the writes that have lately failed. A Service's sync begins again after each of its
// actions, and would otherwise spend a call each time on the same failure.
type setbacks struct {
	mu    sync.Mutex
	byKey map[requestKey]setback
	// queueEnd is when the last write that met a busy network is to be sent again.
	queueEnd time.Time
}

type setback struct {
	err   error
	times int
	until time.Time
}

// outcome is a wait if something else was busy with the object.
func (s setback) outcome() error {
	if isBusy(s.err) {
		return balancer.Wait(s.until, "Another action is running: %s", cloudapi.Explain(s.err, "the change waits").Cause)
	}
	return s.err
}

// attempt sends a write, unless the same has just been refused.
func (s *setbacks) attempt(key requestKey, send func() error) error {
	s.mu.Lock()
	last := s.byKey[key]
	s.mu.Unlock()
	if time.Now().Before(last.until) {
		return last.outcome()
	}
	err := send()
	if cloudapi.Is(err, cloudapi.Rejected, cloudapi.NotFound) {
		return s.add(key, err).outcome()
	}
	return err
}

func (s *setbacks) add(key requestKey, err error) setback {
	const remembered = 10 * time.Minute
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byKey == nil {
		s.byKey = map[requestKey]setback{}
	}
	maps.DeleteFunc(s.byKey, func(_ requestKey, old setback) bool { return time.Since(old.until) > remembered })
	next := setback{err: err, times: s.byKey[key].times + 1}
	whileBusy := backoff.Policy{First: 500 * time.Millisecond, Longest: 15 * time.Second}.Delay(next.times)
	switch {
	case api.HasCode(err, "conflict"):
		// A network takes one action at a time, so those that wait for it come back one by one.
		s.queueEnd = times.Latest(s.queueEnd, time.Now()).Add(whileBusy)
		next.until = s.queueEnd
	case isBusy(err):
		next.until = time.Now().Add(whileBusy)
	default:
		next.until = time.Now().Add(backoff.Policy{First: 2 * time.Second, Longest: 2 * time.Minute}.Delay(next.times))
	}
	s.byKey[key] = next
	return next
}
