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

// check returns what is not yet as it should be, and fails at once for what can never be mended.
func (s *soak) check() error {
	require.Zero(s.t, s.Sim.Reloads(), "a rebuild dropped connections")
	ips, err := s.checkNodes()
	if err != nil {
		return err
	}
	services, err := s.Kube.CoreV1().Services(metav1.NamespaceDefault).List(s.Ctx, metav1.ListOptions{})
	s.Must(err)
	balancers, served, guarded := s.Sim.NodeBalancers(), 0, 0
	for _, service := range services.Items {
		ingress := service.Status.LoadBalancer.Ingress
		if service.Spec.Type != corev1.ServiceTypeLoadBalancer || service.DeletionTimestamp != nil {
			if len(service.Finalizers) > 0 || len(ingress) > 0 {
				return fmt.Errorf("Service %s is not released: %v", service.Name, service.Status)
			}
			continue
		}
		own := slices.DeleteFunc(slices.Clone(balancers), func(b linodetest.NodeBalancer) bool { return !slices.Contains(b.Tags, "mooring:"+string(service.UID)) })
		require.LessOrEqual(s.t, len(own), 1, "Service %s has several NodeBalancers", service.Name)
		if len(own) == 0 || len(ingress) == 0 || ingress[0].IP != own[0].IPv4 || !meta.IsStatusConditionTrue(service.Status.Conditions, h.InSync) {
			return fmt.Errorf("Service %s is not served: %v", service.Name, service.Status)
		}
		if have, want := s.describeBalancer(own[0]), s.describeWish(&service, ips); have != want {
			return fmt.Errorf("the NodeBalancer of Service %s has\n%s\nand not\n%s", service.Name, have, want)
		}
		if served++; own[0].FirewallID != 0 {
			guarded++
		}
	}
	if firewalls := s.Sim.Firewalls(); len(balancers) != served || len(firewalls) != guarded {
		return fmt.Errorf("left behind: there are %d NodeBalancers for %d Services, and %d firewalls for %d: %v", len(balancers), served, len(firewalls), guarded, firewalls)
	}
	return nil
}

// checkNodes returns the addresses that should be backends.
func (s *soak) checkNodes() (ips []string, err error) {
	nodes, err := s.Kube.CoreV1().Nodes().List(s.Ctx, metav1.ListOptions{})
	s.Must(err)
	for _, worker := range s.workers {
		i := slices.IndexFunc(nodes.Items, func(node corev1.Node) bool { return node.UID == worker.Node.UID })
		require.GreaterOrEqual(s.t, i, 0, "Node %s was deleted, though its Linode lives", worker.Label)
		if node := nodes.Items[i]; node.Spec.ProviderID != worker.ProviderID() || h.HasTaint(&node, h.UninitializedTaint) {
			return nil, fmt.Errorf("Node %s is not initialised", node.Name)
		} else if node.Labels[corev1.LabelNodeExcludeBalancers] != "true" {
			ips = append(ips, worker.PrivateIPv4)
		}
	}
	if len(nodes.Items) != len(s.workers) {
		return nil, fmt.Errorf("%d Nodes outlive their Linodes", len(nodes.Items)-len(s.workers))
	}
	return ips, nil
}

func (s *soak) describeBalancer(balancer linodetest.NodeBalancer) string {
	wall, guarded := s.Sim.Firewall(balancer.FirewallID)
	lines := []string{fmt.Sprint("throttle ", balancer.ClientConnThrottle, " firewall ", guarded)}
	for _, config := range balancer.Configs {
		admitted := slices.DeleteFunc(soakClients(), func(client string) bool { return guarded && !wall.Admits("TCP", client, config.Port) })
		lines = append(lines, describePort(config.Port, config.Protocol, config.Algorithm, config.SSLCert, config.Addresses(), admitted))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func (s *soak) describeWish(service *corev1.Service, ips []string) string {
	annotation := func(key string) string {
		return service.Annotations["service.beta.kubernetes.io/linode-loadbalancer-"+key]
	}
	acl := annotation("firewall-acl")
	admitted := slices.DeleteFunc(soakClients(), func(client string) bool { return acl != "" && acl != allowOnly(client) })
	lines := []string{fmt.Sprint("throttle ", cmp.Or(annotation("throttle"), "0"), " firewall ", acl != "")}
	for _, port := range service.Spec.Ports {
		protocol, chain := "tcp", ""
		for name, pair := range s.chains {
			if port.Port == 443 && annotation("port-443") == httpsPort(name) {
				protocol, chain = "https", string(pair.Chain())
			}
		}
		var backends []string
		for _, ip := range ips {
			backends = append(backends, ip+":"+strconv.Itoa(int(port.NodePort)))
		}
		slices.Sort(backends)
		lines = append(lines, describePort(int(port.Port), protocol, cmp.Or(annotation("default-algorithm"), "roundrobin"), chain, backends, admitted))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func describePort(number int, protocol, algorithm, chain string, backends, admitted []string) string {
	if protocol != "https" {
		chain = ""
	}
	return fmt.Sprintf("port %d %s %s to %v from %v, chain %.4x", number, protocol, algorithm, backends, admitted, sha256.Sum256([]byte(strings.TrimSpace(chain))))
}
