package hetznertest

import "time"

// Quirks chooses between behaviours that the API's specification leaves open, and sets the account's limits. A client
// must be safe under every combination. The limits of each type are set with [Simulator.SetLoadBalancerType].
type Quirks struct {
	// ReadOnlyIsForbidden refuses a read-only token's write with 403 forbidden, instead of 401 token_readonly.
	ReadOnlyIsForbidden bool
	// UnknownTotals makes total_entries and last_page null.
	UnknownTotals bool
	// IDsPerProject counts IDs in each project, so that two projects use the same ones.
	IDsPerProject bool

	// ActionsOverlap accepts a write to a resource that has a running action. Otherwise the answer is locked, or
	// conflict for a network.
	ActionsOverlap bool
	// AttachingLocksNetwork makes a network busy while a load balancer is created in it, or anything joins or leaves it.
	AttachingLocksNetwork bool
	// ChangesShowLate makes a change visible when its action ends, instead of when it starts. A new resource is always
	// visible at once.
	ChangesShowLate bool
	// ActionsFinishAtOnce reports an action that takes no time as finished in the reply that starts it.
	ActionsFinishAtOnce bool
	// HideDeleteActions drops the actions of a deleted resource from the lists. They can still be read by ID.
	HideDeleteActions bool
	// ActionRetention is for how long a finished action is kept. Zero is for ever.
	ActionRetention time.Duration

	// LoadBalancerLimit caps how many the account may have. Zero is no cap; a new account has 20.
	LoadBalancerLimit int
	// CreateNeedsEveryField holds the services in a load balancer's create to the specification, which gives them no
	// defaults. Otherwise they have those of add_service.
	CreateNeedsEveryField bool
	// FailedCreateLeavesBalancer keeps a load balancer whose create action has failed.
	FailedCreateLeavesBalancer bool
	// DeleteHasNoAction answers a load balancer's delete with an empty 204, as before October 2026.
	DeleteHasNoAction bool
	// UpdateResetsSwitches turns off the redirect_http and sticky_sessions that an update's http object leaves out.
	UpdateResetsSwitches bool
	// OtherCheckDefaults gives a check an interval of 10 s, a timeout of 5 s and 2 retries, instead of 15 s, 10 s and 3.
	OtherCheckDefaults bool
	// AcceptHTTPSChecks takes https as a check's protocol, and stores it as http with tls.
	AcceptHTTPSChecks bool
	// FirstCheckAfter is for how long a new target's health is unknown.
	FirstCheckAfter time.Duration
	// TargetsInAnyZone accepts a server outside the load balancer's network zone.
	TargetsInAnyZone bool
	// OlderTargetErrors refuses a server with server_not_attached_to_network and missing_ipv4, as the SDK expects,
	// instead of the specification's resolve_cloud_private_targets_error and resolve_cloud_public_targets_error.
	OlderTargetErrors bool
	// ChecksSendProxyHeader says that the checks of a port with PROXY protocol send its header, and
	// RemovalCutsConnections that removing a target closes its open connections. No reply shows either: they are for
	// whatever plays the load balancer's traffic.
	ChecksSendProxyHeader, RemovalCutsConnections bool

	// PrimaryIPsDieWithBalancer deletes a load balancer's Primary IPs with it, even those without auto_delete.
	PrimaryIPsDieWithBalancer bool
	// HideAllocatedPrimaryIPs gives a load balancer that names no Primary IP an address that is not one.
	HideAllocatedPrimaryIPs bool
	// UniqueCertificates refuses a second upload of one certificate, and a second managed one for the same domains.
	UniqueCertificates bool
	// RoutesStayInRange refuses a route whose destination is outside the network's range.
	RoutesStayInRange bool
	// RobotLimitsReadsApart gives GET /server/{id} a limit of its own, instead of sharing that of the list.
	RobotLimitsReadsApart bool
}

// Quirks returns the quirks that are in force.
func (s *Simulator) Quirks() Quirks {
	defer s.lock()()
	return s.quirks
}

// SetQuirks replaces the quirks of every project.
func (s *Simulator) SetQuirks(q Quirks) {
	defer s.lock()()
	s.quirks = q
}
