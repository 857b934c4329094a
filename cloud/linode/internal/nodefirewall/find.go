package nodefirewall

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
)

// The label is unique in the account, which prevents a second firewall. The tag finds the firewall after a rename.
// Neither has the form of a Service's, so the firewall is never taken for one, or for a leftover.
func labelOf(cluster string) string {
	sum := sha256.Sum256([]byte(cluster))
	return fmt.Sprintf("mooring-nodes-%x", sum[:8])
}

func tagOf(cluster string) string { return ownership.NodesPrefix + cluster }

func isDeleted(firewall linodego.Firewall) bool { return firewall.Status == linodego.FirewallDeleted }

func belongsToService(firewall linodego.Firewall) bool {
	return len(ownership.Owners(firewall.Tags)) > 0
}

// findNamed reads the operator's firewall. Check has validated the ID.
func (m *Manager) findNamed(ctx context.Context, text string) (*linodego.Firewall, error) {
	id, _ := strconv.Atoi(text)
	firewall, err := m.client.FirewallByID(ctx, id)
	switch {
	case err != nil:
		return nil, cloudapi.Explain(err, "Firewall %d, which --node-firewall-id names, cannot be read", id)
	case isDeleted(*firewall):
		return nil, refused(id, "has been deleted", "name another with --node-firewall-id")
	case belongsToService(*firewall):
		return nil, refused(id, "is managed for a Service, which sets its rules and deletes it", "name a firewall of your own with --node-firewall-id")
	}
	return firewall, nil
}

// findManaged returns the cluster's managed firewall, or nil. A list may lag behind a write, so it only supplies the ID.
func (m *Manager) findManaged(ctx context.Context, cluster string) (*linodego.Firewall, error) {
	if firewall, err := m.readManaged(ctx); firewall != nil || err != nil {
		return firewall, err
	}
	all, err := m.client.Firewalls(ctx, nil)
	if err != nil {
		return nil, cloudapi.Explain(err, "The Nodes' firewall cannot be looked for")
	}
	if m.managedID, err = pickManaged(all, cluster); err != nil {
		return nil, err
	}
	return m.readManaged(ctx)
}

func (m *Manager) readManaged(ctx context.Context) (*linodego.Firewall, error) {
	if m.managedID == 0 {
		return nil, nil
	}
	firewall, err := m.client.FirewallByID(ctx, m.managedID)
	switch {
	case cloudapi.Is(err, cloudapi.NotFound), err == nil && isDeleted(*firewall):
		return nil, nil
	case err != nil:
		return nil, cloudapi.Explain(err, "The Nodes' firewall %d cannot be read", m.managedID)
	}
	return firewall, nil
}

// pickManaged returns the ID of the cluster's firewall, or 0. A Service can choose its own firewall's tags, so that never counts.
func pickManaged(all []linodego.Firewall, cluster string) (int, error) {
	var tagged []int
	for _, firewall := range all {
		switch {
		case isDeleted(firewall) || belongsToService(firewall):
		case strings.EqualFold(firewall.Label, labelOf(cluster)):
			return firewall.ID, nil
		case ownership.HasTag(firewall.Tags, tagOf(cluster)):
			tagged = append(tagged, firewall.ID)
		}
	}
	switch len(tagged) {
	case 0:
		return 0, nil
	case 1:
		return tagged[0], nil
	}
	return 0, refused(tagged[0], fmt.Sprintf("and firewall %d both have the tag %s", tagged[1], tagOf(cluster)), "remove the tag from the one that is not the Nodes'")
}

// checkNotCloned refuses a firewall that protects only other Linodes. A cluster that was restored from
// a backup of etcd has the identity of the original, whose Nodes its rules would cut off from each other.
func checkNotCloned(firewall *linodego.Firewall, members []member) error {
	linodes := attachedLinodes(firewall)
	if len(linodes) == 0 || slices.ContainsFunc(members, func(m member) bool { return slices.Contains(linodes, m.id) }) {
		return nil
	}
	return refused(firewall.ID,
		fmt.Sprintf("has this cluster's identity, but is attached only to Linodes that are not its Nodes, such as %d, so it may be another cluster's", linodes[0]),
		"if those Linodes have left the cluster, detach the firewall from them; if this cluster is a copy of another, give it a firewall with --node-firewall-id")
}

func refused(id int, why, fix string) error {
	return cloud.Problem{Reason: "NodeFirewallRefused", Cause: fmt.Sprintf("Firewall %d %s. It is not changed, and no Node is attached to it", id, why), Fix: fix}
}
