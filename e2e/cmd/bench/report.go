package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

type report struct {
	scale
	rows []row
	idle row
	// baseline has the compared phases, by name.
	baseline map[string]row
}

// print writes the table and its notes, and returns the missed targets as an error.
func (r report) print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nphase\tfloor\tcalls\tat most\twrites\t429s\tkube writes\tseconds\tpeak MB\town MB\tbaseline: calls\t429s\tseconds\tpeak MB\tratio\tat most")
	var notes, misses []string
	for _, row := range append(r.rows, r.idle) {
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%d\t%d\t%d\t%.1f\t%.0f\t%.0f", row.Name, orDash(row.floor()), len(row.Calls), orDash(row.MostCalls),
			row.Writes(), row.Throttled(), len(row.KubeWrites), row.Elapsed.Seconds(), row.peak, row.own)
		compared, most := strings.Repeat("\t-", 5), "-"
		if base := r.baseline[row.Name]; row.Compared {
			compared = fmt.Sprintf("\t%d\t%d\t%.1f\t%.0f\t%.2f", len(base.Calls), base.Throttled(), base.Elapsed.Seconds(), base.peak, r.ratio(row))
		}
		if row.Speedup > 0 {
			most = fmt.Sprintf("%.2f", 1/float64(row.Speedup))
		}
		fmt.Fprintf(table, "%s\t%s\n", compared, most)
	}
	for _, row := range r.rows {
		notes, misses = append(notes, about(row, row.notes())...), append(misses, about(row, r.misses(row))...)
	}
	operation, share := r.idle.busiest()
	notes = append(notes,
		fmt.Sprintf("%s: the busiest operation, %s, used %.1f%% of its rate limit", r.idle.Name, operation, 100*share),
		"IDs unread: no reply to a create gives them, so the first join and leave after it read them once; their floors include those reads",
		"kube writes leave out the renewals of the lease")
	misses = append(misses, about(r.idle, r.idleMisses())...)
	if largest := slices.MaxFunc(append(r.rows, r.idle), func(a, b row) int { return cmp.Compare(a.peak, b.peak) }); largest.peak >= r.megabytes {
		misses = append(misses, fmt.Sprintf("%s: by its end memory had peaked at %.0f MB, not under %.0f", largest.Name, largest.peak, r.megabytes))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	fmt.Fprintf(out, "\n%s\n", strings.Join(notes, "\n"))
	if len(misses) > 0 {
		return fmt.Errorf("these targets are missed:\n%s", strings.Join(misses, "\n"))
	}
	fmt.Fprintln(out, "\nEvery target is met, or bound by a rate limit as noted.")
	return nil
}

func (r report) ratio(row row) float64 {
	return row.Elapsed.Seconds() / r.baseline[row.Name].Elapsed.Seconds()
}

func (r row) notes() (notes []string) {
	if operation := r.bound(); operation != "" {
		notes = append(notes, fmt.Sprintf("a rate limit is the bound: %d calls of %s, which allows %d a minute",
			r.ByOperation()[operation], operation, linodetest.RealRateLimits().Of(operation)))
	}
	// No phase waits for its Events.
	const qps, burst = 100, 200
	if writes := len(r.KubeWrites) - len(r.KubeWrites.On("events")); float64(writes-burst) > 0.75*qps*r.Elapsed.Seconds() {
		notes = append(notes, fmt.Sprintf("a rate limit is the bound: %d writes to Kubernetes, and --kube-api-qps allows %d a second after the first %d", writes, qps, burst))
	}
	if r.Verifies {
		notes = append(notes, fmt.Sprintf("the one write is for a Service made meanwhile, which had its address after %.1f s", r.ProbeWait.Seconds()))
	}
	return notes
}

func (r report) misses(row row) []string {
	misses := row.Misses(row.Result)
	if row.Speedup > 0 && r.ratio(row) > 1/float64(row.Speedup) && row.bound() == "" {
		misses = append(misses, fmt.Sprintf("%.2f of the baseline's time, above 1/%d", r.ratio(row), row.Speedup))
	}
	if row.ProbeWait > row.Elapsed/2 {
		misses = append(misses, "the new Service waited for most of the verification")
	}
	return misses
}

func (r report) idleMisses() (misses []string) {
	if r.idle.Writes() > 0 || len(r.idle.KubeWrites) > 0 {
		misses = append(misses, fmt.Sprintf("writes: %d to Linode, and %v to Kubernetes", r.idle.Writes(), r.idle.KubeWrites))
	}
	if operation, share := r.idle.busiest(); share >= r.idleShare || r.idle.Throttled() > 0 {
		misses = append(misses, fmt.Sprintf("%s used %.0f%% of its rate limit, and there were %d replies of 429", operation, 100*share, r.idle.Throttled()))
	}
	return misses
}

func (r row) floor() (calls int) {
	for _, count := range r.Floor {
		calls += count
	}
	return calls
}

// bound returns an operation that used most of its rate limit and then stood still, or "".
func (r row) bound() string {
	counts, last := r.ByOperation(), map[string]time.Time{}
	for _, call := range r.Calls {
		operation := call.Operation
		spent := 4*counts[operation] >= 3*linodetest.RealRateLimits().Of(operation)
		if before, called := last[operation]; spent && called && r.Floor[operation] > 0 && call.Time.Sub(before) > 5*time.Second {
			return operation
		}
		last[operation] = call.Time
	}
	return ""
}

func (r row) busiest() (operation string, share float64) {
	counts := r.ByOperation()
	for _, candidate := range slices.Sorted(maps.Keys(counts)) {
		if used := float64(counts[candidate]) / float64(linodetest.RealRateLimits().Of(candidate)); used > share {
			operation, share = candidate, used
		}
	}
	return operation, share
}

func about(row row, lines []string) []string {
	for i, line := range lines {
		lines[i] = row.Name + ": " + line
	}
	return lines
}

func orDash(n int) string {
	if n == 0 {
		return "-"
	}
	return fmt.Sprint(n)
}
