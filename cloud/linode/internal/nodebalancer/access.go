package nodebalancer

import (
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/notes"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// mostRecordedRanges keeps the record small. A longer default is kept by reading it back from the firewall.
const mostRecordedRanges = 100

// Restricts is the provider's cloud.Cloud.Restricts. A Service whose wish cannot be read counts as restricted.
func (m *Manager) Restricts(service *v1.Service, record string) bool {
	stored, noted, err := notes.Read(record)
	asked := spec.Read(service, m.config.Defaults, stored.Adopted)
	switch {
	case asked.Unreadable(spec.Access), asked.Unhonoured, asked.Frontend != spec.Place{}, asked.Ranges.Restricted():
		return true
	case asked.UsesProxyProtocol(), noted.ProxyProtocol:
		return true
	case asked.FirewallID != 0:
		return asked.FirewallID != noted.OpenFirewall
	case asked.AccessFrom != spec.AccessUnset:
		return asked.ACL.Restricts()
	}
	return err != nil || !noted.OwnAccess && noted.HasFirewall()
}

// keepWithdrawnAccess gives a Service that asks for no access the one that it last had by default. Only the
// Service's own word takes a firewall off, so one whose origin the record does not tell is kept too.
func keepWithdrawnAccess(asked spec.Spec, owned *firewall.Firewall, r *notes.Notes) spec.Spec {
	switch last := r.DefaultAccess; {
	case asked.Unreadable(spec.Access):
	case asked.AccessFrom == spec.AccessOwn:
		r.OwnAccess, r.DefaultAccess = true, nil
	case asked.AccessFrom == spec.AccessDefault:
		r.OwnAccess = false
	case r.OwnAccess:
	case last != nil && last.Firewall != 0:
		return asked.KeepingAccess(last.Firewall, nil)
	case last != nil && !last.TooLong:
		return asked.KeepingAccess(0, firewall.NewACL(last.Deny, last.Ranges))
	case owned != nil:
		return asked.KeepingAccess(0, owned.ACL())
	case last != nil || r.UserFirewall != 0:
		return asked.KeepingAccess(r.UserFirewall, nil)
	default:
		// A firewall that comes with the NodeBalancer is not one to keep.
		r.OwnAccess = true
	}
	return asked
}

// forgetOwnAccess keeps the notes of a Service that has no firewall, and asks for none, as short as they can be.
func forgetOwnAccess(j *job) {
	if j.Spec.ACL == nil && j.Spec.FirewallID == 0 && !j.Notes.HasFirewall() {
		j.Notes.OwnAccess = false
	}
}

// noteDefaultAccess records a default that is in force, for the day when it is withdrawn.
func noteDefaultAccess(asked spec.Spec, r *notes.Notes) {
	switch {
	case asked.AccessFrom != spec.AccessDefault && asked.AccessFrom != spec.AccessKept:
	case asked.ACL == nil:
		r.DefaultAccess = &notes.Access{Firewall: asked.FirewallID}
	case len(asked.ACL.Sources) > mostRecordedRanges:
		r.DefaultAccess = &notes.Access{TooLong: true}
	default:
		r.DefaultAccess = &notes.Access{Deny: asked.ACL.Deny, Ranges: asked.ACL.Sources}
	}
}
