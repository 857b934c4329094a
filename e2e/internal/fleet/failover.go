package fleet

import (
	"regexp"
	"time"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// Failover has what a new leader costs before it is of use.
func (s Size) Failover() Scenario {
	floor := map[string]int{updateBackend: 2 * s.Services}
	var usual time.Duration
	return Scenario{Name: "new leader", Size: s, Args: []string{"--nodebalancer-resync-period=0"}, Phases: []Phase{
		setUp(func(f *Fleet, result *Result) {
			createServices(f, result)()
			f.handOver(func() *h.CCM { return f.CCM.StartAnother() })
			f.awaitHealth()
		}),
		{Name: "a cordon to compare with", Floor: floor, Needed: true, change: func(f *Fleet, _ *Result) func() {
			began, await := time.Now(), cordon(1, true)(f, nil)
			return func() {
				await()
				usual = time.Since(began)
			}
		}},
		{Name: "a cordon straight after", Floor: floor, before: (*Fleet).startStandby, change: func(f *Fleet, result *Result) func() {
			f.failOver()
			f.awaitLog("Successfully acquired lease")
			return func() {
				result.timed("it reached every Service", min(2*usual, 90*time.Second), func() { cordon(2, true)(f, nil)() })
			}
		}},
		{Name: "it gets ready", restless: true, before: (*Fleet).startStandby, change: func(f *Fleet, result *Result) func() {
			f.failOver()
			return func() {
				ready := f.awaitLog("Checked every Service")
				calls := f.Sim.Count(linodetest.Match{Where: func(call linodetest.Request) bool {
					return call.Time.After(f.leaderStopped) && call.Time.Before(ready)
				}})
				result.Figures = append(result.Figures,
					Figure{"%.0f calls before it was ready", float64(calls), float64(10 + s.Services/500)})
			}
		}},
	}}
}

// awaitLog waits until the leader logs a message, and returns the time of that line.
func (f *Fleet) awaitLog(message string) time.Time {
	line := regexp.MustCompile(`(?m)^I(\d{4} [\d:.]+) .*` + regexp.QuoteMeta(message))
	var found []string
	f.each(1, "the leader logs "+message, func(int) bool {
		found = line.FindStringSubmatch(f.CCM.Log())
		return found != nil
	})
	at, err := time.Parse("0102 15:04:05.000000", found[1])
	f.Must(err)
	// The line names neither its year nor its time zone, but it was written a moment ago.
	at = at.AddDate(time.Now().Year(), 0, 0)
	return at.Add(time.Since(at).Round(15 * time.Minute))
}
