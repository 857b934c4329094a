package cloud

import (
	"context"
	"net/netip"

	v1 "k8s.io/api/core/v1"
)

// NodeFirewall puts the Nodes' instances behind one firewall. The controller decides which Node gets it when.
type NodeFirewall interface {
	// Check refuses a configuration that cannot work. It makes no call, and the request has no Cluster and no Nodes.
	Check(request NodeFirewallRequest) error
	// Ensure creates a managed firewall or updates its rules, and reads what it is attached to. It attaches nothing.
	Ensure(ctx context.Context, request NodeFirewallRequest) (NodeFirewallState, error)
	// Plan returns what Ensure would. It writes nothing.
	Plan(ctx context.Context, request NodeFirewallRequest) (NodeFirewallState, error)
	// Detach takes the firewall with this ID off the Node's instance. It succeeds if that is so already.
	Detach(ctx context.Context, id string, node *v1.Node) error
}

// NodeFirewallObserver tells what the Nodes' firewall does to inbound traffic. It writes nothing.
type NodeFirewallObserver interface {
	// CutOff reports whether a load balancer of these Services fails to reach this Node while it reaches another.
	CutOff(ctx context.Context, node *v1.Node, services []RecordedService) (bool, error)
	// Abandoned describes the harm that the firewall with this ID does if nothing updates its rules any more.
	// It returns nil if the firewall is not a managed one, or filters none of these Nodes.
	Abandoned(ctx context.Context, id string, nodes []*v1.Node) (*Problem, error)
}

// NodeFirewallRequest says which firewall the Nodes are to have.
type NodeFirewallRequest struct {
	// ID names the operator's firewall, whose rules are never changed. Empty asks for a managed one.
	ID string
	// Cluster identifies the cluster of a managed firewall. Unlike the cluster's name, it is unique.
	Cluster string
	// ControlPlane and Rules are what a managed firewall admits besides the cluster's own traffic and its load balancers'.
	ControlPlane FirewallRule
	Rules        []FirewallRule
	// Nodes holds every Node, other providers' too.
	Nodes []*v1.Node
	// Services are those of type LoadBalancer, where this installation reads any. Their load balancers must get in.
	Services []RecordedService
}

// FirewallRule admits inbound traffic. One with no Sources admits nothing.
type FirewallRule struct {
	// Name is a few letters, digits and dashes.
	Name string
	// Protocol is TCP, UDP or SCTP, or else AnyProtocol or an IP protocol's number, such as "50" for ESP.
	Protocol v1.Protocol
	// Ports holds ports and ranges, such as "22" and "2379-2380". Only TCP, UDP and SCTP have any.
	Ports   []string
	Sources []netip.Prefix
}

// AnyProtocol is that of a FirewallRule which admits everything from its sources.
const AnyProtocol v1.Protocol = "ALL"

// NodeFirewallState is the firewall as it is after Ensure.
type NodeFirewallState struct {
	// ID is empty in a plan to create the firewall. Name is for messages, such as "firewall 123".
	ID, Name string
	Changes  []Change
	// Problems keep the firewall from being attached to any more Nodes. Warnings do not.
	Problems, Warnings []Problem
	// Nodes has an entry, by name, for each Node of this provider.
	Nodes map[string]NodeAttachment
}

// NodeAttachment is how one Node stands with the firewall.
type NodeAttachment struct {
	// Attached says that the firewall filters at least one of the instance's interfaces.
	Attached bool
	// Attach attaches it to those that have no firewall, and is nil if there are none.
	// It replaces no other firewall but a NodePortGuard's.
	Attach func(ctx context.Context) error
	// Problems say why an interface is left out.
	Problems []Problem
	// Unknown is set if that is because a call failed, so that another try may do better.
	Unknown bool
}
