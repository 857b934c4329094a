package loadbalancer

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud/balancer"
)

const (
	// uidLabel is the one that Hetzner's controller writes, and finds a load balancer by after a rollback.
	uidLabel       = "hcloud-ccm/service-uid"
	namespaceLabel = "mooring-ccm.github.io/namespace"
	serviceLabel   = "mooring-ccm.github.io/service"
	clusterLabel   = "mooring-ccm.github.io/cluster"
	originLabel    = "mooring-ccm.github.io/origin"
	// An administrator's allowLabel ends in a namespace.
	// A portLabel ends in a port that a Service has on an adopted load balancer.
	allowLabel = "allow.mooring-ccm.github.io/"
	portLabel  = "port.mooring-ccm.github.io/"
)

// The values of originLabel: made by this controller, by Hetzner's, or by anyone else.
const (
	originCreated   = "created"
	originInherited = "inherited"
	originAdopted   = "adopted"
)

func titleOf(id int64) string { return fmt.Sprint("load balancer ", id) }

// summarise leaves out an address in any network but the cluster's, where another load balancer may have the same.
func summarise(lb *schema.LoadBalancer, network int64) balancer.Balancer {
	b := balancer.Balancer{
		ID: balancer.ID(lb.ID), Name: lb.Name, Title: titleOf(lb.ID), Created: lb.Created, Marks: marksOf(lb),
		OfCluster: lb.Labels[uidLabel] != "" || lb.Labels[originLabel] != "", Native: lb,
	}
	addresses := []string{lb.PublicNet.IPv4.IP, lb.PublicNet.IPv6.IP, privateIPIn(lb, network)}
	b.Addresses = slices.DeleteFunc(addresses, func(address string) bool { return address == "" })
	return b
}

func nativeOf(b balancer.Balancer) *schema.LoadBalancer {
	lb, _ := b.Native.(*schema.LoadBalancer)
	return lb
}

func marksOf(lb *schema.LoadBalancer) balancer.Marks {
	marks := balancer.Marks{
		Namespace: lb.Labels[namespaceLabel], Service: lb.Labels[serviceLabel], Cluster: lb.Labels[clusterLabel],
		Preserve: lb.Protection.Delete,
	}
	if uid := lb.Labels[uidLabel]; uid != "" {
		marks.Owners = []types.UID{types.UID(uid)}
	}
	switch lb.Labels[originLabel] {
	case "":
	case originCreated, originInherited:
		marks.Origin = balancer.OriginController
	default:
		marks.Origin = balancer.OriginUnmanaged
	}
	for _, key := range slices.Sorted(maps.Keys(lb.Labels)) {
		if namespace, allows := strings.CutPrefix(key, allowLabel); allows {
			marks.Allowed = append(marks.Allowed, namespace)
		}
	}
	return marks
}

// labelsFor returns a load balancer's labels with these marks, and with everyone else's as they are.
// It is nil before its creation.
func labelsFor(lb *schema.LoadBalancer, marks balancer.Marks, ports []int) map[string]string {
	labels := map[string]string{originLabel: originCreated}
	if lb != nil {
		labels[originLabel] = originInherited
		maps.Copy(labels, lb.Labels)
	}
	maps.DeleteFunc(labels, func(key, _ string) bool {
		return key == uidLabel || key == clusterLabel || strings.HasPrefix(key, portLabel)
	})
	labels[namespaceLabel], labels[serviceLabel] = marks.Namespace, marks.Service
	if len(marks.Owners) > 0 {
		labels[uidLabel] = string(marks.Owners[0])
	}
	if marks.Cluster != "" {
		labels[clusterLabel] = marks.Cluster
	}
	if marks.Origin == balancer.OriginUnmanaged {
		labels[originLabel] = originAdopted
		for _, port := range ports {
			labels[fmt.Sprint(portLabel, port)] = ""
		}
	}
	return labels
}

// wholly reports whether every port and target is a controller's.
// Hetzner's removes all others, even from one that it has adopted.
func wholly(lb *schema.LoadBalancer) bool {
	origin := lb.Labels[originLabel]
	return origin == originCreated || origin == originInherited || origin == "" && lb.Labels[uidLabel] != ""
}

func ownsPort(lb *schema.LoadBalancer, port int) bool {
	_, labelled := lb.Labels[fmt.Sprint(portLabel, port)]
	return labelled || wholly(lb)
}
