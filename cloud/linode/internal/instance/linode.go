// Package instance tells which Linode a Node is, and whether it is gone.
package instance

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

// The Node label and annotations that Linode's controller also writes.
const (
	hostUUIDLabel        = "node.k8s.linode.com/host-uuid"
	PrivateIPAnnotation  = "node.k8s.linode.com/private-ip"
	PublicIPv6Annotation = "node.k8s.linode.com/public-ipv6"
)

const scheme = "linode://"

// PrivateRange holds every private IPv4 address of a Linode, and the addresses that NodeBalancers connect from.
func PrivateRange() netip.Prefix {
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{192, 168, 128}), 17)
}

// Linode holds the fields of a Linode that are used.
type Linode struct {
	ID                            int
	Label, Region, Type, HostUUID string
	IPv4                          []netip.Addr
	// IPv6 is the public SLAAC address, if it has one.
	IPv6       netip.Addr
	Tags       []string
	PoweredOff bool
	// HasLinodeInterfaces is false where it uses configuration profiles' interfaces.
	HasLinodeInterfaces bool
	// witness is the UID of the user that saw it, if known.
	witness string
}

func fromAPI(linode linodego.Instance, witness string) *Linode {
	slim := &Linode{
		ID: linode.ID, Label: linode.Label, Region: linode.Region, Type: linode.Type, HostUUID: linode.HostUUID, Tags: linode.Tags,
		PoweredOff:          linode.Status == linodego.InstanceOffline || linode.Status == linodego.InstanceShuttingDown,
		HasLinodeInterfaces: linode.InterfaceGeneration == linodego.GenerationLinode,
		witness:             witness,
	}
	for _, ip := range linode.IPv4 {
		if addr, ok := netip.AddrFromSlice(ip); ok {
			slim.IPv4 = append(slim.IPv4, addr.Unmap())
		}
	}
	if prefix, err := netip.ParsePrefix(linode.IPv6); err == nil {
		slim.IPv6 = prefix.Addr()
	}
	return slim
}

// Addresses returns every address of the Linode outside a VPC.
func (l *Linode) Addresses() []netip.Addr {
	if l.IPv6.IsValid() {
		return append(slices.Clone(l.IPv4), l.IPv6)
	}
	return l.IPv4
}

// PrivateIP picks the Linode's private address: the first preferred one that it owns, or else its first.
func (l *Linode) PrivateIP(preferred ...netip.Addr) (netip.Addr, bool) {
	for _, addr := range slices.Concat(preferred, l.IPv4) {
		if PrivateRange().Contains(addr) && slices.Contains(l.IPv4, addr) {
			return addr, true
		}
	}
	return netip.Addr{}, false
}

// AnnotatedIP returns the Node's private-ip annotation, or an invalid address.
func AnnotatedIP(node *v1.Node) netip.Addr {
	addr, _ := netip.ParseAddr(strings.TrimSpace(node.Annotations[PrivateIPAnnotation]))
	return addr
}

// ProviderID returns the providerID of a Linode.
func ProviderID(id int) string { return scheme + strconv.Itoa(id) }

// IDOf reads the Linode's ID from a Node's providerID.
func IDOf(node *v1.Node) (int, error) {
	text, ours := strings.CutPrefix(node.Spec.ProviderID, scheme)
	id, err := strconv.Atoi(text)
	if !ours || err != nil || id <= 0 {
		return 0, cloud.Problem{
			Reason: "ProviderIDInvalid",
			Cause:  fmt.Sprintf("Node %s has the providerID %q, which is not %s followed by a Linode's ID", node.Name, node.Spec.ProviderID, scheme),
			Fix:    "correct the kubelet's --provider-id, then delete the Node so that it registers again",
		}
	}
	return id, nil
}
