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

// admits reports whether the Service asks that a client be let in.
func admits(service *corev1.Service, client string) bool {
	if acl := annotationOf(service, "firewall-acl"); acl != "" {
		return acl == allowOnly(client)
	}
	ranges := service.Spec.LoadBalancerSourceRanges
	return len(ranges) == 0 || slices.Contains(ranges, client+"/32")
}

func (s *soak) services() []corev1.Service {
	services, err := s.Kube.CoreV1().Services(metav1.NamespaceDefault).List(s.Ctx, metav1.ListOptions{})
	s.Must(err)
	return services.Items
}

// check returns what is not yet as it should be, and fails at once for what can never be fixed.
func (s *soak) check() error {
	rejects, err := s.checkNodes()
	if err != nil {
		return err
	}
	services, balancers := s.services(), s.Sim.NodeBalancers()
	firewalls := slices.DeleteFunc(s.Sim.Firewalls(), func(f linodetest.Firewall) bool {
		return f.ID == s.defaultFirewall || strings.HasPrefix(f.Label, "mooring-guard-")
	})
	for _, service := range services {
		tag := "mooring:" + string(service.UID)
		tagged := func(b linodetest.NodeBalancer) bool { return slices.Contains(b.Tags, tag) }
		own := slices.DeleteFunc(slices.Clone(balancers), func(b linodetest.NodeBalancer) bool { return !tagged(b) })
		require.LessOrEqual(s.t, len(slices.DeleteFunc(slices.Clone(own), isSpare)), 1, "several NodeBalancers were created for Service %s", service.Name)
		inSync := cmp.Or(meta.FindStatusCondition(service.Status.Conditions, h.InSync), &metav1.Condition{})
		// A create that got no answer is given longer to land than a round can wait. The finalizer keeps it from leaking.
		unsettled := inSync.Reason == "CreateUnsettled"
		firewalls = slices.DeleteFunc(firewalls, func(f linodetest.Firewall) bool { return unsettled && slices.Contains(f.Tags, tag) })
		switch ingress := service.Status.LoadBalancer.Ingress; {
		case service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.DeletionTimestamp == nil:
			if len(own) != 1 || len(ingress) == 0 || ingress[0].IP != own[0].IPv4 || inSync.Status != metav1.ConditionTrue && !unsettled {
				return fmt.Errorf("Service %s is not served, and has %d NodeBalancers: %v", service.Name, len(own), service.Status)
			}
			if id := annotationOf(&service, "nodebalancer-id"); id != "" && id != strconv.Itoa(own[0].ID) {
				return fmt.Errorf("Service %s has NodeBalancer %d, and not %s", service.Name, own[0].ID, id)
			}
			if observed, desired := s.describeBalancer(own[0]), s.describeService(&service, rejects); observed != desired {
				return fmt.Errorf("NodeBalancer %d of Service %s has\n%s\nand not\n%s%s", own[0].ID, service.Name, observed, desired, lastCalls(s.Sim, own[0]))
			}
			firewalls = slices.DeleteFunc(firewalls, func(f linodetest.Firewall) bool { return f.ID == own[0].FirewallID })
		case unsettled:
		case len(service.Finalizers) > 0 || len(ingress) > 0:
			return fmt.Errorf("Service %s is not released: %v", service.Name, service.Status)
		default:
			continue
		}
		balancers = slices.DeleteFunc(balancers, tagged)
	}
	balancers = slices.DeleteFunc(balancers, func(b linodetest.NodeBalancer) bool { return isSpare(b) && len(b.Tags)+len(b.Configs) == 0 })
	if len(balancers)+len(firewalls) > 0 {
		return fmt.Errorf("left behind: the NodeBalancers %.600s, and the firewalls %v", fmt.Sprint(balancers), firewalls)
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

// checkNodes returns the addresses that should be backends, and whether each should reject new connections.
func (s *soak) checkNodes() (rejects map[string]bool, err error) {
	rejects, cordoned := map[string]bool{}, 0
	nodes, err := s.Kube.CoreV1().Nodes().List(s.Ctx, metav1.ListOptions{})
	s.Must(err)
	for _, worker := range s.workers {
		i := slices.IndexFunc(nodes.Items, func(node corev1.Node) bool { return node.UID == worker.Node.UID })
		require.GreaterOrEqual(s.t, i, 0, "Node %s was deleted, though its Linode lives", worker.Label)
		if node := nodes.Items[i]; node.Spec.ProviderID != worker.ProviderID() || h.HasTaint(&node, h.UninitializedTaint) {
			return nil, fmt.Errorf("Node %s is not initialised", node.Name)
		} else if node.Labels[corev1.LabelNodeExcludeBalancers] != "true" {
			if rejects[worker.PrivateIPv4] = node.Spec.Unschedulable; node.Spec.Unschedulable {
				cordoned++
			}
		}
	}
	if len(nodes.Items) != len(s.workers) {
		return nil, fmt.Errorf("%d Nodes outlive their Linodes", len(nodes.Items)-len(s.workers))
	}
	for ip := range rejects {
		rejects[ip] = rejects[ip] && 2*cordoned <= len(rejects)
	}
	return rejects, nil
}

func (s *soak) describeBalancer(balancer linodetest.NodeBalancer) string {
	guarded := balancer.FirewallID != 0 && balancer.FirewallID != s.defaultFirewall
	lines := []string{fmt.Sprint("throttle ", balancer.ClientConnThrottle, " firewall ", guarded)}
	for _, config := range balancer.Configs {
		admitted := slices.DeleteFunc(soakClients(), func(client string) bool { return !balancer.Reachable("TCP", client, config.Port) })
		var backends []string
		for _, backend := range config.Backends {
			backends = append(backends, fmt.Sprint(backend.Address, " rejects:", backend.Mode == "reject"))
		}
		lines = append(lines, describePort(config.Port, config.Protocol, config.Algorithm, config.SSLCert, backends, admitted))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func (s *soak) describeService(service *corev1.Service, rejects map[string]bool) string {
	annotation := func(key string) string { return annotationOf(service, key) }
	admitted := slices.DeleteFunc(soakClients(), func(client string) bool { return !admits(service, client) })
	lines := []string{fmt.Sprint("throttle ", cmp.Or(annotation("throttle"), "0"), " firewall ", !admits(service, stranger))}
	for _, port := range service.Spec.Ports {
		protocol, chain := "tcp", ""
		for name, pair := range s.chains {
			if port.Port == 443 && annotation("port-443") == httpsPort(name) {
				protocol, chain = "https", string(pair.Chain())
			}
		}
		var backends []string
		for ip, reject := range rejects {
			backends = append(backends, fmt.Sprint(ip, ":", port.NodePort, " rejects:", reject))
		}
		lines = append(lines, describePort(int(port.Port), protocol, cmp.Or(annotation("default-algorithm"), "roundrobin"), chain, backends, admitted))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func describePort(number int, protocol, algorithm, chain string, backends, admitted []string) string {
	slices.Sort(backends)
	if protocol != "https" {
		chain = ""
	}
	return fmt.Sprintf("port %d %s %s to %v from %v, chain %.4x", number, protocol, algorithm, backends, admitted, sha256.Sum256([]byte(strings.TrimSpace(chain))))
}
