package main

import (
	"errors"
	"fmt"
	"os"
	"text/tabwriter"
)

// report has a zero theirs if Hetzner's controller was not run.
type report struct {
	size         size
	ours, theirs life
	idle         cost
	// limitedCreate is how far Hetzner's controller got within the size's limit. The whole would cost
	// more, so a target that is met against it is met.
	limitedCreate cost
}

func (c cost) String() string {
	if c == (cost{}) {
		return ""
	}
	text := fmt.Sprintf("%d calls, %d writes, %.1f s", c.calls, c.writes, c.elapsed.Seconds())
	if c.unserved > 0 {
		text += fmt.Sprintf(", and stopped with %d Services unserved", c.unserved)
	}
	return text
}

// print writes the table, and returns the targets that were missed.
func (r report) print() error {
	fmt.Printf("\n%d Nodes and %d Services of two ports\n", r.size.nodes, r.size.services)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	row := func(phase string, ours, theirs any) { fmt.Fprintf(table, "%s\t%v\t%v\n", phase, ours, theirs) }
	megabytes := func(l life) string {
		if l.megabytes == 0 {
			return ""
		}
		return fmt.Sprintf("%.1f MB", l.megabytes)
	}
	row("", "hcloud-ccm", "Hetzner's controller")
	row("creating the Services", r.ours.create, r.theirs.create)
	row("a Node joins", r.ours.join, r.theirs.join)
	row("a Node leaves", r.ours.leave, r.theirs.leave)
	row("restart", r.ours.restart, r.theirs.restart)
	row("failover", r.ours.failover, r.theirs.failover)
	row("idle", r.idle, "")
	row("peak memory", megabytes(r.ours), megabytes(r.theirs))
	return errors.Join(table.Flush(), r.misses())
}

func (r report) misses() (err error) {
	atMost := func(what string, have, most float64) {
		if have > most {
			err = errors.Join(err, fmt.Errorf("%s: %.4g, above %.4g", what, have, most))
		}
	}
	services, newLeaderCalls := float64(r.size.services), float64(10+(r.size.services+49)/50)
	atMost("writes to create the Services", float64(r.ours.create.writes), services)
	atMost("writes when a Node joins", float64(r.ours.join.writes), services)
	atMost("writes when a Node leaves", float64(r.ours.leave.writes), services)
	atMost("writes after a restart", float64(r.ours.restart.writes), 0)
	atMost("calls after a restart", float64(r.ours.restart.calls), newLeaderCalls)
	atMost("writes after a failover", float64(r.ours.failover.writes), 0)
	atMost("calls after a failover", float64(r.ours.failover.calls), newLeaderCalls)
	atMost("writes when idle", float64(r.idle.writes), 0)
	if r.size.idleCalls > 0 {
		atMost("calls in an idle hour", float64(r.idle.calls)/r.idle.elapsed.Hours(), r.size.idleCalls)
	}
	if !r.size.compared {
		return err
	}
	atMost("calls when a Node joins", float64(r.ours.join.calls), 1.5*services)
	atMost("calls when a Node leaves", float64(r.ours.leave.calls), 1.5*services)
	if r.theirs == (life{}) {
		return err
	}
	atMost("calls to create the Services", float64(r.ours.create.calls), float64(r.theirs.create.calls)/10)
	atMost("seconds to create the Services", r.ours.create.elapsed.Seconds(), r.theirs.create.elapsed.Seconds()/10)
	atMost("seconds when a Node joins", r.ours.join.elapsed.Seconds(), r.theirs.join.elapsed.Seconds()/10)
	atMost("seconds when a Node leaves", r.ours.leave.elapsed.Seconds(), r.theirs.leave.elapsed.Seconds()/10)
	atMost("MB of memory", r.ours.megabytes, 1.2*r.theirs.megabytes)
	return err
}
