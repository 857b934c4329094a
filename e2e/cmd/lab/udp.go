//go:build linux

package main

import (
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
	"github.com/mooring-ccm/mooring/e2e/internal/lab"
)

// udpNodes takes Nodes from under a UDP port, which has no health check and no modes. The only pod is on the last Node.
func udpNodes(l *lab.Lab) {
	cordoned, dead, last := l.Nodes[0], l.Nodes[1], l.Nodes[2]
	l.AddPods(last)
	dns := l.Serve("dns", h.AlsoUDP(53)).Port(53).OverUDP()
	for _, node := range l.Nodes {
		l.WaitAnswer(dns, lab.Via(node))
	}

	load := l.StartLoad("a Node is drained and powered off", dns)
	l.Flow()
	cordon(l, cordoned)
	waitDrained(l, cordoned)
	l.PowerOff(cordoned)
	l.Flow()
	load.Stop()

	// What is sent to a Node as it dies is lost. A paused Service shows that it would go on being lost.
	paused := l.Create("paused", h.AlsoUDP(53))
	l.WaitAnswer(paused.Port(53).OverUDP(), lab.Via(dead))
	l.Edit(paused, h.Annotated("paused", "true"))
	l.WaitCondition(paused.Service, h.InSync, false, "paused")
	l.PowerOff(dead)
	l.WaitNoneLost(dns)
	l.SendLossy("a Node has died, on a paused Service", paused.Port(53).OverUDP())

	l.StartLoad("a Node has died, and the last is cordoned", dns)
	l.Flow()
	cordon(l, last)
	l.Flow()
}
