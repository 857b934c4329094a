package cloudapi

import (
	"time"

	"github.com/mooring-ccm/mooring/internal/times"
)

// allowance counts what is left of a rate limit, between the replies that state it.
type allowance interface {
	learn(quotaReport)
	// roomAt returns when so many calls fit within a share. That is not known if it depends on replies yet to come.
	roomAt(calls int, share Share, now time.Time) (at time.Time, known bool)
	// comeBackAt returns when work that gave up after so many calls is likely to get further.
	// There is room for one call at earliest, and the work that gave up before it is due at previous.
	comeBackAt(earliest, previous time.Time, calls int) time.Time
}

func newAllowance(quota Quota) allowance {
	if quota.Gradual {
		return &refill{}
	}
	return &window{}
}

// quotaReport is what one reply said of its limit.
type quotaReport struct {
	Quota
	// sent and received are on our clock. The reply's own time is apiTime.
	sent, received, apiTime time.Time
}

// longestWait keeps a clock that disagrees with the API's, or an absurd header, from stalling calls for long.
func (r quotaReport) longestWait() time.Duration { return r.Period + 5*time.Second }

// window is a limit that starts afresh at fixed times.
type window struct {
	limit, remaining int
	// reset is the end of the window on the API's clock, which identifies it. It ends at endsAt on ours.
	reset, endsAt time.Time
}

func (w *window) learn(report quotaReport) {
	switch {
	case report.Reset.After(w.reset), !report.received.Before(w.endsAt):
		lasts := min(max(report.Reset.Sub(report.apiTime), time.Second), report.longestWait())
		*w = window{limit: report.Limit, remaining: report.Remaining, reset: report.Reset, endsAt: report.received.Add(lasts)}
	case report.Reset.Equal(w.reset):
		// Replies arrive out of order, and within one window the count only falls.
		w.limit, w.remaining = report.Limit, min(w.remaining, report.Remaining)
	}
}

func (w *window) roomAt(calls int, share Share, now time.Time) (time.Time, bool) {
	needed := calls + share.reserve(w.limit)
	switch {
	case !now.Before(w.endsAt):
		return now, needed <= w.limit
	case needed <= w.remaining:
		return now, true
	}
	return w.endsAt, true
}

// comeBackAt sends everyone to the start of the next window, so that all of it is used at once.
func (*window) comeBackAt(earliest, _ time.Time, _ int) time.Time { return earliest }

// refill is a limit whose calls come back one by one.
type refill struct {
	limit int
	// interval is the time that one call takes to come back.
	interval time.Duration
	// emptyAt is when none was left, had they been coming back ever since.
	emptyAt, learntAt time.Time
}

func (r *refill) learn(report quotaReport) {
	r.limit, r.interval = report.Limit, report.Period/time.Duration(report.Limit)
	emptyAt := report.received.Add(-time.Duration(report.Remaining) * r.interval)
	if !report.sent.After(r.learntAt) {
		// It overlapped another call, and the API may have counted either first. The lower count is safe.
		emptyAt = times.Latest(emptyAt, r.emptyAt)
	}
	r.emptyAt, r.learntAt = emptyAt, report.received
}

func (r *refill) roomAt(calls int, share Share, now time.Time) (time.Time, bool) {
	needed := calls + share.reserve(r.limit)
	if needed > r.limit {
		return now, false
	}
	return r.emptyAt.Add(time.Duration(needed) * r.interval), true
}

// comeBackAt gives each a turn of its own, long enough to repeat its calls and make a few more.
// If all came back together, each would spend one call on a read, and none would get as far as a write.
func (r *refill) comeBackAt(earliest, previous time.Time, calls int) time.Time {
	const fewMore, longestQueue = 4, 10 * time.Minute
	queued := min(max(previous.Sub(earliest), 0), longestQueue)
	return earliest.Add(queued + time.Duration(calls+fewMore)*r.interval)
}
