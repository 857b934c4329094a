package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/internal/words"
)

// Severity is how much a finding matters.
type Severity int

// The severities, from the least.
const (
	// Clean is the severity of a report that holds nothing.
	Clean Severity = iota
	// Info is advice, or a change that drops no traffic.
	Info
	// Warning is something that works, but not as it may be meant to.
	Warning
	// Error is something that does not work.
	Error
)

func (s Severity) String() string { return [...]string{"clean", "info", "warning", "error"}[s] }

// MarshalText gives JSON the word.
func (s Severity) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Finding is a problem and the objects that have it.
type Finding struct {
	Objects  []string `json:"objects,omitempty"`
	Severity Severity `json:"severity"`
	cloud.Problem
}

const accessWidened, trafficDropped = "AccessWidened", "ChangeDropsTraffic"

// subject names the objects. A change in who can reach a port names them all, since each needs its own decision.
func (f Finding) subject() string {
	if f.Reason == accessWidened || f.Reason == trafficDropped || f.Reason == access.NotServed {
		return strings.Join(f.Objects, ", ")
	}
	return words.Some(f.Objects)
}

// findings keeps each problem once, however many objects share it, with the most severe first.
type findings []Finding

func (f *findings) add(severity Severity, object string, problems ...cloud.Problem) {
	for _, problem := range problems {
		i := slices.IndexFunc(*f, func(known Finding) bool {
			return known.Severity < severity || known.Severity == severity && known.Problem == problem
		})
		if i < 0 {
			i = len(*f)
		}
		if i == len(*f) || (*f)[i].Severity < severity {
			*f = slices.Insert(*f, i, Finding{Severity: severity, Problem: problem})
		}
		if known := &(*f)[i]; object != "" && !slices.Contains(known.Objects, object) {
			known.Objects = append(known.Objects, object)
		}
	}
}

func (f *findings) addPlanned(planned controllers.Planned) {
	f.add(Error, planned.Object, planned.Problems...)
	f.add(Warning, planned.Object, planned.Warnings...)
}

// addWidening gives each change that lets more clients in a finding, so that --fail-on=warning stops at it.
func (f *findings) addWidening(planned controllers.Planned) {
	for _, change := range planned.Changes {
		if change.Widens != "" {
			f.add(Warning, planned.Object, cloud.Problem{
				Reason: accessWidened,
				Cause:  fmt.Sprintf("More clients get in when the controller goes on to %s %s: %s", change.Action, change.Target, change.Widens),
				Fix:    "if that is not meant, put back the source ranges, the annotation or the flag that kept them out",
			})
		}
	}
}

// addDisruptions is for a report that does not list the changes. The notes come along, as they may say how to avoid one.
func (f *findings) addDisruptions(planned controllers.Planned) {
	for _, change := range planned.Changes {
		if change.Disruption != "" {
			cause := fmt.Sprintf("Traffic is dropped when the controller goes on to %s %s: %s", change.Action, change.Target, change.Disruption)
			f.add(Warning, planned.Object, cloud.Problem{
				Reason: trafficDropped, Cause: strings.Join(append([]string{cause}, planned.Notes...), ". "),
				Fix: "nothing, if that is meant; the plan command shows the whole change",
			})
		}
	}
}

func (f findings) worst() Severity {
	if len(f) == 0 {
		return Clean
	}
	return f[0].Severity
}

// String counts them, as in "3 findings (1 error, 2 warnings)".
func (f findings) String() string {
	var counts [Error + 1]int
	for _, finding := range f {
		counts[finding.Severity]++
	}
	var parts []string
	for _, severity := range []Severity{Error, Warning} {
		if counts[severity] > 0 {
			parts = append(parts, count(counts[severity], severity.String()))
		}
	}
	if len(parts) == 0 {
		return count(len(f), "finding")
	}
	return fmt.Sprintf("%s (%s)", count(len(f), "finding"), strings.Join(parts, ", "))
}

func (p Printer) findings(all findings) {
	for _, finding := range all {
		c := [...]colour{Info: plain, Warning: yellow, Error: red}[finding.Severity]
		p.line(c, "! [%s] %s", finding.Severity, strings.TrimSuffix(finding.Reason+": "+finding.subject(), ": "))
		p.line(plain, "    %s.", strings.TrimSuffix(finding.Cause, "."))
		if finding.Fix != "" {
			p.line(plain, "    Fix: %s", finding.Fix)
		}
	}
	if len(all) > 0 {
		p.line(plain, "")
	}
}

func (p Printer) summary(all findings) {
	if len(all) == 0 {
		p.line(green, "No findings.")
	} else {
		p.line(bold, "%s.", all)
	}
}
