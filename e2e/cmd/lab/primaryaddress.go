//go:build linux

package main

import (
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/mooring-ccm/mooring/e2e/internal/lab"
)

// primaryAddress has Nodes whose primary address, the only one with nodePorts, is not the one that load balancers use.
func primaryAddress(l *lab.Lab) {
	const healthy = "LoadBalancerHealthy"
	l.AddPods(l.Nodes...)
	web := l.Create("web")
	l.WaitLong("the Service is reported unhealthy", func() bool {
		return meta.IsStatusConditionFalse(l.Service(web.Service).Status.Conditions, healthy)
	})
	l.Note("%s", l.WaitCondition(web.Service, healthy, false, "--nodeport-addresses", l.Nodes[0].BackendIP).Message)
	l.SendBlocked("with kube-proxy's default", web.Port(80))

	l.ServeNodePortsEverywhere()
	l.WaitServed()
	l.Send("with --nodeport-addresses", web.Port(80))
	l.WaitLong("the Service is reported healthy", func() bool {
		return meta.IsStatusConditionTrue(l.Service(web.Service).Status.Conditions, healthy)
	})
}
