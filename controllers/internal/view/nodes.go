// Package view says what a Node is to the controllers: whose it is, whether it waits, and whether it may be a backend.
package view

import (
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"
	upstreamservice "k8s.io/cloud-provider/controllers/service"

	"github.com/mooring-ccm/mooring/internal/address"
)

// WitnessAnnotation holds the last Instance.Witness of a Node.
const WitnessAnnotation = "mooring-ccm.github.io/instance-witness"

// Owned accepts the Nodes whose providerID has one of the provider's schemes.
func Owned(schemes ...string) func(*v1.Node) bool {
	return func(node *v1.Node) bool {
		scheme, _, found := strings.Cut(node.Spec.ProviderID, "://")
		return found && slices.Contains(schemes, scheme)
	}
}

// Waiting reports whether the Node's kubelet asked a cloud provider to initialise it.
func Waiting(node *v1.Node) bool { return HasTaint(node, cloudproviderapi.TaintExternalCloudProvider) }

// AutoscalerTaint is on a Node that the cluster autoscaler is removing.
const AutoscalerTaint = upstreamservice.ToBeDeletedTaint

// HasTaint reports whether the Node has a taint with this key.
func HasTaint(node *v1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool { return taint.Key == key })
}

// ExcludedByLabel reports whether the Node has the exclusion label, with any value but false.
func ExcludedByLabel(node *v1.Node) bool {
	value, labelled := node.Labels[v1.LabelNodeExcludeBalancers]
	excluded, err := strconv.ParseBool(value)
	return labelled && (excluded || err != nil)
}

// Exclusion says why a Node is no candidate for load balancers, or "". These are
// upstream's rules, under which a NotReady Node stays: health checks take it out sooner.
func Exclusion(node *v1.Node) string {
	if ExcludedByLabel(node) {
		return "it is labelled " + v1.LabelNodeExcludeBalancers
	}
	if node.DeletionTimestamp != nil {
		return "it is being deleted"
	}
	if HasTaint(node, AutoscalerTaint) {
		return "the autoscaler is removing it"
	}
	// Not upstream's rule: nothing can be said of such a Node yet, and every new one would raise a Warning.
	if Waiting(node) && node.Spec.ProviderID == "" && len(address.OfNode(node)) == 0 {
		return "it waits to be initialised"
	}
	return ""
}

// List returns every Node of a lister, by name. A cache cannot fail to list.
func List(lister corelisters.NodeLister) []*v1.Node {
	nodes, _ := lister.List(labels.Everything())
	slices.SortFunc(nodes, func(a, b *v1.Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}
