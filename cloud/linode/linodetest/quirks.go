package linodetest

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
	// RebuildResetsOmitted gives the settings that a rebuild leaves out their defaults, instead of keeping them.
	RebuildResetsOmitted bool
	// TrustKeptBackends lets a write keep a backend by ID although no Linode has its address any more.
	TrustKeptBackends bool
	// NoVPCIPv6 makes the lists of VPC IPv6 addresses answer 404.
	NoVPCIPv6 bool
	// IgnoreFrontendVPCs drops frontend_vpcs silently, so that the NodeBalancer gets a public address.
	IgnoreFrontendVPCs bool
	// FirewallLimit and NodeBalancerLimit cap how many an account may have. Zero is no cap.
	FirewallLimit, NodeBalancerLimit int
}

// SetQuirks replaces the quirks of every account.
func (s *Server) SetQuirks(q Quirks) {
	defer s.lock()()
	s.quirks = q
}
