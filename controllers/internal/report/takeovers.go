package report

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

// The outcomes of a TakeOver.
const (
	TakeOverReady      = "ready"
	TakeOverBegun      = "begun"
	TakeOverNeedsForce = "needs --force"
	TakeOverNeedsID    = "needs --id"
)

// TakeOver is one load balancer that a Service could take.
type TakeOver struct {
	Service string `json:"service"`
	cloud.Predecessor
	Outcome string `json:"outcome"`
}

// IsReady reports whether only --apply is lacking.
func (t TakeOver) IsReady() bool { return t.Outcome == TakeOverReady }

// TakeOvers is what the take-over command found, and did.
type TakeOvers struct {
	Installation Installation `json:"installation"`
	TakeOvers    []TakeOver   `json:"takeOvers"`
	Findings     findings     `json:"findings"`
}

// NewTakeOvers returns a report that holds none yet.
func NewTakeOvers(used Installation) *TakeOvers {
	return &TakeOvers{Installation: used, TakeOvers: []TakeOver{}, Findings: findings{}}
}

// Add takes one Service's rows, and any error that it met.
func (t *TakeOvers) Add(service *v1.Service, rows []TakeOver, err error) {
	t.TakeOvers = append(t.TakeOvers, rows...)
	if err != nil {
		t.Findings.add(Error, "Service "+service.Namespace+"/"+service.Name, cloud.AsProblem(err, "CloudCallFailed"))
	}
}

// Worst implements Report.
func (t *TakeOvers) Worst() Severity { return t.Findings.worst() }

// Print implements Report.
func (t *TakeOvers) Print(to Printer) {
	t.Installation.Print(to)
	to.line(plain, "")
	var rows [][]string
	for _, row := range t.TakeOvers {
		rows = append(rows, []string{row.Service, row.Name, row.Address, string(row.Use), cmp.Or(row.Replaces, "-"), row.Outcome})
	}
	to.table([]string{"SERVICE", "LOAD BALANCER", "ADDRESS", "STATE", "REPLACES", "TAKE-OVER"}, rows)
	to.findings(t.Findings)
	if len(rows)+len(t.Findings) == 0 {
		to.line(green, "There is nothing to take over.")
	}
	for _, legend := range [][2]string{
		{TakeOverBegun, "The controller is moving it. It is done when the Service has the condition LoadBalancerInSync."},
		{TakeOverReady, "Run this again with --apply. A load balancer that it replaces is deleted, unless it is preserved."},
		{TakeOverNeedsForce, "Taking it cuts off the other cluster's traffic. Leave it, unless this cluster replaces that one."},
		{TakeOverNeedsID, "The Service could take several. Choose one with --id."},
	} {
		if slices.ContainsFunc(t.TakeOvers, func(row TakeOver) bool { return row.Outcome == legend[0] }) {
			to.line(plain, "%s: %s", legend[0], legend[1])
		}
	}
}
