package report

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/controllers"
)

// outputs returns a report's text, with single spaces, and its JSON.
func outputs(t *testing.T, report Report) (text, encoded string) {
	var printed strings.Builder
	report.Print(NewPrinter(&printed))
	data, err := json.Marshal(report)
	require.NoError(t, err)
	return strings.Join(strings.Fields(printed.String()), " "), string(data)
}

func planAndDiagnosis(plans ...controllers.Planned) []Report {
	diagnosis := NewDiagnosis(Installation{}, cloud.Examination{})
	diagnosis.AddPlans(plans, nil)
	return []Report{NewPlan(Installation{}, plans), diagnosis}
}

func changing(object, widens string) controllers.Planned {
	change := cloud.Change{Action: cloud.Update, Target: "firewall 7", Widens: widens}
	return controllers.Planned{Object: object, Result: cloud.Result{Changes: []cloud.Change{change}}}
}

func TestAChangeThatWidensAccessIsAWarning(t *testing.T) {
	for _, object := range []string{"Service shop/web", "Node a", "the Nodes' firewall"} {
		for _, report := range planAndDiagnosis(changing(object, "port 80 opens to anyone")) {
			text, encoded := outputs(t, report)
			assert.Equal(t, Warning, report.Worst())
			assert.Contains(t, text, "[warning] AccessWidened: "+object)
			assert.Contains(t, text, "update firewall 7: port 80 opens to anyone")
			assert.Contains(t, encoded, `"severity":"warning","reason":"AccessWidened"`)
		}
	}
	assert.Equal(t, Info, NewPlan(Installation{}, []controllers.Planned{changing("Service shop/web", "")}).Worst())

	inDoubt := controllers.Planned{Object: "Node a", Result: cloud.Result{Warnings: []cloud.Problem{{Reason: "Other"}}}}
	for _, report := range planAndDiagnosis(inDoubt, changing("Node a", "port 22 opens to anyone")) {
		text, _ := outputs(t, report)
		assert.Contains(t, text, "AccessWidened: Node a", "another finding does not hide it")
	}
}

func TestEveryServiceIsNamedWhosePortClosesOrOpens(t *testing.T) {
	closes := access.PublicPorts{}.NotServedProblem([]access.Port{{Number: 53, UDP: true}}, "UDP is not filtered", "")
	var plans []controllers.Planned
	for i := range 20 {
		plans = append(plans, changing(fmt.Sprintf("Service shop/web-%02d", i), "port 80 opens to anyone"),
			controllers.Planned{Object: fmt.Sprintf("Service shop/dns-%02d", i), Result: cloud.Result{Problems: []cloud.Problem{closes}}})
	}
	for _, report := range planAndDiagnosis(plans...) {
		text, _ := outputs(t, report)
		assert.Regexp(t, `PortNotServed: (Service shop/dns-\d\d,? ){20}Port 53/udp is not served.*public-ports=53/udp`, text)
		assert.Regexp(t, `AccessWidened: (Service shop/web-\d\d,? ){20}`, text)
	}
}

func TestDescriptionSaysWhoCanReachEachPortByWhichWay(t *testing.T) {
	service := &v1.Service{Spec: v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer, Ports: []v1.ServicePort{
		{Port: 53, Protocol: v1.ProtocolTCP, NodePort: 30001}, {Port: 53, Protocol: v1.ProtocolUDP},
	}}}
	describe := func(balancer *cloud.Description, err error) string {
		description := NewDescription(Installation{}, service, nil)
		description.AddBalancer(balancer, err)
		text, encoded := outputs(t, description)
		require.Contains(t, encoded, `"access":[{"port":"53/TCP","way":"through the load balancer","clients":`)
		return text
	}
	balancer := &cloud.Description{Ports: []cloud.Port{{Name: "port 53", Clients: "192.0.2.0/24"}, {Name: "port 99/UDP", Clients: "anyone"}}}
	assert.Contains(t, describe(balancer, nil), "53/TCP through the load balancer 192.0.2.0/24 "+
		"by nodePort 30001 anyone who can reach a Node, unless its firewall drops them "+
		"53/UDP through the load balancer nobody: it is not served "+
		"99/UDP through the load balancer, though the Service lacks this port anyone")
	assert.Contains(t, describe(nil, nil), "53/TCP through the load balancer nobody")
	assert.Contains(t, describe(nil, assert.AnError), "53/TCP through the load balancer unknown")
	assert.Contains(t, describe(&cloud.Description{Ports: []cloud.Port{{Name: "port 53"}}}, nil), "53/TCP through the load balancer unknown")

	service.Status.Conditions = []metav1.Condition{{Type: "NodePortsGuarded", Status: metav1.ConditionTrue}}
	assert.Contains(t, describe(balancer, nil), "by nodePort 30001 no outsider")
	service.Status.Conditions[0] = metav1.Condition{Type: "NodePortsGuarded", Status: metav1.ConditionFalse, Message: "Node a is open"}
	assert.Regexp(t, "Open Nodes: Node a is open.*by nodePort 30001 anyone who can reach one of the open Nodes", describe(balancer, nil))
	service.Spec.ExternalIPs = []string{"203.0.113.1"}
	assert.Contains(t, describe(balancer, nil), "by external IP 203.0.113.1 anyone")
}
