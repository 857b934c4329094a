package harness

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

// AlsoUDP adds a UDP port. It must come after Ports.
func AlsoUDP(number int32) ServiceOption {
	return func(service *corev1.Service) {
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Name: "udp-" + strconv.Itoa(int(number)), Port: number, Protocol: corev1.ProtocolUDP})
	}
}

// SourceRanges sets loadBalancerSourceRanges.
func SourceRanges(ranges ...string) ServiceOption {
	return func(service *corev1.Service) { service.Spec.LoadBalancerSourceRanges = ranges }
}

// WaitBalancer waits until the claim holds for the Service's NodeBalancer, and returns that.
func (e *Env) WaitBalancer(service *corev1.Service, claim string, holds func(linodetest.NodeBalancer) bool) (found linodetest.NodeBalancer) {
	e.t.Helper()
	e.Until("the NodeBalancer of Service "+service.Name+" "+claim, func() bool {
		found = e.WaitNodeBalancer(service)
		return holds(found)
	})
	return found
}

// ClusterTag is the tag that names this cluster on a NodeBalancer.
func (e *Env) ClusterTag() string {
	e.t.Helper()
	service, err := e.Kube.CoreV1().Services(metav1.NamespaceDefault).Get(e.Ctx, "kubernetes", metav1.GetOptions{})
	e.Must(err)
	sum := sha256.Sum256([]byte(service.UID))
	return fmt.Sprintf("mooring-cluster:%x", sum[:8])
}

// Admits reports whether a NodeBalancer's firewall, if it has one, lets a packet in.
func (e *Env) Admits(nb linodetest.NodeBalancer, protocol, source string, port int) bool {
	firewall, guarded := e.Sim.Firewall(nb.FirewallID)
	return !guarded || firewall.Admits(protocol, source, port)
}

// LeftByLinodesController gives a Service the NodeBalancer, status and finalizer that Linode's controller
// would have. Each port is tcp, with the settings given for its number laid over that controller's defaults.
func (e *Env) LeftByLinodesController(service *corev1.Service, firewallID int, settings map[int32]map[string]any, workers ...Worker) linodetest.NodeBalancer {
	e.t.Helper()
	var configs []map[string]any
	for _, port := range service.Spec.Ports {
		var nodes []map[string]any
		for _, worker := range workers {
			node := map[string]any{"address": fmt.Sprint(worker.PrivateIPv4, ":", port.NodePort), "label": worker.Label, "weight": 100}
			if port.Protocol != corev1.ProtocolUDP {
				node["mode"] = "accept"
			}
			nodes = append(nodes, node)
		}
		config := map[string]any{
			"port": port.Port, "protocol": "tcp", "proxy_protocol": "none", "algorithm": "roundrobin", "nodes": nodes,
			"check": "connection", "check_interval": 5, "check_timeout": 3, "check_attempts": 2, "check_passive": true,
		}
		maps.Copy(config, settings[port.Port])
		configs = append(configs, config)
	}
	body := map[string]any{"label": "ccm-" + string(service.UID[24:]), "region": linodetest.Region, "tags": []string{"kubernetes"}, "configs": configs}
	if firewallID != 0 {
		body["firewall_id"] = firewallID
	}
	nb, _ := e.Sim.NodeBalancer(e.Sim.MustDo("POST", "/nodebalancers", body).ID())
	ingress := fmt.Sprintf(`{"hostname": %q, "ip": %q}`, nb.Hostname, nb.IPv4)
	patch := `{"metadata": {"finalizers": ["service.kubernetes.io/load-balancer-cleanup"]}, "status": {"loadBalancer": {"ingress": [` + ingress + `]}}}`
	_, err := e.Kube.CoreV1().Services(service.Namespace).Patch(e.Ctx, service.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
	e.Must(err)
	return nb
}
