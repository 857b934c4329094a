package api

import (
	"context"
	"maps"
	"net/url"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
)

const (
	// pagesOfActions bounds one read, since actions cannot be filtered by command or by resource.
	pagesOfActions = 10
	// oldestRead is how old a read may be for an object that has long been missing.
	oldestRead = 2 * time.Minute
	// endingsKept is far longer than a Node waits for its turn to be deleted.
	endingsKept = 24 * time.Hour
)

// Deletions follows the project's actions on one kind of object. It reads them only while something is
// missing. One read serves all that are, and goes back only as far as the last one left something open.
type Deletions struct {
	client           *Client
	kind             string
	missingIsDeleted bool
	reads            *cloudapi.Shared[ledger]
	misses           *cloudapi.Misses

	mu   sync.Mutex
	last ledger
}

// ledger is what one token has read of the actions. It is never modified.
type ledger struct {
	witness string
	endings map[int64]ending
	// No deletion up to the action settled was still running when it was read.
	settled int64
}

// ending is the action after which an object no longer exists.
type ending struct {
	action           int64
	how              string
	finished, learnt time.Time
}

func newDeletions(client *Client, kind string, missingIsDeleted bool) *Deletions {
	d := &Deletions{client: client, kind: kind, missingIsDeleted: missingIsDeleted, misses: cloudapi.NewMisses()}
	d.reads = cloudapi.NewShared(client.Token, d.read)
	return d
}

// find returns the zero ending if there is none. The longer an object has been missing, the older the read may be.
func (d *Deletions) find(ctx context.Context, id int64) (ending, error) {
	if end, known := d.known(ctx).endings[id]; known {
		return end, nil
	}
	read, err := d.reads.Get(ctx, min(time.Since(d.misses.First(id))/4, oldestRead))
	return read.endings[id], err
}

func (d *Deletions) known(ctx context.Context) ledger {
	witness := d.client.Witness(ctx)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.last.witness != witness {
		return ledger{witness: witness}
	}
	return d.last
}

func (d *Deletions) read(ctx context.Context) (ledger, error) {
	before := d.known(ctx)
	actions, err := d.actionsAfter(ctx, before.settled)
	if err != nil {
		return ledger{}, err
	}
	after := before.with(actions, d.kind)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.last = after
	return after, nil
}

// actionsAfter returns the newest first, and may go back further than asked.
func (d *Deletions) actionsAfter(ctx context.Context, id int64) (all []schema.Action, _ error) {
	for number := 1; number <= pagesOfActions; number++ {
		actions, hasNext, err := page[schema.Action](ctx, d.client, d.kind+"s/actions", url.Values{"sort": {"id:desc"}}, number)
		if err != nil {
			return nil, err
		}
		all = append(all, actions...)
		if !hasNext || len(actions) == 0 || actions[len(actions)-1].ID <= id {
			break
		}
	}
	return all, nil
}

// with takes actions in the order of the newest first.
func (l ledger) with(actions []schema.Action, kind string) ledger {
	next := ledger{witness: l.witness, endings: map[int64]ending{}, settled: l.settled}
	maps.Copy(next.endings, l.endings)
	maps.DeleteFunc(next.endings, func(_ int64, end ending) bool { return time.Since(end.learnt) > endingsKept })
	if len(actions) > 0 {
		next.settled = actions[0].ID
	}
	for _, action := range actions {
		switch {
		case action.Status == "running" && action.Command == "delete_"+kind:
			next.settled = action.ID - 1
		case action.Status == "success" && action.Command == "delete_"+kind:
			next.note(action, kind, "deleted it")
		case action.Status == "error" && action.Command == "create_"+kind:
			next.note(action, kind, "failed to create it")
		}
	}
	return next
}

func (l ledger) note(action schema.Action, kind, how string) {
	end := ending{action: action.ID, how: how, learnt: time.Now()}
	if action.Finished != nil {
		end.finished = *action.Finished
	}
	for _, resource := range action.Resources {
		if resource.Type == kind {
			l.endings[resource.ID] = end
		}
	}
}
