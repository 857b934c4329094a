package report

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/internal/words"
)

// Plan is every change that the controllers would make now.
type Plan struct {
	Installation Installation    `json:"installation"`
	Objects      []PlannedObject `json:"objects"`
	Findings     findings        `json:"findings"`
	// Cost is nil where the provider has no prices.
	Cost *Cost `json:"cost,omitempty"`
	// Notes say what the plan had to assume, and hold the notes on objects that do not change.
	Notes []string `json:"notes,omitempty"`
}

// Cost is what a plan adds to the monthly bill, at list prices.
type Cost struct {
	MonthlyChange float64  `json:"monthlyChange"`
	Currency      Currency `json:"currency,omitempty"`
	// Unpriced names the targets that MonthlyChange leaves out.
	Unpriced []string `json:"unpriced,omitempty"`
}

// Currency is a code such as "EUR". Empty is US dollars.
type Currency string

func (c Currency) format(amount float64) string {
	if c == "" {
		return fmt.Sprintf("$%.2f", amount)
	}
	return fmt.Sprintf("%.2f %s", amount, c)
}

// CurrencyOf asks the provider what its prices are in.
func CurrencyOf(ctx context.Context, opened *cloud.Cloud) Currency {
	if opened.Currency == nil {
		return ""
	}
	return Currency(opened.Currency(ctx))
}

// PlannedObject is the changes for one Node or Service.
type PlannedObject struct {
	Object  string         `json:"object"`
	Changes []cloud.Change `json:"changes"`
	Notes   []string       `json:"notes,omitempty"`
}

// NewPlan gathers the controllers' plans by object.
func NewPlan(used Installation, plans []controllers.Planned) Plan {
	plan := Plan{Installation: used, Objects: []PlannedObject{}, Findings: findings{}}
	unchanged := map[string][]string{}
	for _, planned := range plans {
		plan.Findings.addPlanned(planned)
		plan.Findings.addWidening(planned)
		if len(planned.Changes) == 0 {
			for _, note := range planned.Notes {
				unchanged[note] = append(unchanged[note], planned.Object)
			}
			continue
		}
		i := slices.IndexFunc(plan.Objects, func(known PlannedObject) bool { return known.Object == planned.Object })
		if i < 0 {
			i, plan.Objects = len(plan.Objects), append(plan.Objects, PlannedObject{Object: planned.Object})
		}
		plan.Objects[i].Changes = append(plan.Objects[i].Changes, planned.Changes...)
		plan.Objects[i].Notes = append(plan.Objects[i].Notes, planned.Notes...)
	}
	for _, note := range slices.Sorted(maps.Keys(unchanged)) {
		plan.Notes = append(plan.Notes, note+", for "+words.Some(unchanged[note]))
	}
	return plan
}

// Price adds up what the changes start and stop paying for.
func (p *Plan) Price(ctx context.Context, pricer cloud.Pricer) {
	p.Cost = &Cost{}
	for _, object := range p.Objects {
		for _, change := range object.Changes {
			if change.Product == "" {
				continue
			}
			switch price, err := pricer.MonthlyCost(ctx, change.Product); {
			case err != nil:
				p.Cost.Unpriced = append(p.Cost.Unpriced, change.Target)
			case change.Action == cloud.Delete:
				p.Cost.MonthlyChange -= price
			default:
				p.Cost.MonthlyChange += price
			}
		}
	}
}

func (c Cost) String() string {
	text := "no change"
	if c.MonthlyChange > 0 {
		text = "+" + c.Currency.format(c.MonthlyChange)
	} else if c.MonthlyChange < 0 {
		text = "-" + c.Currency.format(-c.MonthlyChange)
	}
	if len(c.Unpriced) > 0 {
		text += ", apart from " + words.Some(c.Unpriced) + ", for which no price is known"
	}
	return text
}

// Worst implements Report. A change counts as a Warning if it drops traffic.
func (p Plan) Worst() Severity {
	worst := p.Findings.worst()
	for _, object := range p.Objects {
		worst = max(worst, Info)
		if slices.ContainsFunc(object.Changes, func(change cloud.Change) bool { return change.Disruption != "" }) {
			worst = max(worst, Warning)
		}
	}
	return worst
}

// Print implements Report.
func (p Plan) Print(to Printer) {
	p.Installation.Print(to)
	to.line(plain, "")
	totals, disruptive := map[cloud.Action]int{}, 0
	for _, object := range p.Objects {
		to.line(bold, "%s", object.Object)
		for _, change := range object.Changes {
			totals[change.Action]++
			switch change.Action {
			case cloud.Create:
				to.line(green, "  + create %s", change.Target)
			case cloud.Delete:
				to.line(red, "  - DELETE %s", change.Target)
			default:
				to.line(plain, "  ~ update %s", change.Target)
			}
			for _, detail := range change.Details {
				if strings.HasPrefix(detail, "remove ") {
					to.line(red, "    - %s", detail)
				} else {
					to.line(plain, "      %s", detail)
				}
			}
			if change.Disruption != "" {
				disruptive++
				to.line(red, "    ! drops traffic: %s", change.Disruption)
			}
			if change.Widens != "" {
				to.line(yellow, "    ! widens access: %s", change.Widens)
			}
		}
		for _, note := range object.Notes {
			to.line(plain, "  Note: %s.", note)
		}
		to.line(plain, "")
	}
	to.findings(p.Findings)
	for _, note := range p.Notes {
		to.line(plain, "Note: %s.", note)
	}
	if p.Worst() == Clean {
		to.line(green, "Nothing to change.")
		return
	}
	to.line(bold, "%d to create, %d to update, %d to delete; %s.",
		totals[cloud.Create], totals[cloud.Update], totals[cloud.Delete], p.Findings)
	if disruptive > 0 {
		to.line(red, "Traffic is dropped by %s.", count(disruptive, "change"))
	}
	if p.Cost != nil && len(p.Objects) > 0 {
		to.line(bold, "Monthly cost: %s.", p.Cost)
	}
}
