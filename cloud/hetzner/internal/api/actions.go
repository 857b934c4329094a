package api

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/internal/backoff"
	"github.com/mooring-ccm/mooring/internal/times"
)

const (
	// An action is polled after half as long as it has run so far, within these bounds.
	soonestPoll, latestPoll = 500 * time.Millisecond, 15 * time.Second
	// After longestAction an action counts as failed, so that one that hangs does not block its resource for ever.
	longestAction = 5 * time.Minute
	// idsPerPoll is as many as hcloud-go asks for at once, so the API is known to take them.
	idsPerPoll = 25
)

// Action is a write that the API has accepted. It may yet fail.
type Action struct {
	id      int64
	command string
	began   time.Time

	// The rest is guarded by Actions.mu.
	ended   bool
	failure error
}

// Actions follows every running action. One poll reads them all, whichever was asked about.
type Actions struct {
	client *Client
	polls  *cloudapi.Shared[struct{}]

	mu       sync.Mutex
	running  map[int64]*Action
	lastPoll time.Time
}

func newActions(client *Client) *Actions {
	actions := &Actions{client: client, running: map[int64]*Action{}}
	actions.polls = cloudapi.NewShared(client.Token, actions.poll)
	return actions
}

// Start sends a write such as POST /networks/1/actions/add_route, and follows its action.
func (a *Actions) Start(ctx context.Context, collection string, id int64, command string, body any) (*Action, error) {
	var reply schema.ActionGetResponse
	path := fmt.Sprintf("/%s/%d/actions/%s", collection, id, command)
	if err := a.client.Call(ctx, http.MethodPost, path, body, &reply); err != nil {
		return nil, err
	}
	if reply.Action.ID == 0 {
		return nil, Foreign(fmt.Sprintf("POST /%s/{id}/actions/%s", collection, command))
	}
	return a.Follow(reply.Action), nil
}

// Follow takes the action in a reply. A reply that has none is of a write that has ended.
func (a *Actions) Follow(state schema.Action) *Action {
	action := &Action{id: state.ID, command: state.Command, began: time.Now(), ended: state.ID == 0}
	a.mu.Lock()
	defer a.mu.Unlock()
	if !action.ended {
		a.running[action.id] = action
		a.learn(state)
	}
	return action
}

// Check polls if that is due, and never waits for the action. It returns how long until it
// is worth asking again, which is zero once the action has ended. Then the error is its failure.
func (a *Actions) Check(ctx context.Context, action *Action) (wait time.Duration, _ error) {
	due, ended, failure := a.standing(action)
	if !ended && !time.Now().Before(due) {
		if _, err := a.polls.Since(ctx, due); err != nil {
			return soonestPoll, cloudapi.Explain(err, "The outcome of %s cannot be read", action)
		}
		due, ended, failure = a.standing(action)
	}
	if ended {
		return 0, failure
	}
	return max(time.Until(due), time.Millisecond), nil
}

// Await waits until the action has ended. It is for callers that have a goroutine of their own.
func (a *Actions) Await(ctx context.Context, action *Action) error {
	for {
		wait, err := a.Check(ctx, action)
		if wait == 0 || err != nil {
			return err
		}
		if err := backoff.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

func (a *Actions) standing(action *Action) (pollDue time.Time, ended bool, failure error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.giveUpOnOld()
	seen := times.Latest(action.began, a.lastPoll)
	return seen.Add(min(max(seen.Sub(action.began)/2, soonestPoll), latestPoll)), action.ended, action.failure
}

func (a *Actions) giveUpOnOld() {
	for _, action := range a.running {
		// Only a poll shows that it still runs: nobody may have asked for a long time.
		if a.lastPoll.Sub(action.began) > longestAction {
			a.end(action, fmt.Sprintf("has not ended in %s", longestAction))
		}
	}
}

func (a *Actions) poll(ctx context.Context) (none struct{}, _ error) {
	a.mu.Lock()
	began, ids := time.Now(), slices.Sorted(maps.Keys(a.running))
	a.mu.Unlock()
	var states []schema.Action
	for some := range slices.Chunk(ids, idsPerPoll) {
		query := url.Values{}
		for _, id := range some {
			query.Add("id", strconv.FormatInt(id, 10))
		}
		read, err := List[schema.Action](ctx, a.client, "actions", query)
		if err != nil {
			return none, err
		}
		states = append(states, read...)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lastPoll = began
	for _, state := range states {
		a.learn(state)
	}
	return none, nil
}

func (a *Actions) learn(state schema.Action) {
	switch action := a.running[state.ID]; {
	case action == nil:
	case state.Status == "success":
		a.end(action, "")
	case state.Status == "error" && state.Error != nil:
		a.end(action, fmt.Sprintf("failed: %s (%s)", state.Error.Message, state.Error.Code))
	case state.Status == "error":
		a.end(action, "failed")
	}
}

// end takes how the action failed, or "" for a success.
func (a *Actions) end(action *Action, how string) {
	delete(a.running, action.id)
	if action.ended = true; how != "" {
		action.failure = cloud.Problem{
			Reason: "ActionFailed", Cause: fmt.Sprintf("Hetzner accepted a change, but %s %s", action, how),
			Fix: "nothing if the next attempt succeeds; otherwise give Hetzner's support the action's ID",
		}
	}
}

func (a *Action) String() string { return fmt.Sprintf("action %d (%s)", a.id, a.command) }
