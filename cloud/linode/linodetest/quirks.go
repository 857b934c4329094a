package linodetest

import "time"

// Quirks chooses between behaviours that the API's specification and recordings leave open, and sets account limits.
// A client must be safe under every combination.
type Quirks struct {
	// NotFoundWithoutGrant answers 404 instead of 403 when a restricted user asks for an object it has no grant on.
	NotFoundWithoutGrant bool
	// HideDeleteEvents keeps delete events from restricted users, even those who had a grant on the object.
	HideDeleteEvents bool
	// CaseInsensitiveFilters makes X-Filter, and the uniqueness of labels, ignore case.
	CaseInsensitiveFilters bool
	// RefuseUnderscoreInCheckPath holds check_path to the specification's alphabet.
	RefuseUnderscoreInCheckPath bool
	// OpaqueFingerprints makes ssl_fingerprint something other than the SHA-1 of the leaf's DER.
	OpaqueFingerprints bool
	// RSAKeysOnly refuses any other kind of TLS key.
	RSAKeysOnly bool
	// UDPNeedsPremium refuses UDP ports on a common NodeBalancer, as documented; recordings show them accepted.
	UDPNeedsPremium bool
	// RebuildResetsOmitted gives the settings that a rebuild leaves out their defaults, as it does to those that depend
	// on the protocol when an update changes that. Otherwise they are kept, even where they no longer fit.
	RebuildResetsOmitted bool
	// TrustKeptBackends lets a write keep a backend by ID although no Linode has its address any more.
	TrustKeptBackends bool
	// NoVPCIPv6 makes the lists of VPC IPv6 addresses answer 404.
	NoVPCIPv6 bool
	// IgnoreFrontendVPCs drops frontend_vpcs silently, so that the NodeBalancer gets a public address.
	IgnoreFrontendVPCs bool
	// DisabledFirewallLeavesRoom lets a device have disabled firewalls beside an enabled one, as the guides
	// and older specifications say. Otherwise it takes one firewall, whatever its status.
	DisabledFirewallLeavesRoom bool
	// DisabledFirewallFreezesInterface refuses every update of a Linode interface that has a disabled firewall.
	// The changelog says so, but in an entry on changing an interface's firewall.
	DisabledFirewallFreezesInterface bool
	// MigrationFreezesEveryDevice refuses to attach or detach anything while one of the firewall's Linodes migrates.
	// Otherwise that holds only for the Linode that does.
	MigrationFreezesEveryDevice bool
	// AttachLag is for how long reads lack a firewall's new device. [Account.CatchUp] ends it.
	AttachLag time.Duration
	// V4ShowsBetaFields gives locks and backend_connectivity to v4 too, and V4BetaLacksFields takes them from v4beta.
	V4ShowsBetaFields, V4BetaLacksFields bool
	// NoEnterpriseType refuses the types enterprise and premium_40gb, which the guides do not list.
	NoEnterpriseType bool
	// NoBackendIPv6Prefix leaves backend_ipv6_prefix null on a NodeBalancer that has IPv6 backends.
	NoBackendIPv6Prefix bool
	// FirewallLimit and NodeBalancerLimit cap how many an account may have. Zero is no cap.
	FirewallLimit, NodeBalancerLimit int

	// RestrictedCannotTag answers 403 to a restricted user's update of a NodeBalancer that names its tags.
	RestrictedCannotTag bool
	// ListLag is for how long the lists of NodeBalancers, firewalls, configs and backends lack what was created and
	// show what was deleted. A test sets a long one, and ends it with [Account.CatchUp].
	ListLag time.Duration
	// TagsWorkInCompoundFilters honours tags inside +or and +and. Otherwise such a filter matches nothing.
	TagsWorkInCompoundFilters bool
	// RenamePremium40GB makes the type premium_40gb read back as enterprise.
	RenamePremium40GB bool
	// DropDHParameters discards the DH PARAMETERS block of a certificate.
	DropDHParameters bool
	// OnlyVPCField, if it is "vpcs" or "backend_vpcs", is the one spelling that a create heeds. The other is ignored.
	OnlyVPCField string
	// LKEClusterIDAsString writes lke_cluster.id as a string.
	LKEClusterIDAsString bool
	// DeleteCutsConnections says that deleting a backend closes its open connections. No reply shows it: it is for
	// whatever plays the NodeBalancer's traffic.
	DeleteCutsConnections bool
	// LowerCaseStatus writes a backend's status as up, down or unknown, instead of UP, DOWN or Unknown.
	LowerCaseStatus bool
	// RejectedCountAsDown counts a backend in reject mode as down. Otherwise its status is unknown.
	RejectedCountAsDown bool
}

// Quirks returns the quirks that are in force.
func (s *Server) Quirks() Quirks {
	defer s.lock()()
	return s.quirks
}

// SetQuirks replaces the quirks of every account.
func (s *Server) SetQuirks(q Quirks) {
	defer s.lock()()
	s.quirks = q
}
