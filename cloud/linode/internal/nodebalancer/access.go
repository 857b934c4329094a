package nodebalancer

import (
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// Restricts is the provider's cloud.Cloud.Restricts.
func (m *Manager) Restricts(service *v1.Service, _ string) bool {
	asked := spec.Read(service, m.config.Defaults, false)
	return asked.ACL != nil || asked.FirewallID != 0 || asked.Unreadable(spec.Access)
}
