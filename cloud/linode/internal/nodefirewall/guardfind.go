package nodefirewall

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
)

// A guard's label and one tag end in its key, so that it outlasts an edit of either. The other tags name its
// installation and its cluster. All begin like the full firewall's, which no Service may name as its own firewall.
const (
	guardLabelPrefix   = "mooring-guard-"
	guardKeyPrefix     = ownership.NodesPrefix + "guard:"
	guardInstallPrefix = ownership.NodesPrefix + "guard-of:"
	guardClusterPrefix = ownership.NodesPrefix + "guard-in:"
)

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}

func guardTags(key string, request cloud.GuardRequest) []string {
	tags := []string{guardKeyPrefix + key, guardInstallPrefix + digest(request.Install)}
	if request.Cluster != "" {
		tags = append(tags, guardClusterPrefix+digest(request.Cluster))
	}
	return tags
}

func hasTagPrefix(firewall linodego.Firewall, prefix string) bool {
	return slices.ContainsFunc(firewall.Tags, func(tag string) bool { return strings.HasPrefix(strings.ToLower(tag), prefix) })
}

// guardKey returns the key of any installation's guard, or "" for another kind of firewall.
func guardKey(firewall linodego.Firewall) string {
	if isDeleted(firewall) || belongsToService(firewall) {
		return ""
	}
	for _, tag := range firewall.Tags {
		if key, found := strings.CutPrefix(strings.ToLower(tag), guardKeyPrefix); found {
			return key
		}
	}
	if key, found := strings.CutPrefix(strings.ToLower(firewall.Label), guardLabelPrefix); found && len(key) == len(digest("")) {
		return key
	}
	return ""
}

func isGuard(firewall linodego.Firewall) bool { return guardKey(firewall) != "" }

func linodesOf(nodes []*v1.Node) (ids []int) {
	for _, node := range nodes {
		if id, err := instance.IDOf(node); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

func attachedToAny(firewall linodego.Firewall, linodes []int) bool {
	return slices.ContainsFunc(attachedLinodes(&firewall), func(id int) bool { return slices.Contains(linodes, id) })
}

func attachedOnlyTo(firewall linodego.Firewall, linodes []int) bool {
	attached := attachedLinodes(&firewall)
	return len(attached) > 0 && !slices.ContainsFunc(attached, func(id int) bool { return !slices.Contains(linodes, id) })
}

// listWithGuard lists the firewalls. A list may lag behind a create, so the known guard is read if it is missing.
func (m *Manager) listWithGuard(ctx context.Context) ([]linodego.Firewall, error) {
	all, err := m.client.Firewalls(ctx, nil)
	if err != nil {
		return nil, cloudapi.Explain(err, "The Nodes' firewalls cannot be listed")
	}
	all = slices.DeleteFunc(all, func(firewall linodego.Firewall) bool { return firewall.ID == m.guard.deletedID })
	if m.guard.id == 0 || slices.ContainsFunc(all, m.guard.is) {
		return all, nil
	}
	switch firewall, err := m.client.FirewallByID(ctx, m.guard.id); {
	case err == nil:
		return append(all, *firewall), nil
	case cloudapi.Is(err, cloudapi.NotFound):
		m.guard.id = 0
		return all, nil
	default:
		return nil, cloudapi.Explain(err, "Firewall %d, which guards the nodePorts, cannot be read", m.guard.id)
	}
}

// pickGuard returns this installation's guard, or nil, and the key that it has or is to have.
func (m *Manager) pickGuard(all []linodego.Firewall, request cloud.GuardRequest, linodes []int) (*linodego.Firewall, string) {
	key := request.Key
	if i := slices.IndexFunc(all, m.guard.is); i >= 0 {
		return &all[i], cmp.Or(guardKey(all[i]), key)
	}
	for {
		i := slices.IndexFunc(all, func(firewall linodego.Firewall) bool { return isGuard(firewall) && guardKey(firewall) == key })
		if i < 0 {
			break
		}
		if len(all[i].Entities) == 0 || attachedToAny(all[i], linodes) {
			return &all[i], key
		}
		// A cluster that was restored from a backup of etcd has the key of the original, whose guard this is.
		key = digest(key)
	}
	// The key is lost. Installations in other clusters have the same name, so the attachments must prove the rest.
	for i, firewall := range all {
		ofInstall := ownership.HasTag(firewall.Tags, guardInstallPrefix+digest(request.Install))
		// The Linode of a deleted Node keeps the guard, which is no doubt where the tag names this cluster.
		ofCluster := ownership.HasTag(firewall.Tags, guardClusterPrefix+digest(request.Cluster)) && attachedToAny(firewall, linodes)
		if ofInstall && isGuard(firewall) && (ofCluster || attachedOnlyTo(firewall, linodes)) {
			return &all[i], guardKey(firewall)
		}
	}
	return nil, key
}
