package drained

import (
	"context"
	"errors"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/controllers/internal/drain"
	"github.com/mooring-ccm/mooring/internal/backoff"
)

// firstWord is how long a controller is given to put the condition on a Node that has just begun to leave.
const firstWord = 3 * time.Second

// ErrNoCondition means that the Node does not tell, so that the cloud must be read.
var ErrNoCondition = errors.New("no " + string(ConditionType) + " condition tells of the Node")

// Follower waits for one Node's condition. It needs no credentials for the cloud.
type Follower struct {
	// Node returns an empty one once it is deleted.
	Node func(context.Context) (*v1.Node, error)
	// Settle, unless nil, replaces the controller's own delay.
	Settle *time.Duration
	// Say is told each thing that it waits for, once.
	Say func(text string)
}

// Wait returns nil once it is safe to go on. Otherwise its error says why it is not.
func (f Follower) Wait(ctx context.Context) error {
	var said string
	var stoppedAt time.Time
	for began := time.Now(); ; {
		condition, err := f.read(ctx)
		switch {
		case err != nil:
			return err
		case condition.Reason == ReasonNotTold, condition == (v1.NodeCondition{}) && time.Since(began) > firstWord:
			return ErrNoCondition
		case condition.Reason == ReasonDrainingOff:
			return errors.New(condition.Message)
		case !HasStopped(condition):
			stoppedAt = time.Time{}
		case stoppedAt.IsZero():
			stoppedAt = time.Now()
		}
		if condition.Message != said && condition.Message != "" && ctx.Err() == nil {
			said = condition.Message
			f.Say(said)
		}
		if f.isOver(condition, stoppedAt) {
			return nil
		}
		if backoff.Sleep(ctx, tick) != nil {
			return errors.New("the time is up. " + said)
		}
	}
}

// read words a failure that may pass as a condition, so that the wait outlasts a restart of the API server.
func (f Follower) read(ctx context.Context) (v1.NodeCondition, error) {
	node, err := f.Node(ctx)
	if err != nil {
		return v1.NodeCondition{Message: "The Node cannot be read: " + err.Error()}, nil
	}
	condition := ConditionOf(node)
	if causes, _ := drain.CausesOf(node); causes == 0 {
		// It may still be safe to stop, if no Service uses it, and only the cloud shows that.
		return condition, fmt.Errorf("it is not leaving, and %w", ErrNoCondition)
	}
	return condition, nil
}

func (f Follower) isOver(condition v1.NodeCondition, stoppedAt time.Time) bool {
	if f.Settle == nil {
		return condition.Status == v1.ConditionTrue
	}
	return !stoppedAt.IsZero() && time.Since(stoppedAt) >= *f.Settle
}
