// Package ownership reads and writes the tags and labels that say whose a NodeBalancer or a firewall is.
package ownership

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud/balancer"
)

// No Service can ask for a tag that begins as these do.
const (
	ownerPrefix                    = "mooring:"
	namespacePrefix, servicePrefix = "mooring-namespace:", "mooring-service:"
	allowPrefix, clusterPrefix     = "mooring-allow:", "mooring-cluster:"
	// NodesPrefix begins the tag of the firewall that is managed for the Nodes.
	NodesPrefix = "mooring-nodes:"
	// PreserveTag marks a NodeBalancer that is never deleted.
	PreserveTag = "mooring-preserve"
	// unmanagedTag marks one that no controller created, and createdTag one that a controller did, where its label does not show that.
	unmanagedTag, createdTag = "mooring-unmanaged", "mooring-created"
)

const longestTag = 50

func nameTag(prefix, name string) string {
	return prefix + balancer.Shorten(name, longestTag-len(prefix))
}

// AllowTag is an administrator's consent that a namespace may take a NodeBalancer.
func AllowTag(namespace string) string { return nameTag(allowPrefix, namespace) }

// Tag marks what a Service owns. It survives a rename and a lost status.
func Tag(uid types.UID) string { return ownerPrefix + string(uid) }

// MarksIn reads a NodeBalancer's tags. Case and spaces around a tag do not matter.
func MarksIn(tags []string) balancer.Marks {
	marks := balancer.Marks{Owners: Owners(tags), Preserve: HasTag(tags, PreserveTag)}
	for _, tag := range tags {
		tag = strings.ToLower(strings.TrimSpace(tag))
		if value, found := strings.CutPrefix(tag, namespacePrefix); found {
			marks.Namespace = value
		} else if value, found := strings.CutPrefix(tag, servicePrefix); found {
			marks.Service = value
		} else if value, found := strings.CutPrefix(tag, allowPrefix); found {
			marks.Allowed = append(marks.Allowed, value)
		} else if value, found := strings.CutPrefix(tag, clusterPrefix); found {
			marks.Cluster = value
		}
	}
	if HasTag(tags, unmanagedTag) {
		marks.Origin = balancer.OriginUnmanaged
	} else if HasTag(tags, createdTag) {
		marks.Origin = balancer.OriginController
	}
	return marks
}

// WithMarks returns the tags with these marks in place of the ones that they hold. An administrator's stay.
func WithMarks(tags []string, marks balancer.Marks) []string {
	tags = slices.DeleteFunc(WithoutOwners(tags), func(tag string) bool {
		held := MarksIn([]string{tag})
		return held.LastOwner() != "" || held.Cluster != ""
	})
	for _, owner := range marks.Owners {
		tags = append(tags, Tag(owner))
	}
	if marks.LastOwner() != "" {
		tags = append(tags, nameTag(namespacePrefix, marks.Namespace), nameTag(servicePrefix, marks.Service))
	}
	if marks.Cluster != "" {
		tags = append(tags, clusterPrefix+marks.Cluster)
	}
	switch marks.Origin {
	case balancer.OriginUnmanaged:
		tags = withTag(tags, unmanagedTag)
	case balancer.OriginController:
		tags = withTag(tags, createdTag)
	}
	if marks.Preserve {
		tags = withTag(tags, PreserveTag)
	}
	return tags
}

// Owners returns the UIDs of the Services that these tags name.
func Owners(tags []string) (uids []types.UID) {
	for _, tag := range tags {
		if uid, found := strings.CutPrefix(strings.ToLower(tag), ownerPrefix); found && len(uid) == len("00000000-0000-0000-0000-000000000000") {
			uids = append(uids, types.UID(uid))
		}
	}
	return uids
}

// Owns reports whether the tags name this Service.
func Owns(uid types.UID, tags []string) bool { return slices.Contains(Owners(tags), uid) }

// WithoutOwners never returns nil, which the API would take to mean no change.
func WithoutOwners(tags []string) []string {
	return slices.DeleteFunc(append([]string{}, tags...), func(tag string) bool { return len(Owners([]string{tag})) > 0 })
}

// MergeTags keeps the tags that a person set, drops those that are no longer asked for, and adds the rest and the owner's.
func MergeTags(observed, askedBefore, asked []string, owner types.UID) []string {
	tags := slices.DeleteFunc(WithoutOwners(observed), func(tag string) bool { return HasTag(askedBefore, tag) && !HasTag(asked, tag) })
	for _, tag := range append(WithoutOwners(asked), Tag(owner)) {
		tags = withTag(tags, tag)
	}
	return tags
}

func withTag(tags []string, tag string) []string {
	if HasTag(tags, tag) {
		return tags
	}
	return append(tags, tag)
}

// HasTag ignores case and spaces.
func HasTag(tags []string, tag string) bool {
	return slices.ContainsFunc(tags, func(other string) bool { return strings.EqualFold(strings.TrimSpace(other), strings.TrimSpace(tag)) })
}

// Label is the same for every attempt, and labels are unique, so a repeated create makes no second NodeBalancer.
func Label(prefix string, uid types.UID) string {
	sum := sha256.Sum256([]byte(uid))
	return prefix + "-" + hex.EncodeToString(sum[:6])
}

// LabelBeside is the label for a Service whose usual one is in use for another NodeBalancer, if that ID is not 0.
func LabelBeside(prefix string, uid types.UID, other int) string {
	if other != 0 {
		uid = types.UID(fmt.Sprint(uid, "/", other))
	}
	return Label(prefix, uid)
}
