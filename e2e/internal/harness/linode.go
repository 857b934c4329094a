package harness

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

func (e *Env) startSimulator() {
	e.Sim = linodetest.New()
	e.t.Cleanup(e.Sim.Close)
	e.Vars["LINODE_URL"] = e.Sim.Start()
	e.Vars["LINODE_REGION"] = linodetest.Region
	e.UseToken(e.Sim.Token())
}

// Worker is a Linode and its Node, each as it was when made.
type Worker struct {
	linodetest.Linode
	Node *corev1.Node
}

// ProviderID is the providerID that names the Worker's Linode.
func (w Worker) ProviderID() string { return "linode://" + strconv.Itoa(w.ID) }

// AddLinode adds a running Linode that has a private IP, and no Node.
func (e *Env) AddLinode(label string) linodetest.Linode {
	return e.Sim.AddLinode(linodetest.Linode{Label: label, PrivateIPv4: linodetest.Auto})
}

// AddWorker adds a Linode that has a private IP, and a Ready Node of its name that is initialised already.
func (e *Env) AddWorker(name string, options ...NodeOption) Worker {
	e.t.Helper()
	return e.Join(e.AddLinode(name), options...)
}

// Join adds a Ready, initialised Node for a Linode.
func (e *Env) Join(linode linodetest.Linode, options ...NodeOption) Worker {
	e.t.Helper()
	worker := Worker{Linode: linode}
	initialised := func(node *corev1.Node) {
		node.Spec.ProviderID = worker.ProviderID()
		node.Status.Addresses = []corev1.NodeAddress{
			{Type: corev1.NodeHostName, Address: linode.Label},
			{Type: corev1.NodeExternalIP, Address: linode.PublicIPv4},
		}
		if linode.PrivateIPv4 != "" {
			node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: linode.PrivateIPv4})
		}
	}
	worker.Node = e.AddNode(linode.Label, append([]NodeOption{initialised}, options...)...)
	return worker
}

// Register adds a Node for a Linode that waits to be initialised.
func (e *Env) Register(linode linodetest.Linode, options ...NodeOption) Worker {
	e.t.Helper()
	return Worker{linode, e.AddNode(linode.Label, append([]NodeOption{Waiting}, options...)...)}
}

// SetStatus changes a Linode's status, such as "offline".
func (e *Env) SetStatus(linodeID int, status string) {
	e.Sim.UpdateLinode(linodeID, func(linode *linodetest.Linode) { linode.Status = status })
}

// WaitCalls waits for n more of the matching calls to the Linode API to end.
// It shows that the binary has been round a loop again.
func (e *Env) WaitCalls(match linodetest.Match, n int) {
	e.t.Helper()
	before := e.Sim.Count(match)
	e.Until(fmt.Sprintf("%d more calls like %s %s%s have ended", n, match.Method, match.Path, match.Operation), func() bool {
		calls := e.Sim.Requests(match)
		return len(calls) >= before+n && calls[before+n-1].Done
	})
}

// WaitFault waits until a request has met the fault.
func (e *Env) WaitFault(fault *linodetest.Fault) {
	e.t.Helper()
	e.Until("a request meets the fault", func() bool {
		select {
		case <-fault.Reached():
			return true
		default:
			return false
		}
	})
}

// WaitNodeBalancer waits until the Service's status names a NodeBalancer that exists, and returns that.
func (e *Env) WaitNodeBalancer(service *corev1.Service) (found linodetest.NodeBalancer) {
	e.t.Helper()
	e.Until("Service "+service.Name+" shows a NodeBalancer's address", func() bool {
		ingress := e.Service(service).Status.LoadBalancer.Ingress
		for _, found = range e.Sim.NodeBalancers() {
			if slices.ContainsFunc(ingress, func(in corev1.LoadBalancerIngress) bool {
				return in.IP == found.IPv4 || in.IP == "" && in.Hostname == found.Hostname
			}) {
				return true
			}
		}
		return false
	})
	return found
}

// WaitBackends waits until the Service's NodeBalancer has exactly the Service's ports, each sent
// to its nodePort on exactly these addresses. It returns the NodeBalancer.
func (e *Env) WaitBackends(service *corev1.Service, ips ...string) (found linodetest.NodeBalancer) {
	e.t.Helper()
	e.Eventually(func() error {
		found = e.WaitNodeBalancer(service)
		var have, want []string
		for _, config := range found.Configs {
			have = append(have, fmt.Sprint(config.Port, config.Addresses()))
		}
		for _, port := range e.Service(service).Spec.Ports {
			var addresses []string
			for _, ip := range ips {
				addresses = append(addresses, netip.AddrPortFrom(netip.MustParseAddr(ip), uint16(port.NodePort)).String())
			}
			slices.Sort(addresses)
			want = append(want, fmt.Sprint(port.Port, addresses))
		}
		slices.Sort(have)
		slices.Sort(want)
		if !slices.Equal(have, want) {
			return fmt.Errorf("the NodeBalancer of Service %s has %v, not %v", service.Name, have, want)
		}
		return nil
	})
	return found
}
