//go:build linux

package lab

import (
	"fmt"
	"sync"
	"sync/atomic"
)

// Result is what became of one kind of traffic.
type Result struct {
	Traffic    string
	Sent, Lost int64
	// Goal says how many may be lost, and Met whether that held.
	Goal string
	Met  bool
}

// tally counts requests as they end.
type tally struct {
	label             string
	sent, lost, noted atomic.Int64
	goal              goal
	// unwanted is set where an answer is the surprise, and a loss is not.
	unwanted bool
	lab      *Lab
}

type goal func(sent, lost int64) (text string, met bool)

func noneLost(_, lost int64) (string, bool)   { return "none", lost == 0 }
func allLost(sent, lost int64) (string, bool) { return "all", lost == sent }

func anyLost(_, _ int64) (string, bool)     { return "-", true }
func someLost(_, lost int64) (string, bool) { return "some", lost > 0 }

func partLost(sent, lost int64) (string, bool) { return "some, not all", 0 < lost && lost < sent }

func atMost(limit *atomic.Int64) goal {
	return func(_, lost int64) (string, bool) { return fmt.Sprint("at most ", limit.Load()), lost <= limit.Load() }
}

func (l *Lab) newTally(label string) *tally {
	t := &tally{label: label, goal: noneLost, lab: l}
	l.tallies = append(l.tallies, t)
	return t
}

func (t *tally) count(err error) {
	const mostNoted = 5
	t.sent.Add(1)
	if err != nil {
		t.lost.Add(1)
	}
	switch {
	case t.unwanted && err == nil && t.noted.Add(1) <= mostNoted:
		t.lab.Note("got through (%s)", t.label)
	case !t.unwanted && err != nil && t.noted.Add(1) <= mostNoted:
		t.lab.Note("lost (%s): %v", t.label, err)
	}
}

// results waits for the requests that are under way, and fails the scenario for each goal that was missed.
func (l *Lab) results() (results []Result) {
	var loads sync.WaitGroup
	for _, load := range l.loads {
		loads.Go(load.Stop)
	}
	for _, watch := range l.allWatches() {
		loads.Go(watch.Stop)
	}
	loads.Wait()
	for _, t := range l.tallies {
		r := Result{Traffic: t.label, Sent: t.sent.Load(), Lost: t.lost.Load()}
		r.Goal, r.Met = t.goal(r.Sent, r.Lost)
		if r.Met = r.Met && r.Sent > 0; !r.Met {
			l.t.Errorf("%s: %d of %d requests were lost, and the goal is %s", r.Traffic, r.Lost, r.Sent, r.Goal)
		}
		results = append(results, r)
	}
	if len(results) == 0 && !l.t.Failed() {
		l.t.Errorf("the scenario sent no request")
	}
	return results
}
