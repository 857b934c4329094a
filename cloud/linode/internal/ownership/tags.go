// Package ownership decides which NodeBalancer is a Service's, and whether the Service may have it.
package ownership

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// No Service can ask for a tag that begins as these do.
const (
	ownerPrefix                    = "mooring:"
	namespacePrefix, servicePrefix = "mooring-namespace:", "mooring-service:"
	allowPrefix                    = "mooring-allow:"
	// NodesPrefix begins the tag of the firewall that is managed for the Nodes.
	NodesPrefix = "mooring-nodes:"
	// PreserveTag marks a NodeBalancer that is never deleted.
	PreserveTag = "mooring-preserve"
	// UnmanagedTag marks one that no controller created, and CreatedTag one that a controller did, where its label does not show that.
	UnmanagedTag, CreatedTag = "mooring-unmanaged", "mooring-created"
)

// nameTag fits a name into a tag. No name holds a dot, so a shortened one is never another's.
func nameTag(prefix, name string) string {
	const longest, hashed = 50, 16
	if len(prefix+name) <= longest {
		return prefix + name
	}
	sum := sha256.Sum256([]byte(name))
	return (prefix + name)[:longest-hashed-1] + "." + hex.EncodeToString(sum[:hashed/2])
}

// AllowTag is an administrator's consent that a namespace may take a NodeBalancer.
func AllowTag(namespace string) string { return nameTag(allowPrefix, namespace) }

func nameTags(service *v1.Service) []string {
	return []string{nameTag(namespacePrefix, service.Namespace), nameTag(servicePrefix, service.Name)}
}

func isNameTag(tag string) bool { return Name([]string{tag}) != "" }

// Name returns the namespace/name of the Service that the tags say owns, or last owned, a NodeBalancer, or "".
func Name(tags []string) string {
	var namespace, name string
	for _, tag := range tags {
		if value, found := strings.CutPrefix(strings.ToLower(tag), namespacePrefix); found {
			namespace = value
		} else if value, found := strings.CutPrefix(strings.ToLower(tag), servicePrefix); found {
			name = value
		}
	}
	if namespace+name == "" {
		return ""
	}
	return namespace + "/" + name
}

// Tag marks what a Service owns. It survives a rename and a lost status.
func Tag(uid types.UID) string { return ownerPrefix + string(uid) }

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
		if !HasTag(tags, tag) {
			tags = append(tags, tag)
		}
	}
	return tags
}

// WithTag adds a tag that is missing.
func WithTag(tags []string, tag string) []string {
	if HasTag(tags, tag) {
		return tags
	}
	return append(tags, tag)
}

// HasTag ignores case and spaces.
func HasTag(tags []string, tag string) bool {
	return slices.ContainsFunc(tags, func(other string) bool { return strings.EqualFold(strings.TrimSpace(other), strings.TrimSpace(tag)) })
}

// LabelBeside is the label for a Service whose usual one is in use for another NodeBalancer, if that ID is not 0.
func LabelBeside(prefix string, uid types.UID, other int) string {
	if other != 0 {
		uid = types.UID(fmt.Sprint(uid, "/", other))
	}
	return Label(prefix, uid)
}

var generatedLabel = regexp.MustCompile(`^(.+)-[0-9a-f]{12}$`)

// Label is the same for every attempt, and labels are unique, so a repeated create makes no second NodeBalancer.
func Label(prefix string, uid types.UID) string {
	sum := sha256.Sum256([]byte(uid))
	return prefix + "-" + hex.EncodeToString(sum[:6])
}
