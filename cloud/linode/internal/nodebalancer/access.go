package nodebalancer

import (
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// mostRecordedRanges keeps the record small. A longer default is kept by reading it back from the firewall.
const mostRecordedRanges = 100

// Restricts is the provider's cloud.Cloud.Restricts. A Service whose wish cannot be read counts as restricted.
func (m *Manager) Restricts(service *v1.Service, record string) bool {
	journal, err := ownership.Open(record, nil)
	asked := spec.Read(service, m.config.Defaults, journal.Adopted)
	switch {
	case asked.Unreadable(spec.Access), asked.Unhonoured, asked.Frontend != spec.Place{}, asked.Ranges.Restricted():
		return true
	case asked.FirewallID != 0:
		return asked.FirewallID != journal.OpenFirewall
	case asked.AccessFrom != spec.AccessUnset:
		return asked.ACL.Restricts()
	}
	return err != nil || !journal.OwnAccess && (journal.Firewall || journal.UserFirewall != 0)
}

// keepWithdrawnAccess gives a Service that asks for no access the one that it last had by default. Only the
// Service's own word takes a firewall off, so one whose origin the record does not tell is kept too.
func keepWithdrawnAccess(asked spec.Spec, owned *firewall.Firewall, r *ownership.Record) spec.Spec {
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

// noteDefaultAccess records a default that is in force, for the day when it is withdrawn.
func noteDefaultAccess(asked spec.Spec, r *ownership.Record) {
	switch {
	case asked.AccessFrom != spec.AccessDefault && asked.AccessFrom != spec.AccessKept:
	case asked.ACL == nil:
		r.DefaultAccess = &ownership.Access{Firewall: asked.FirewallID}
	case len(asked.ACL.Sources) > mostRecordedRanges:
		r.DefaultAccess = &ownership.Access{TooLong: true}
	default:
		r.DefaultAccess = &ownership.Access{Deny: asked.ACL.Deny, Ranges: asked.ACL.Sources}
	}
}
