package e2e

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	nodeutil "k8s.io/component-helpers/node/util"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

func soakClients() []string { return []string{"192.0.2.1", "198.51.100.1"} }

func httpsPort(secret string) string {
	return fmt.Sprintf(`{"protocol": "https", "tls-secret-name": %q}`, secret)
}

func allowOnly(client string) string {
	return fmt.Sprintf(`{"allowList": {"ipv4": ["%s/32"]}}`, client)
}

func annotationOf(service *corev1.Service, key string) string {
	return service.Annotations["service.beta.kubernetes.io/linode-loadbalancer-"+key]
}

// admits reports whether the Service asks that a client be let in, for which it must pass both the ACL and the ranges.
func admits(service *corev1.Service, client string) bool {
	acl, ranges := annotationOf(service, "firewall-acl"), service.Spec.LoadBalancerSourceRanges
	return (acl == "" || acl == allowOnly(client)) && (len(ranges) == 0 || slices.Contains(ranges, client+"/32"))
}

// isPublic reports whether the Service lets anyone reach a port.
func isPublic(service *corev1.Service, port corev1.ServicePort) bool {
	return admits(service, stranger) || protocolOf(port) == "UDP" && service.Annotations[h.PublicPortsKey] != ""
}

// servedPorts leaves out a restricted UDP port, which no firewall of a NodeBalancer can guard.
func servedPorts(service *corev1.Service) []corev1.ServicePort {
	return slices.DeleteFunc(slices.Clone(service.Spec.Ports), func(port corev1.ServicePort) bool {
		return protocolOf(port) == "UDP" && !isPublic(service, port)
	})
}

func protocolOf(port corev1.ServicePort) string {
	return string(cmp.Or(port.Protocol, corev1.ProtocolTCP))
}

func isLive(service *corev1.Service) bool {
	return service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.DeletionTimestamp == nil
}

func ownerTag(service *corev1.Service) string { return "mooring:" + string(service.UID) }

func inSyncOf(service *corev1.Service) *metav1.Condition {
	return cmp.Or(meta.FindStatusCondition(service.Status.Conditions, h.InSync), &metav1.Condition{})
}

func (s *soak) services() []corev1.Service {
	services, err := s.Kube.CoreV1().Services(metav1.NamespaceDefault).List(s.Ctx, metav1.ListOptions{})
	s.Must(err)
	return services.Items
}

// check returns what is not yet as it should be, and fails at once for what can never be fixed.
func (s *soak) check() error {
	backends, err := s.checkNodes()
	if err != nil {
		return err
	}
	for _, id := range s.spares {
		_, exists := s.Sim.NodeBalancer(id)
		require.True(s.t, exists, "NodeBalancer %d was made by hand, and the controller deleted it", id)
	}
	services := s.services()
	for _, service := range services {
		if err := s.checkService(&service, backends); err != nil {
			return err
		}
	}
	return cmp.Or(s.checkLeaks(services), s.checkNodePorts(services))
}

// waitsForCreate reports whether a Service cannot be released until a create that got no answer has had its time.
// Its finalizer keeps what it has from leaking meanwhile.
func waitsForCreate(service *corev1.Service) bool {
	return !isLive(service) && len(service.Finalizers) > 0 && inSyncOf(service).Reason == "CreateUnsettled"
}

func (s *soak) checkService(service *corev1.Service, backends []soakBackend) error {
	own := slices.DeleteFunc(s.Sim.NodeBalancers(), func(b linodetest.NodeBalancer) bool { return !slices.Contains(b.Tags, ownerTag(service)) })
	require.LessOrEqual(s.t, len(slices.DeleteFunc(slices.Clone(own), isSpare)), 1, "several NodeBalancers were created for Service %s", service.Name)
	ingress, inSync := service.Status.LoadBalancer.Ingress, inSyncOf(service)
	if !isLive(service) {
		if (len(service.Finalizers) > 0 || len(ingress) > 0) && !waitsForCreate(service) {
			return fmt.Errorf("Service %s is not released: %v", service.Name, service.Status)
		}
		return nil
	}
	reported := inSync.Status == metav1.ConditionTrue
	if len(servedPorts(service)) < len(service.Spec.Ports) {
		reported = inSync.Status == metav1.ConditionFalse && inSync.Reason == "PortNotServed"
	}
	if len(own) != 1 || len(ingress) == 0 || ingress[0].IP != own[0].IPv4 || !reported {
		return fmt.Errorf("Service %s is not served, and has %d NodeBalancers: %v", service.Name, len(own), service.Status)
	}
	if id := annotationOf(service, "nodebalancer-id"); id != "" && id != strconv.Itoa(own[0].ID) {
		return fmt.Errorf("Service %s has NodeBalancer %d, and not %s", service.Name, own[0].ID, id)
	}
	if observed, desired := s.describeBalancer(own[0]), s.describeService(service, backends); observed != desired {
		return fmt.Errorf("NodeBalancer %d of Service %s has\n%s\nand not\n%s%s", own[0].ID, service.Name, observed, desired, lastCalls(s.Sim, own[0]))
	}
	return nil
}

// checkLeaks wants a reason for each NodeBalancer and firewall. A Service that is served has just the one that is attached.
func (s *soak) checkLeaks(services []corev1.Service) error {
	ownedBy := func(tags []string, holds func(*corev1.Service) bool) bool {
		return slices.ContainsFunc(services, func(service corev1.Service) bool { return holds(&service) && slices.Contains(tags, ownerTag(&service)) })
	}
	inUse := map[int]bool{s.defaultFirewall: true}
	for _, balancer := range s.Sim.NodeBalancers() {
		kept := !hasOwner(balancer) && (isSpare(balancer) || s.exposure.mayBePreserved(balancer))
		if !kept && !ownedBy(balancer.Tags, isLive) && !ownedBy(balancer.Tags, waitsForCreate) {
			return fmt.Errorf("left behind: NodeBalancer %.600s%s", fmt.Sprint(balancer), lastCalls(s.Sim, balancer))
		}
		inUse[balancer.FirewallID] = true
	}
	for _, firewall := range s.Sim.Firewalls() {
		if !inUse[firewall.ID] && !isNodesFirewall(firewall) && !ownedBy(firewall.Tags, waitsForCreate) {
			return fmt.Errorf("left behind: firewall %v", firewall)
		}
	}
	return nil
}

// lastCalls tells how a NodeBalancer came to be as it is.
func lastCalls(sim *linodetest.Server, balancer linodetest.NodeBalancer) (story string) {
	calls := sim.Requests(linodetest.Match{Where: func(r linodetest.Request) bool {
		return strings.Contains(r.Path+r.Body, strconv.Itoa(balancer.ID)) || r.Write && strings.HasPrefix(r.Path, "/networking")
	}})
	for _, call := range calls[max(0, len(calls)-25):] {
		story += fmt.Sprintf("\n%s %s, applied: %t", call.Time.Format("15:04:05.000"), call, call.Applied)
	}
	return story
}

// failOnReloads fails the test at the rebuild that drops connections.
func (s *soak) failOnReloads() {
	failed := false
	s.t.Cleanup(s.Sim.AfterWrite(func(linodetest.Request) {
		for _, balancer := range s.Sim.NodeBalancers() {
			if balancer.Reloads > 0 && !failed {
				failed = true
				s.t.Errorf("a rebuild dropped the connections of NodeBalancer %d%s", balancer.ID, lastCalls(s.Sim, balancer))
			}
		}
	}))
}

// soakBackend is a Node that should be a backend.
type soakBackend struct {
	ip string
	// rejects is set if it should get no new connections, and dead if it is not Ready.
	rejects, dead bool
}

func (s *soak) checkNodes() (backends []soakBackend, err error) {
	nodes, err := s.Kube.CoreV1().Nodes().List(s.Ctx, metav1.ListOptions{})
	s.Must(err)
	cordoned := 0
	for _, worker := range s.workers {
		i := slices.IndexFunc(nodes.Items, func(node corev1.Node) bool { return node.UID == worker.Node.UID })
		require.GreaterOrEqual(s.t, i, 0, "Node %s was deleted, though its Linode lives", worker.Label)
		node := &nodes.Items[i]
		if node.Spec.ProviderID != worker.ProviderID() || h.HasTaint(node, h.UninitializedTaint) {
			return nil, fmt.Errorf("Node %s is not initialised", node.Name)
		}
		if node.Labels[corev1.LabelNodeExcludeBalancers] == "true" {
			continue
		}
		_, ready := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady)
		backend := soakBackend{ip: worker.PrivateIPv4, rejects: node.Spec.Unschedulable, dead: ready.Status != corev1.ConditionTrue}
		if worker.VPC != nil {
			backend.ip = worker.VPC.IPv4
		}
		if backends = append(backends, backend); backend.rejects {
			cordoned++
		}
	}
	if len(nodes.Items) != len(s.workers) {
		return nil, fmt.Errorf("%d Nodes outlive their Linodes", len(nodes.Items)-len(s.workers))
	}
	for i := range backends {
		backends[i].rejects = backends[i].rejects && 2*cordoned <= len(backends)
	}
	return backends, nil
}

func (s *soak) describeBalancer(balancer linodetest.NodeBalancer) string {
	guarded := balancer.FirewallID != 0 && balancer.FirewallID != s.defaultFirewall
	lines := []string{fmt.Sprint("throttle ", balancer.ClientConnThrottle, " firewall ", guarded)}
	for _, config := range balancer.Configs {
		admitted := slices.DeleteFunc(soakClients(), func(client string) bool { return !balancer.Reachable(transportOf(config), client, config.Port) })
		var backends []string
		for _, backend := range config.Backends {
			backends = append(backends, fmt.Sprint(backend.Address, " rejects:", backend.Mode == "reject"))
		}
		lines = append(lines, describePort(config.Port, config.Protocol, config.Algorithm, config.SSLCert, backends, admitted))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func (s *soak) describeService(service *corev1.Service, backends []soakBackend) string {
	throttle := cmp.Or(annotationOf(service, "throttle"), "0")
	lines := []string{fmt.Sprint("throttle ", throttle, " firewall ", !admits(service, stranger))}
	for _, port := range servedPorts(service) {
		if protocolOf(port) == "UDP" {
			lines = append(lines, describeUDPPort(service, port, backends))
		} else {
			lines = append(lines, s.describeTCPPort(service, port, backends))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func (s *soak) describeTCPPort(service *corev1.Service, port corev1.ServicePort, backends []soakBackend) string {
	protocol, chain := "tcp", ""
	for name, pair := range s.chains {
		if port.Port == 443 && annotationOf(service, "port-443") == httpsPort(name) {
			protocol, chain = "https", string(pair.Chain())
		}
	}
	var addresses []string
	for _, backend := range backends {
		addresses = append(addresses, fmt.Sprint(backend.ip, ":", port.NodePort, " rejects:", backend.rejects))
	}
	admitted := slices.DeleteFunc(soakClients(), func(client string) bool { return !admits(service, client) })
	algorithm := cmp.Or(annotationOf(service, "default-algorithm"), "roundrobin")
	return describePort(int(port.Port), protocol, algorithm, chain, addresses, admitted)
}

// describeUDPPort leaves out the Nodes that a TCP port would drain or find down.
func describeUDPPort(service *corev1.Service, port corev1.ServicePort, backends []soakBackend) string {
	var addresses []string
	for _, backend := range backends {
		if !backend.rejects && !backend.dead {
			addresses = append(addresses, fmt.Sprint(backend.ip, ":", port.NodePort, " rejects:false"))
		}
	}
	algorithm := "roundrobin"
	if annotationOf(service, "default-algorithm") == "leastconn" {
		algorithm = "leastconn"
	}
	return describePort(int(port.Port), "udp", algorithm, "", addresses, soakClients())
}

func describePort(number int, protocol, algorithm, chain string, backends, admitted []string) string {
	slices.Sort(backends)
	if protocol != "https" {
		chain = ""
	}
	return fmt.Sprintf("port %d %s %s to %v from %v, chain %.4x", number, protocol, algorithm, backends, admitted, sha256.Sum256([]byte(strings.TrimSpace(chain))))
}
