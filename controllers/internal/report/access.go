package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers/internal/conditions"
)

const throughBalancer = "through the load balancer"

// Access is one way to one port, and who can take it.
type Access struct {
	// Port is such as "443/TCP".
	Port    string `json:"port"`
	Way     string `json:"way"`
	Clients string `json:"clients"`
}

// waysIn lists every way to each port of a Service. The balancer is nil if the provider cannot show it.
func waysIn(service *v1.Service, balancer *cloud.Description) []Access {
	ways, asked := []Access{}, map[string]bool{}
	for _, port := range service.Spec.Ports {
		name := fmt.Sprintf("%d/%s", port.Port, cmp.Or(port.Protocol, v1.ProtocolTCP))
		asked[name] = true
		if service.Spec.Type == v1.ServiceTypeLoadBalancer || balancer != nil {
			ways = append(ways, Access{name, throughBalancer, balancerClients(balancer, name)})
		}
		if port.NodePort != 0 {
			ways = append(ways, Access{name, fmt.Sprintf("by nodePort %d", port.NodePort), nodePortClients(service)})
		}
		// kube-proxy applies no source ranges to these.
		for _, ip := range service.Spec.ExternalIPs {
			ways = append(ways, Access{name, "by external IP " + ip, "anyone who can reach that address"})
		}
	}
	if balancer == nil {
		return ways
	}
	for _, port := range balancer.Ports {
		if name := numberAndProtocol(port); !asked[name] {
			ways = append(ways, Access{name, throughBalancer + ", though the Service lacks this port", balancerClients(balancer, name)})
		}
	}
	return ways
}

// numberAndProtocol turns "port 443" and "port 53/UDP" into "443/TCP" and "53/UDP".
func numberAndProtocol(port cloud.Port) string {
	number, protocol, _ := strings.Cut(strings.TrimPrefix(port.Name, "port "), "/")
	return number + "/" + cmp.Or(strings.ToUpper(protocol), string(v1.ProtocolTCP))
}

func balancerClients(balancer *cloud.Description, name string) string {
	if balancer == nil {
		return "unknown"
	}
	i := slices.IndexFunc(balancer.Ports, func(port cloud.Port) bool { return numberAndProtocol(port) == name })
	if i < 0 {
		return "nobody: it is not served"
	}
	return cmp.Or(balancer.Ports[i].Clients, "unknown")
}

func nodePortClients(service *v1.Service) string {
	switch guarded := meta.FindStatusCondition(service.Status.Conditions, conditions.Guarded); {
	case guarded == nil || guarded.Status == metav1.ConditionUnknown:
		return "anyone who can reach a Node, unless its firewall drops them"
	case guarded.Status == metav1.ConditionTrue:
		return "no outsider, when last checked"
	}
	return "anyone who can reach one of the open Nodes"
}

// openNodes returns the lines in which the controller names the Nodes where a restricted Service's nodePorts are open.
func openNodes(service *v1.Service) []string {
	guarded := meta.FindStatusCondition(service.Status.Conditions, conditions.Guarded)
	if guarded == nil || guarded.Status != metav1.ConditionFalse {
		return nil
	}
	return strings.Split(guarded.Message, "\n")
}

// accessTable names each port once.
func accessTable(ways []Access) (header []string, rows [][]string) {
	for i, way := range ways {
		if i > 0 && ways[i-1].Port == way.Port {
			way.Port = ""
		}
		rows = append(rows, []string{way.Port, way.Way, way.Clients})
	}
	return []string{"PORT", "WAY IN", "OPEN TO"}, rows
}
