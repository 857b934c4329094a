package drained

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/controllers/internal/drain"
)

func TestFollowerEndsAsTheConditionSays(t *testing.T) {
	type read = func(elapsed time.Duration) (*v1.Node, error)
	start := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) // where a fake clock begins
	cordoned := func(conditions ...v1.NodeCondition) (*v1.Node, error) {
		return &v1.Node{Spec: v1.NodeSpec{Unschedulable: true}, Status: v1.NodeStatus{Conditions: conditions}}, nil
	}
	waiting := func(why string) read {
		return func(time.Duration) (*v1.Node, error) {
			return cordoned(Progress{Waits: map[string][]string{why: {"shop/web"}}}.Condition(start))
		}
	}
	draining := func(elapsed time.Duration) (*v1.Node, error) {
		switch {
		case elapsed < time.Second:
			return cordoned()
		case elapsed < 5*time.Second:
			return nil, errors.New("the API server restarts")
		case elapsed < 10*time.Second:
			return waiting(NotChangedYet)(elapsed)
		}
		return cordoned(Progress{StoppedAt: start.Add(10 * time.Second), Delay: time.Minute}.Condition(time.Now()))
	}
	staleAfterUncordon := func(time.Duration) (*v1.Node, error) {
		return &v1.Node{Status: v1.NodeStatus{Conditions: []v1.NodeCondition{Progress{}.Condition(start)}}}, nil
	}
	for name, c := range map[string]struct {
		read    read
		settle  *time.Duration
		ends    time.Duration
		failure string
	}{
		"the controller's delay": {draining, nil, 70 * time.Second, ""},
		"a shorter --settle":     {draining, new(time.Duration(0)), 10 * time.Second, ""},
		"a longer --settle":      {draining, new(2 * time.Minute), 130 * time.Second, ""},
		"a Service is stuck":     {waiting(NotInSync), new(time.Duration(0)), time.Hour, "the time is up. Service shop/web"},
		"draining is off":        {waiting(drain.KeptCauseOff), nil, 0, "draining is turned off"},
		"the provider is silent": {waiting(NotTold), nil, 0, ErrNoCondition.Error()},
		"it is not leaving":      {staleAfterUncordon, nil, 0, "it is not leaving"},
		"nobody writes it":       {func(time.Duration) (*v1.Node, error) { return cordoned() }, nil, firstWord + tick, ErrNoCondition.Error()},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			node := func(context.Context) (*v1.Node, error) { return c.read(time.Since(start)) }
			err := Follower{Node: node, Settle: c.settle, Say: func(string) {}}.Wait(ctx)
			if c.failure == "" {
				assert.NoError(t, err, name)
			} else {
				assert.ErrorContains(t, err, c.failure, name)
			}
			assert.Equal(t, c.ends, time.Since(start), name)
		})
	}
}
