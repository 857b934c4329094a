package fleet

import (
	"fmt"
	"net/http"
	"time"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// Result is what one phase cost.
type Result struct {
	Calls []linodetest.Request
	// KubeWrites leaves out the lease, which is renewed whatever happens, and the reviews that store nothing.
	KubeWrites h.Requests
	Elapsed    time.Duration
	// ProbeWait is how long a Service that was made during a verification waited for its address.
	ProbeWait time.Duration
}

// Count is the number of calls that match.
func (r Result) Count(match func(linodetest.Request) bool) (n int) {
	for _, call := range r.Calls {
		if match(call) {
			n++
		}
	}
	return n
}

// Misses lists the targets that a result misses, of those that do not depend on time.
func (p Phase) Misses(r Result) (misses []string) {
	if len(r.Calls) > p.MostCalls {
		misses = append(misses, fmt.Sprintf("%d calls, above %d: %v", len(r.Calls), p.MostCalls, r.ByOperation()))
	}
	if throttled := r.Throttled(); throttled > 0 {
		misses = append(misses, fmt.Sprintf("%d replies of 429", throttled))
	}
	if p.Verifies && (r.Writes() != 1 || len(r.KubeWrites) > 0) {
		misses = append(misses, fmt.Sprintf("writes besides the new Service's: %d to Linode, and %v to Kubernetes", r.Writes()-1, r.KubeWrites))
	}
	return misses
}

// Writes counts the calls that are not reads.
func (r Result) Writes() int {
	return r.Count(func(call linodetest.Request) bool { return call.Write })
}

// Throttled counts the calls that got a 429.
func (r Result) Throttled() int {
	return r.Count(func(call linodetest.Request) bool { return call.Status == http.StatusTooManyRequests })
}

// ByOperation counts the calls of each operation.
func (r Result) ByOperation() map[string]int {
	counts := map[string]int{}
	for _, call := range r.Calls {
		counts[call.Operation]++
	}
	return counts
}
