package spec

import (
	"fmt"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

// Read returns what a Service asks for.
func Read(service *v1.Service, defaults Defaults) Spec {
	spec := Spec{Tags: defaults.Tags, Type: defaults.Type}
	for _, port := range service.Spec.Ports {
		key := PortKey{Number: int(port.Port), UDP: port.Protocol == v1.ProtocolUDP}
		if port.Protocol != v1.ProtocolTCP {
			spec.Problems = append(spec.Problems, cloud.Problem{
				Reason: "PortUnsupported", Cause: fmt.Sprintf("Port %d uses %s", port.Port, port.Protocol), Fix: "use TCP",
			})
			continue
		}
		if port.NodePort == 0 {
			spec.Problems = append(spec.Problems, cloud.Problem{
				Reason: "NodePortMissing",
				Cause:  fmt.Sprintf("The Service's %s has no nodePort, which is how a NodeBalancer reaches the Nodes", key),
				Fix:    "set spec.allocateLoadBalancerNodePorts to true, or give the port a nodePort",
			})
		}
		spec.Ports = append(spec.Ports, Port{PortKey: key, NodePort: uint16(port.NodePort), Settings: Settings{
			Protocol: linodego.ProtocolTCP, Algorithm: linodego.AlgorithmRoundRobin,
			Check: linodego.CheckConnection, CheckInterval: 5, CheckTimeout: 3, CheckAttempts: 2, CheckPassive: true,
		}.Effective()})
	}
	return spec
}
