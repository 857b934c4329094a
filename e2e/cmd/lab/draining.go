//go:build linux

package main

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
	"github.com/mooring-ccm/mooring/e2e/internal/lab"
)

const (
	// lifetime is how long a client keeps a long-lived connection.
	lifetime = 5 * time.Second
	// preStop is for a Local Service. It covers the controller's reaction, the cloud's, and the checks that find a new pod.
	preStop = 15 * time.Second
)

// briefly is for the scenarios that evict nothing. Its delay covers the change, the connections' lifetime, and a margin.
var briefly = lab.Setup{Late: 3 * time.Second, DrainDelay: 12 * time.Second}

// serveLate sends loads to a Service that drains and to one that does not, and from then on has every change applied late.
func serveLate(l *lab.Lab, options ...h.ServiceOption) *lab.Service {
	drainOff := func(service *corev1.Service) {
		metav1.SetMetaDataAnnotation(&service.ObjectMeta, "mooring-ccm.github.io/disable-drain-on", "all")
	}
	off := l.Create("draining-off", append(options, drainOff)...)
	draining := serveDraining(l, "draining", options...)
	l.StartLoadWithLifetime("draining off", off.Port(80), lifetime).MayLose()
	l.BeLate()
	l.FlowFor(lifetime)
	return draining
}

// serveDraining sends a load, which may lose nothing, to a new Service. Hetzner may or may not cut the connections
// of a target that is removed, so there a second Service plays the worse case.
func serveDraining(l *lab.Lab, name string, options ...h.ServiceOption) *lab.Service {
	service := l.Serve(name, options...)
	l.StartLoadWithLifetime(name, service.Port(80), lifetime)
	if hetzner, isHetzner := l.Provider.(*lab.Hetzner); isHetzner {
		hetzner.KeepConnections(service)
		cutting := l.Serve(name+"-cutting", options...)
		hetzner.MayLoseWhatIsCut(l.StartLoadWithLifetime(name+", removal cuts", cutting.Port(80), lifetime), cutting)
	}
	return service
}

func cordon(l *lab.Lab, node *lab.Node) {
	l.Change(node, "is cordoned", func(node *corev1.Node) { node.Spec.Unschedulable = true })
}

func waitDrained(l *lab.Lab, node *lab.Node) {
	l.StartKubectl("wait", "node/"+node.Name, "--for=condition="+drainedCondition, "--timeout=5m").Wait()
}

// excludedNode shows that the connections through a Node outlive its exclusion.
func excludedNode(l *lab.Lab) {
	l.AddPods(l.Nodes...)
	web := serveLate(l)
	node := l.Nodes[0]
	l.Change(node, "is excluded", h.NodeLabel(corev1.LabelNodeExcludeBalancers, ""))
	waitDrained(l, node)
	l.Send("none goes through the excluded Node", web.Port(80), func(a lab.Answer) bool { return !lab.Via(node)(a) })
}

// localRollout replaces two pods, one at a time. The second new pod lands on the Node that the first old one left.
func localRollout(l *lab.Lab) {
	old := l.AddPods(l.Nodes[0], l.Nodes[1])
	web := serveLate(l, h.Local)
	l.AddPods(l.Nodes[2])
	l.Terminate(preStop, old[0])
	last := l.AddPods(l.Nodes[0])[0]
	l.Terminate(preStop, old[1])
	l.WaitAnswer(web.Port(80), func(a lab.Answer) bool { return a.Pod == last.Name })
}

// localOnlyPodMoves moves the only pod off a cordoned Node, which must serve until the new pod's Node can.
func localOnlyPodMoves(l *lab.Lab) {
	node := l.Nodes[0]
	old := l.AddPods(node)
	serveLate(l, h.Local)
	cordon(l, node)
	l.FlowFor(lifetime)
	l.AddPods(l.Nodes[1])
	l.Terminate(preStop, old...)
	l.PowerOff(node)
}
