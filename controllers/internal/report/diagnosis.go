package report

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/conditions"
	"github.com/mooring-ccm/mooring/controllers/internal/rollout"
	"github.com/mooring-ccm/mooring/controllers/internal/view"
	"github.com/mooring-ccm/mooring/internal/words"
)

// Issuers renew 30 days ahead by default, so a certificate this close to its end has missed its renewal.
const expiryNotice = 21 * 24 * time.Hour

// Diagnosis is the state of a cluster and its account.
type Diagnosis struct {
	Installation Installation     `json:"installation"`
	Credentials  string           `json:"credentials,omitempty"`
	Permissions  string           `json:"permissions,omitempty"`
	Nodes        []NodeRow        `json:"nodes"`
	Services     []ServiceRow     `json:"services"`
	Leftovers    []cloud.Leftover `json:"leftovers"`
	Currency     Currency         `json:"currency,omitempty"`
	Findings     findings         `json:"findings"`
}

// NodeRow is one Node.
type NodeRow struct {
	Name string `json:"name"`
	// Instance is a providerID, "foreign" or "waiting".
	Instance  string `json:"instance"`
	Existence string `json:"existence,omitempty"`
	Backend   string `json:"backend,omitempty"`
	Firewall  string `json:"firewall,omitempty"`
}

// ServiceRow is one Service that the controller serves.
type ServiceRow struct {
	Name    string `json:"name"`
	Address string `json:"address,omitempty"`
	State   string `json:"state"`
	// Health is what the load balancer's health checks say, if anything.
	Health string `json:"health,omitempty"`
}

// NewDiagnosis starts from what the provider found.
func NewDiagnosis(used Installation, found cloud.Examination) *Diagnosis {
	d := &Diagnosis{
		Installation: used, Credentials: found.Credentials, Nodes: []NodeRow{}, Services: []ServiceRow{},
		Leftovers: append([]cloud.Leftover{}, found.Leftovers...), Findings: findings{},
	}
	d.Findings.add(Error, "", found.Problems...)
	d.Findings.add(Warning, "", found.Warnings...)
	d.Findings.add(Info, "", found.Notes...)
	for _, leftover := range found.Leftovers {
		d.Findings.add(Warning, leftover.Name, *cmp.Or(leftover.Keep, &cloud.Problem{
			Reason: "Leftover", Cause: "It carries this cluster's tags, but no Service of the cluster owns it",
			Fix: "keep it if it was preserved on purpose, or if its Service is yet to be restored; otherwise delete it by hand",
		}))
	}
	return d
}

// AddPermissions notes whose Kubernetes permissions were reviewed, and what was wrong with them.
func (d *Diagnosis) AddPermissions(summary string, problems, warnings []cloud.Problem) {
	d.Permissions = summary
	d.Findings.add(Error, "", problems...)
	d.Findings.add(Warning, "", warnings...)
}

// AddNodes gives each Node a row. Instances is nil where no controller may ask about them.
func (d *Diagnosis) AddNodes(ctx context.Context, schemes []string, instances cloud.Instances, nodes []*v1.Node, found cloud.Examination) {
	for _, node := range nodes {
		row := NodeRow{Name: node.Name, Instance: "foreign", Backend: found.Backends[node.Name], Firewall: found.Firewalls[node.Name]}
		if why := view.Exclusion(node); why != "" {
			row.Backend = "no: " + why
		}
		switch {
		case view.Owned(schemes...)(node):
			row.Instance = node.Spec.ProviderID
			if instances != nil {
				row.Existence = d.existence(node, instances.Presence(ctx, node, node.Annotations[view.WitnessAnnotation]))
			}
		case node.Spec.ProviderID == "" && view.Waiting(node):
			row.Instance = "waiting"
		}
		d.Nodes = append(d.Nodes, row)
	}
}

func (d *Diagnosis) existence(node *v1.Node, presence cloud.Presence) string {
	switch {
	case presence.Existence == cloud.Unknown:
		d.Findings.add(Warning, "Node "+node.Name, presence.Problem)
	case presence.Existence == cloud.Gone:
		d.Findings.add(Error, "Node "+node.Name, cloud.Problem{
			Reason: "InstanceGone", Cause: "Its instance is gone", Fix: "the node-lifecycle controller deletes it once it is NotReady, or use kubectl delete node",
		})
	case presence.PoweredOff:
		return "powered off"
	}
	return presence.Existence.String()
}

// AddPlans takes the controllers' problems, and gives each Service among them a row.
func (d *Diagnosis) AddPlans(plans []controllers.Planned, services []*v1.Service) {
	statuses := map[string]v1.ServiceStatus{}
	for _, service := range services {
		statuses[service.Namespace+"/"+service.Name] = service.Status
	}
	for _, planned := range plans {
		name, isService := strings.CutPrefix(planned.Object, "Service ")
		// A Node whose instance is in doubt has its finding already.
		if isService || !slices.ContainsFunc(d.Findings, func(f Finding) bool { return slices.Contains(f.Objects, planned.Object) }) {
			d.Findings.addPlanned(planned)
		}
		d.Findings.addWidening(planned)
		if isService {
			row := ServiceRow{Name: name, State: "in sync", Health: health(planned.Health, statuses[name].Conditions)}
			if shown := statuses[name].LoadBalancer.Ingress; len(shown) > 0 {
				row.Address = cmp.Or(shown[0].IP, shown[0].Hostname)
			}
			d.addService(planned, row)
		} else {
			d.Findings.add(Warning, planned.Object, planned.Outages...)
		}
	}
}

// health goes by the ports as they were just read, or else by the controller's last look.
func health(ports []cloud.PortHealth, reported []metav1.Condition) string {
	if len(ports) == 0 {
		if last := meta.FindStatusCondition(reported, conditions.Healthy); last != nil && last.Status != metav1.ConditionUnknown {
			return map[metav1.ConditionStatus]string{metav1.ConditionTrue: "healthy", metav1.ConditionFalse: "down"}[last.Status] + " when last checked"
		}
		return ""
	}
	var down []string
	worst := ports[0]
	for _, port := range ports {
		if port.Up == 0 && port.Down > 0 {
			down = append(down, port.Port)
		}
		if port.Up < worst.Up {
			worst = port
		}
	}
	switch {
	case len(down) > 0:
		return "down on " + words.Some(down)
	case worst.Up == 0:
		return "unchecked"
	}
	return fmt.Sprintf("%d of %d up", worst.Up, worst.Up+worst.Down)
}

func (d *Diagnosis) addService(planned controllers.Planned, row ServiceRow) {
	d.Findings.add(Error, planned.Object, planned.Outages...)
	d.Findings.addDisruptions(planned)
	switch {
	case len(planned.Problems) > 0:
		row.State = planned.Problems[0].Reason
	case len(planned.Changes) > 0:
		row.State = "ChangesPending"
		d.Findings.add(Warning, planned.Object, cloud.Problem{
			Reason: row.State, Cause: "Its load balancer does not match it yet", Fix: "the plan command shows the changes; if they stay, check that the controller runs",
		})
	}
	d.Services = append(d.Services, row)
	for _, secret := range slices.Sorted(maps.Keys(planned.CertificateExpiry)) {
		if at := planned.CertificateExpiry[secret]; time.Until(at) < expiryNotice && time.Until(at) > 0 {
			d.Findings.add(Warning, planned.Object, cloud.Problem{
				Reason: "CertificateExpiring", Cause: fmt.Sprintf("The certificate in Secret %s expires on %s", secret, at.Format(time.DateOnly)),
				Fix: "renew the Secret, and the controller uploads it",
			})
		}
	}
}

// AddRollouts takes what was found of the workloads behind a Service. A mere doubt is advice.
func (d *Diagnosis) AddRollouts(object string, problems []cloud.Problem) {
	for _, problem := range problems {
		severity := Warning
		if problem.Reason == rollout.Uncertain {
			severity = Info
		}
		d.Findings.add(severity, object, problem)
	}
}

// Worst implements Report.
func (d *Diagnosis) Worst() Severity { return d.Findings.worst() }

// Print implements Report.
func (d *Diagnosis) Print(to Printer) {
	d.Installation.Print(to)
	for _, fact := range [][2]string{{"Credentials", d.Credentials}, {"Permissions", d.Permissions}} {
		if fact[1] != "" {
			to.line(plain, "%s: %s", fact[0], fact[1])
		}
	}
	to.line(plain, "")
	var nodes, services, leftovers [][]string
	for _, row := range d.Nodes {
		nodes = append(nodes, []string{row.Name, row.Instance, cmp.Or(row.Existence, "-"), cmp.Or(row.Backend, "-"), cmp.Or(row.Firewall, "-")})
	}
	for _, row := range d.Services {
		services = append(services, []string{row.Name, cmp.Or(row.Address, "pending"), row.State, cmp.Or(row.Health, "-")})
	}
	total := 0.0
	for _, leftover := range d.Leftovers {
		cost := "unknown"
		if leftover.MonthlyCost != nil {
			cost, total = d.Currency.format(*leftover.MonthlyCost), total+*leftover.MonthlyCost
		}
		leftovers = append(leftovers, []string{leftover.Name, leftover.Label, cost, leftover.Note})
	}
	if len(leftovers) > 1 {
		leftovers = append(leftovers, []string{"total", "", d.Currency.format(total), ""})
	}
	to.table([]string{"NODE", "INSTANCE", "EXISTENCE", "BACKEND", "FIREWALL"}, nodes)
	to.table([]string{"SERVICE", "ADDRESS", "STATE", "HEALTH"}, services)
	to.table([]string{"LEFTOVER", "LABEL", "A MONTH", "NOTE"}, leftovers)
	to.findings(d.Findings)
	to.summary(d.Findings)
}
