package report

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/internal/words"
)

// Beyond this many rows, backends that are alike share one.
const mostBackendRows = 12

// Description is one Service and its load balancer.
type Description struct {
	Installation Installation `json:"installation"`
	ServiceRow
	Addresses []string `json:"addresses"`
	// ReadyEndpoints is nil if they could not be read.
	ReadyEndpoints *int `json:"readyEndpoints,omitempty"`
	// LoadBalancer is nil if there is none, or the provider cannot show it.
	LoadBalancer *cloud.Description `json:"loadBalancer,omitempty"`
	// Access says who can reach each port, and by which way.
	Access []Access `json:"access"`
	// Certificates maps each TLS Secret to the end of its validity.
	Certificates map[string]time.Time `json:"certificates,omitempty"`
	// Candidates are the Nodes that the provider is offered. LeftOut and Leaving give a reason by Node name.
	Candidates []string          `json:"candidates"`
	LeftOut    map[string]string `json:"leftOut"`
	Leaving    map[string]string `json:"leaving"`
	Changes    []cloud.Change    `json:"pendingChanges,omitempty"`
	Findings   findings          `json:"findings"`
	// ClusterOnly is set if the cloud and the Nodes were not read. ServedBy and Events then come with the conditions.
	ClusterOnly bool    `json:"clusterOnly,omitempty"`
	ServedBy    string  `json:"servedBy,omitempty"`
	Events      []Event `json:"events,omitempty"`

	service *v1.Service
	// absent is set if the provider says that there is no load balancer.
	absent bool
}

// NewDescription starts from what the controllers would do for the Service.
func NewDescription(used Installation, service *v1.Service, plans []controllers.Planned) *Description {
	diagnosis := NewDiagnosis(used, cloud.Examination{})
	diagnosis.AddPlans(plans, []*v1.Service{service})
	d := &Description{
		Installation: used, Addresses: []string{}, Candidates: []string{}, LeftOut: map[string]string{}, Leaving: map[string]string{},
		Access: waysIn(service, nil), Findings: diagnosis.Findings, service: service,
	}
	d.ServiceRow = cmp.Or(append(diagnosis.Services, ServiceRow{Name: service.Namespace + "/" + service.Name, State: "unknown"})...)
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		d.Addresses = words.Split(append(d.Addresses, ingress.IP, ingress.Hostname)...)
	}
	for _, planned := range plans {
		d.Changes = append(d.Changes, planned.Changes...)
		if len(planned.CertificateExpiry) > 0 {
			d.Certificates = planned.CertificateExpiry
		}
	}
	return d
}

// AddNodes notes what the controller makes of each Node.
func (d *Description) AddNodes(served controllers.Served) {
	maps.Copy(d.LeftOut, served.Request.Excluded)
	for _, node := range served.Request.Nodes {
		d.Candidates = append(d.Candidates, node.Name)
		if standing := served.Explain(node.Name); standing.Cause != "" && standing.Kept != "" {
			d.Leaving[node.Name] = standing.Cause + ", but it keeps serving, as " + standing.Kept
		} else if standing.Cause != "" {
			d.Leaving[node.Name] = standing.Cause
		}
	}
}

// AddBalancer takes the provider's description.
func (d *Description) AddBalancer(balancer *cloud.Description, err error) {
	d.LoadBalancer, d.absent = balancer, balancer == nil && err == nil
	if err != nil {
		d.Findings.add(Error, "Service "+d.Name, cloud.AsProblem(err, "CloudCallFailed"))
	}
	if d.absent {
		d.Access = waysIn(d.service, &cloud.Description{})
	}
	if balancer != nil {
		d.Access = waysIn(d.service, balancer)
		maps.Copy(d.LeftOut, balancer.LeftOut)
	}
}

// AddEndpoints counts the ready pods, each once however many slices hold it.
func (d *Description) AddEndpoints(all []discoveryv1.EndpointSlice) {
	ready := sets.New[string]()
	for _, slice := range all {
		for _, endpoint := range slice.Endpoints {
			if ptr.Deref(endpoint.Conditions.Ready, true) {
				ready.Insert(cmp.Or(ptr.Deref(endpoint.TargetRef, v1.ObjectReference{}).Name, strings.Join(endpoint.Addresses, ",")))
			}
		}
	}
	if d.ReadyEndpoints = new(ready.Len()); ready.Len() == 0 {
		d.Findings.add(Error, "Service "+d.Name, cloud.Problem{
			Reason: "NoReadyEndpoints", Cause: "No ready pod is behind it, so nothing can answer",
			Fix: "check that its selector matches the pods' labels, and that they pass their readiness probes",
		})
	}
}

// Worst implements Report.
func (d *Description) Worst() Severity { return d.Findings.worst() }

// Print implements Report.
func (d *Description) Print(to Printer) {
	d.Installation.Print(to)
	to.line(plain, "")
	fact := func(name string, lines ...string) {
		for _, text := range lines {
			if text != "" {
				to.line(plain, "%-15s%s", name, text)
				name = ""
			}
		}
	}
	spec := d.service.Spec
	fact("Service:", strings.TrimSuffix(fmt.Sprintf("%s, %s, externalTrafficPolicy %s", d.Name, spec.Type, spec.ExternalTrafficPolicy), ", externalTrafficPolicy "))
	fact("State:", strings.TrimSuffix(d.State+", "+d.Health, ", "))
	fact("Served by:", d.ServedBy)
	fact("Address:", cmp.Or(strings.Join(d.Addresses, ", "), "none"))
	if d.ReadyEndpoints != nil {
		fact("Pods:", fmt.Sprintf("%d ready", *d.ReadyEndpoints))
	}
	if balancer := d.LoadBalancer; balancer != nil {
		fact("Load balancer:", strings.TrimSuffix(balancer.Name+", "+balancer.Summary, ", "), balancer.Link)
		fact("Firewall:", balancer.Firewall...)
		for _, port := range balancer.Ports {
			fact(strings.Replace(port.Name, "port", "Port", 1)+":", cmp.Or(port.Summary, "-"), port.Certificate)
		}
	} else {
		if d.absent {
			fact("Load balancer:", "none")
		}
		fact("Source ranges:", words.Some(spec.LoadBalancerSourceRanges))
		for _, port := range spec.Ports {
			fact(fmt.Sprintf("Port %d:", port.Port), strings.TrimSuffix(fmt.Sprintf("%s to nodePort %d", port.Protocol, port.NodePort), " to nodePort 0"))
		}
		fact("Nodes:", words.Some(d.Candidates))
	}
	for _, secret := range slices.Sorted(maps.Keys(d.Certificates)) {
		fact("Certificate:", "Secret "+secret+", "+describeExpiry(d.Certificates[secret]))
	}
	fact("Open Nodes:", openNodes(d.service)...)
	fact("Leaving:", byReason(d.Leaving)...)
	fact("Left out:", byReason(d.LeftOut)...)
	var pending []string
	for _, change := range d.Changes {
		pending = append(pending, string(change.Action)+" "+change.Target)
	}
	fact("Pending:", words.Some(pending))
	fact("Events:", eventLines(d.Events)...)
	to.line(plain, "")
	to.table(accessTable(d.Access))
	if d.LoadBalancer != nil {
		to.table(backendTable(d.LoadBalancer.Ports))
	}
	to.findings(d.Findings)
	to.summary(d.Findings)
}

func describeExpiry(at time.Time) string {
	if time.Until(at) <= 0 {
		return "expired on " + at.Format(time.DateOnly)
	}
	return fmt.Sprintf("expires on %s, in %s", at.Format(time.DateOnly), duration.HumanDuration(time.Until(at)))
}

// byReason gives one line to the Nodes that share a reason.
func byReason(reasons map[string]string) (lines []string) {
	nodes := map[string][]string{}
	for _, node := range slices.Sorted(maps.Keys(reasons)) {
		nodes[reasons[node]] = append(nodes[reasons[node]], node)
	}
	for _, reason := range slices.Sorted(maps.Keys(nodes)) {
		lines = append(lines, words.Some(nodes[reason])+": "+reason)
	}
	return lines
}

// backendTable has a column for each port, and a row for each machine.
func backendTable(ports []cloud.Port) (header []string, rows [][]string) {
	header = []string{"BACKEND", "ADDRESS"}
	byHost := map[string][]string{}
	for i, port := range ports {
		header = append(header, strings.ToUpper(port.Name))
		for _, backend := range port.Backends {
			host := backend.Address
			if split, _, err := net.SplitHostPort(host); err == nil {
				host = split
			}
			if byHost[host] == nil {
				byHost[host] = append([]string{cmp.Or(backend.Node, "(no Node)"), host}, slices.Repeat([]string{"-"}, len(ports))...)
			}
			byHost[host][2+i] = cmp.Or(backend.Mode, backend.State.String()) + ", " + cmp.Or(backend.Health, "unchecked")
		}
	}
	rows = slices.SortedFunc(maps.Values(byHost), slices.Compare)
	if len(rows) <= mostBackendRows {
		return header, rows
	}
	alike := map[string][][]string{}
	for _, row := range rows {
		key := strings.Join(row[2:], "\t")
		alike[key] = append(alike[key], row)
	}
	rows = nil
	for _, group := range alike {
		if len(group) > 3 {
			group = [][]string{append([]string{fmt.Sprintf("%s and %d more", group[0][0], len(group)-1), "-"}, group[0][2:]...)}
		}
		rows = append(rows, group...)
	}
	slices.SortFunc(rows, slices.Compare)
	return header, rows
}
