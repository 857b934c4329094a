//go:build linux

package lab

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// Node is a machine that runs the real kube-proxy. The lab plays its kubelet.
type Node struct {
	*corev1.Node
	// Anyone can reach it at PublicIP. Not every Node has a PrivateIP.
	PrivateIP, PublicIP string
	// BackendIP is where load balancers reach it.
	BackendIP string

	overlayIP, providerID string
	number                int
	host                  atomic.Pointer[host] // nil while it is off
	kubeProxy             *daemon
}

// Register boots a new machine and registers its Node, which is not Ready and has no kube-proxy yet.
func (l *Lab) Register() *Node {
	l.lastNode++
	node := &Node{Node: &corev1.Node{}, number: l.lastNode}
	node.Name = fmt.Sprint("node-", node.number)
	l.Provider.addMachine(node)
	kubelet := []harness.NodeOption{harness.Waiting, harness.NotReadyYet, harness.Reporting(node.BackendIP),
		func(registered *corev1.Node) { registered.Spec.PodCIDR = node.PodRange() }}
	if l.Setup.Overlay {
		node.overlayIP = fmt.Sprint("10.200.0.", node.number)
		kubelet = append(kubelet, harness.NodeIP(node.overlayIP), harness.ProviderID(node.providerID))
	}
	l.plugIn(node)
	l.Note("%s registers, at %s", node.Name, node.BackendIP)
	node.Node = l.Env.AddNode(node.Name, kubelet...)
	l.Nodes = append(l.Nodes, node)
	return node
}

// MakeReady starts kube-proxy on Nodes, and marks them Ready once it has written its rules.
func (l *Lab) MakeReady(nodes ...*Node) {
	for _, node := range nodes {
		l.WaitInitialised(node.Node)
		l.startKubeProxy(node)
	}
	l.waitKubeProxies()
	for _, node := range nodes {
		l.Note("%s is Ready", node.Name)
		l.UpdateNodeStatus(node.Node, harness.Ready)
	}
}

// AddNodes adds Ready Nodes.
func (l *Lab) AddNodes(count int) (nodes []*Node) {
	for range count {
		nodes = append(nodes, l.Register())
	}
	l.MakeReady(nodes...)
	return nodes
}

// Change edits a Node's metadata or spec. The verb is for the timeline.
func (l *Lab) Change(node *Node, verb string, option harness.NodeOption) {
	l.Note("%s %s", node.Name, verb)
	l.UpdateNode(node.Node, option)
}

// Churn changes one of the Node's annotations at each period from now on, as some agents do.
func (l *Lab) Churn(node *Node, period time.Duration) {
	name := node.Name
	l.every(period, func() error {
		patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"example.com/heartbeat": %q}}}`, time.Now())
		_, err := l.Kube.CoreV1().Nodes().Patch(l.ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
}

// PowerOff stops a machine at once, with any pods that it still has. It closes no connection.
func (l *Lab) PowerOff(node *Node) {
	l.Note("%s is powered off", node.Name)
	l.Must(node.host.Swap(nil).unplug())
	node.kubeProxy.kill()
	node.kubeProxy = nil
	l.Provider.setPower(node, false)
	l.UpdateNodeStatus(node.Node, harness.NotReady)
	l.removePods(l.PodsOn(node))
}

// PowerOn boots a machine, which remembers no connection, and waits until its Node is Ready.
func (l *Lab) PowerOn(node *Node) {
	l.Note("%s is powered on", node.Name)
	l.plugIn(node)
	l.Provider.setPower(node, true)
	l.MakeReady(node)
}

// Destroy deletes a machine, and then its Node unless the controller was quicker.
func (l *Lab) Destroy(node *Node) {
	l.PowerOff(node)
	l.Note("%s is deleted", node.Name)
	l.Provider.deleteMachine(node)
	if err := l.Kube.CoreV1().Nodes().Delete(l.Ctx, node.Name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		l.Must(err)
	}
	l.Nodes = slices.DeleteFunc(slices.Clone(l.Nodes), func(other *Node) bool { return other == node })
}

// ServeOnNode starts a server on the machine itself, as its kubelet or etcd would be, and returns it as a Service
// with a target at the Node's private address.
func (l *Lab) ServeOnNode(node *Node, name string, port uint16) (*Service, Target) {
	service := &Service{Service: &corev1.Service{}, address: netip.MustParseAddr(node.PrivateIP), podPort: int32(port)}
	service.Name = name
	server := &Pod{Name: name, Node: node, host: node.host.Load()}
	l.Must(server.serve(service))
	return service, service.Port(port)
}

// addresses begins with the one that the machine connects from.
func (n *Node) addresses() []string {
	return slices.DeleteFunc([]string{n.PrivateIP, n.PublicIP, n.overlayIP}, func(ip string) bool { return ip == "" })
}

func (n *Node) podAddress(last int) string { return fmt.Sprintf("10.244.%d.%d", n.number, last) }

// PodRange holds the addresses of the Node's pods.
func (n *Node) PodRange() string { return n.podAddress(0) + "/24" }

func (l *Lab) plugIn(node *Node) {
	machine, err := l.router.addHost(node.addresses(), node.PodRange())
	l.Must(err)
	l.Must(machine.forward(node.podAddress(1)))

	// The API server listens on the router's loopback address, so each Node has a relay on its own.
	config, err := clientcmd.BuildConfigFromFlags("", l.Kubeconfig())
	l.Must(err)
	apiServer := strings.TrimPrefix(config.Host, "https://")
	listener, err := machine.listen(apiServer)
	l.Must(err)
	go relayAll(listener, apiServer)
	node.host.Store(machine)
}

func relayAll(listener net.Listener, address string) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go relay(conn, address)
	}
}

func relay(from net.Conn, address string) {
	defer from.Close()
	to, err := net.Dial("tcp", address)
	if err != nil {
		return // kube-proxy logs it, and tries again
	}
	go func() {
		defer to.Close()
		_, _ = io.Copy(to, from)
	}()
	_, _ = io.Copy(from, to)
}

// ServeNodePortsEverywhere restarts each kube-proxy with nodePorts on all its Node's addresses, as in iptables mode.
// In nftables mode the default is the primary address alone.
func (l *Lab) ServeNodePortsEverywhere() {
	l.kubeProxyFlags = []string{"--nodeport-addresses=0.0.0.0/0"}
	l.Note("kube-proxy is restarted with %s", l.kubeProxyFlags)
	for _, node := range l.Nodes {
		node.kubeProxy.kill()
		l.Until("kube-proxy ends", node.kubeProxy.exited.Load)
		l.startKubeProxy(node)
	}
	l.waitKubeProxies()
}

func (l *Lab) startKubeProxy(node *Node) {
	var err error
	node.kubeProxy, err = node.host.Load().start("kube-proxy", append([]string{
		"--kubeconfig=" + l.Kubeconfig(), "--hostname-override=" + node.Name,
		"--proxy-mode=nftables", "--cluster-cidr=" + podRanges,
		// Without these, kube-proxy changes settings that are the whole machine's.
		"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0", "--oom-score-adj=0",
	}, l.kubeProxyFlags...)...)
	l.Must(err)
}
