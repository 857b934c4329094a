package balancer

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ID identifies a load balancer for good. 0 is none.
type ID int64

// Balancer is a load balancer as a list shows it.
type Balancer struct {
	ID ID
	// Name is unique, and a person may be able to change it. Title is for messages, as in "NodeBalancer 123".
	Name, Title string
	// Addresses are its IP addresses and host names.
	Addresses []string
	Marks     Marks
	// GeneratedName is set if its name shows that a controller created it.
	GeneratedName bool
	// Created, unless zero, takes GeneratedName's place where the vendor's controller marked those that it adopted too.
	Created time.Time
	// OfCluster is set if it looks like this cluster's, which is enough to report on and never to delete by.
	OfCluster bool
	// ManagedBy names another system whose it is, as in "an LKE cluster". It is then never used.
	ManagedBy string
	// Lock, unless nil, says why it cannot be deleted.
	Lock error
	// Native is the driver's own form of it.
	Native any
}

// String is the title.
func (b Balancer) String() string { return b.Title }

// ShownBy reports whether a Service's status shows the load balancer.
func (b Balancer) ShownBy(service *v1.Service) bool {
	return slices.ContainsFunc(service.Status.LoadBalancer.Ingress, func(ingress v1.LoadBalancerIngress) bool {
		if ingress.IP == "" {
			return ingress.Hostname != "" && slices.Contains(b.Addresses, ingress.Hostname)
		}
		return slices.Contains(b.Addresses, ingress.IP)
	})
}

// Marks are what a load balancer's tags or labels say of whose it is. No Service may be able to set them itself.
type Marks struct {
	// Owners holds the UID of the Service that owns it.
	Owners []types.UID
	// Namespace and Service name its owner or, once it is released, its last. Either may be shortened by Shorten.
	Namespace, Service string
	// Cluster is the ClusterMark of the cluster in which it was created or last claimed. It may be empty.
	Cluster string
	// Allowed lists the namespaces that an administrator lets take it.
	Allowed []string
	// Preserve is set if it is never to be deleted.
	Preserve bool
	Origin   Origin
}

// OwnedBy reports whether the marks name this Service.
func (m Marks) OwnedBy(uid types.UID) bool { return slices.Contains(m.Owners, uid) }

// LastOwner returns "namespace/name", or "" if the marks name no Service.
func (m Marks) LastOwner() string {
	if m.Namespace == "" && m.Service == "" {
		return ""
	}
	return m.Namespace + "/" + m.Service
}

// DescribeOwner shows the owner's UID, and so is for administrators alone.
func (m Marks) DescribeOwner() string {
	if len(m.Owners) > 0 {
		return fmt.Sprintf("%s with the UID %s", cmp.Or(m.LastOwner(), "a Service"), m.Owners[0])
	}
	return m.LastOwner()
}

// ClusterMark fits a cloud.ClusterUID into a mark.
func ClusterMark(uid types.UID) string {
	if uid == "" {
		return ""
	}
	return digest(string(uid))
}

// Origin is who created a load balancer, where its name does not show that.
type Origin int

const (
	// OriginUnmarked leaves it to the name, and to how the Service came by it.
	OriginUnmarked Origin = iota
	// OriginController is this controller, or the vendor's before it.
	OriginController
	// OriginUnmanaged is anyone else. Such a load balancer is released, not deleted.
	OriginUnmanaged
)

const hashDigits = 16

// Shorten fits a name into a mark. No name holds a dot, so a shortened one is never another's.
func Shorten(name string, longest int) string {
	if len(name) <= longest {
		return name
	}
	return name[:longest-hashDigits-1] + "." + digest(name)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:hashDigits/2])
}

// StandsFor reports whether a mark holds this name, whole or shortened.
func StandsFor(mark, name string) bool {
	return mark == name || len(mark) > hashDigits && mark == Shorten(name, len(mark))
}

// Filter says which list the engine needs. A driver may return more than it selects.
type Filter struct {
	// Since is how new the list must be. One list since then may serve every caller.
	Since time.Time
	// Name or Owner, if set, selects by that alone, and Since is then the present.
	Name  string
	Owner types.UID
}
