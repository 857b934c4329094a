//go:build linux

package main

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
	"github.com/mooring-ccm/mooring/e2e/internal/lab"
)

// The times of docs/guides/node-upgrades.md, scaled down.
const (
	// lifetime is how long a client keeps a long-lived connection.
	lifetime = 5 * time.Second
	// late is the delay of a mode that the waits below allow for, and tooLate one that outlasts them.
	late, tooLate = 3 * time.Second, time.Minute
	// settle is how long a drained Node is left running: the delay, the connections' lifetime, and a margin.
	settle = 12 * time.Second
	// preStop also covers the controller's reaction, and the health checks that find a new pod.
	preStop = 15 * time.Second
)

// comparison is the same pods behind a Service that drains, one that does not, and on Linode two whose modes apply late.
type comparison struct {
	draining *lab.Service
	off      *lab.Load
	tooLate  *lab.Load // nil where modes apply at once
}

func compare(l *lab.Lab, options ...h.ServiceOption) comparison {
	drainOff := func(service *corev1.Service) {
		metav1.SetMetaDataAnnotation(&service.ObjectMeta, "mooring-ccm.github.io/disable-drain-on", "all")
	}
	start := func(label string, service *lab.Service) *lab.Load {
		return l.StartLoadWithLifetime(label, service.Port(80), lifetime)
	}
	c := comparison{draining: l.Create("draining", options...)}
	notDraining := l.Create("not-draining", append(options, drainOff)...)
	linode, hasModes := l.Provider.(*lab.Linode)
	var delayed, overdue *lab.Service
	if hasModes {
		delayed, overdue = l.Create("late", options...), l.Create("too-late", options...)
	}
	l.WaitServed()

	start("draining", c.draining)
	c.off = start("draining off", notDraining)
	c.off.MayLose()
	if hasModes {
		startDelayed := func(service *lab.Service, delay time.Duration) *lab.Load {
			linode.DelayModes(service, delay)
			return start(fmt.Sprintf("modes %.0f s late", delay.Seconds()), service)
		}
		startDelayed(delayed, late)
		c.tooLate = startDelayed(overdue, tooLate)
		c.tooLate.NoWorseThan(c.off)
	}
	l.FlowFor(lifetime)
	return c
}

func (c comparison) tooLateMayBeWorse() {
	if c.tooLate != nil {
		c.tooLate.MayLose()
	}
}

func cordon(l *lab.Lab, node *lab.Node) {
	l.Change(node, "is cordoned", func(node *corev1.Node) { node.Spec.Unschedulable = true })
}

// waitDrained runs the command that an upgrade script would.
func waitDrained(l *lab.Lab, node *lab.Node) {
	l.Command("wait", "drained", node.Name, "--settle="+settle.String())
}

// drain does what the guide to Node upgrades says. The Node's pods are replaced on another.
func drain(l *lab.Lab, node, replacement *lab.Node) {
	cordon(l, node)
	l.AddPods(replacement)
	l.Terminate(time.Second, l.PodsOn(node)...)
	waitDrained(l, node)
}

func reboot(l *lab.Lab) {
	l.AddPods(l.Nodes...)
	c := compare(l)
	if _, isLinode := l.Provider.(*lab.Linode); isLinode {
		c.off.MustLose()
	}
	node := l.Nodes[0]
	drain(l, node, l.Nodes[1])
	l.PowerOff(node)
	l.FlowFor(lifetime)
	l.PowerOn(node)
	l.Change(node, "is uncordoned", func(node *corev1.Node) { node.Spec.Unschedulable = false })
	l.WaitAnswer(c.draining.Port(80), lab.Via(node))
}

// autoscaler waits for nothing but the Node's pods, as the Cluster Autoscaler does.
func autoscaler(l *lab.Lab) {
	l.AddPods(l.Nodes...)
	// With draining off, this taint deletes the backend at once, which beats a mode that comes after the machine has gone.
	compare(l).tooLateMayBeWorse()
	node := l.Nodes[0]
	l.Change(node, "is tainted", func(node *corev1.Node) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: "ToBeDeletedByClusterAutoscaler", Effect: corev1.TaintEffectNoSchedule})
	})
	l.Terminate(preStop, l.PodsOn(node)...)
	l.Destroy(node)
}

func everyNodeReplaced(l *lab.Lab) {
	l.AddPods(l.Nodes...)
	compare(l)
	for _, old := range l.Nodes {
		drain(l, old, join(l))
		l.Destroy(old)
	}
}

// excludedNode shows that the connections through a Node outlive its exclusion.
func excludedNode(l *lab.Lab) {
	l.AddPods(l.Nodes...)
	web := compare(l).draining
	node := l.Nodes[0]
	l.Change(node, "is excluded", h.NodeLabel(corev1.LabelNodeExcludeBalancers, ""))
	waitDrained(l, node)
	l.Send("none goes through the excluded Node", web.Port(80), func(a lab.Answer) bool { return !lab.Via(node)(a) })
}

// localRollout replaces two pods, one at a time. The second new pod lands on the Node that the first old one left.
func localRollout(l *lab.Lab) {
	old := l.AddPods(l.Nodes[0], l.Nodes[1])
	web := compare(l, h.Local).draining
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
	compare(l, h.Local)
	cordon(l, node)
	l.FlowFor(lifetime)
	l.AddPods(l.Nodes[1])
	l.Terminate(preStop, old...)
	l.PowerOff(node)
}
