//go:build linux

package main

import (
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
	"github.com/mooring-ccm/mooring/e2e/internal/lab"
)

const drainedCondition = "LoadBalancersDrained"

// Each of these has its changes applied later than an unheld drain ends.
var (
	// quickly is scaled down. Its delay covers the change, the connections' lifetime, and a margin.
	quickly = lab.Setup{Late: 8 * time.Second, HoldEvictions: true, DrainDelay: 16 * time.Second}
	// slowly is the most that Linode allows itself, with the product's own delay.
	slowly = lab.Setup{Late: time.Minute, HoldEvictions: true}
	unheld = lab.Setup{Late: time.Minute}
)

// serveBoth puts a pod on each Node, and sends loads to a Cluster and a Local Service.
func serveBoth(l *lab.Lab) (cluster *lab.Service) {
	l.AddPods(l.Nodes...)
	cluster = serveDraining(l, "cluster")
	serveDraining(l, "local", h.Local)
	l.BeLate()
	l.FlowFor(lifetime)
	return cluster
}

func startDrain(l *lab.Lab, node *lab.Node) *lab.Kubectl {
	return l.StartKubectl("drain", node.Name, "--ignore-daemonsets")
}

// reboot stops the machine as soon as kubectl drain returns.
func reboot(l *lab.Lab) {
	web, node := serveBoth(l), l.Nodes[0]
	startDrain(l, node).Wait()
	rebootDrained(l, node, web)
}

func rebootDrained(l *lab.Lab, node *lab.Node, web *lab.Service) {
	l.PowerOff(node)
	l.FlowFor(lifetime)
	l.PowerOn(node)
	l.StartKubectl("uncordon", node.Name).Wait()
	l.FlowFor(l.Setup.Late)
	l.WaitAnswer(web.Port(80), lab.Via(node))
}

// autoscaler waits for nothing but the Node's pods.
func autoscaler(l *lab.Lab) {
	serveBoth(l)
	node := l.Nodes[0]
	l.Change(node, "is tainted", h.Tainted("ToBeDeletedByClusterAutoscaler"))
	l.Evict(node)
	l.Destroy(node)
	l.FlowFor(l.Setup.Late)
}

// everyNodeReplaced drains each old Node as soon as its successor is Ready, which is before that is a backend.
func everyNodeReplaced(l *lab.Lab) {
	serveBoth(l)
	for _, old := range l.Nodes {
		l.AddNodes(1)
		startDrain(l, old).Wait()
		l.Destroy(old)
	}
	l.FlowFor(l.Setup.Late)
}

// killedInADrain shows that a drain ends without a controller, and that the next one says when the machine may stop.
func killedInADrain(l *lab.Lab) {
	l.AddPods(l.Nodes...)
	web, node := serveDraining(l, "cluster"), l.Nodes[0]
	// Once nothing holds the eviction, the pod stops while its Node still gets a Local Service's connections.
	l.StartLoadWithLifetime("local", l.Serve("local", h.Local).Port(80), lifetime).MayLose()
	l.BeLate()
	l.FlowFor(lifetime)

	drain := startDrain(l, node)
	drain.WaitOutput("is not drained yet")
	l.Note("the controller is killed")
	l.CCM.Kill()
	drain.Wait()
	if slices.ContainsFunc(l.Node(node.Node).Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == drainedCondition && c.Status == corev1.ConditionTrue
	}) {
		l.Must(errors.New("the Node was drained before the controller was killed, so nothing is shown"))
	}
	l.CCM = l.CCM.Restart()
	waitDrained(l, node)
	rebootDrained(l, node, web)
}

// losing is a control: it requires that the scenario loses requests.
func losing(scenario lab.Scenario) lab.Scenario {
	return func(l *lab.Lab) {
		scenario(l)
		l.MustLose()
	}
}
