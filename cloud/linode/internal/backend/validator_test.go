package backend

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/compat"
)

func ip(last byte) netip.Addr { return netip.AddrFrom4([4]byte{192, 168, 128, last}) }

func named(name string, reports ...netip.Addr) *v1.Node {
	node := &v1.Node{}
	node.Name = name
	for _, addr := range reports {
		node.Status.Addresses = append(node.Status.Addresses, v1.NodeAddress{Type: v1.NodeInternalIP, Address: addr.String()})
	}
	return node
}

func TestNodeIsTakenAtItsWordWhereLinodesCannotBeRead(t *testing.T) {
	path, node := Path{Region: "us-east"}, named("worker", netip.MustParseAddr("10.0.0.1"), ip(1))
	assert.Equal(t, ip(1), byNode(node, path).Addr)
	node.Annotations = map[string]string{"node.k8s.linode.com/private-ip": ip(2).String() + "\n"}
	assert.Equal(t, ip(2), byNode(node, path).Addr)
	node.Labels = map[string]string{v1.LabelTopologyRegion: "eu-west"}
	for _, verdict := range []balancer.Candidate{byNode(node, path), byNode(named("bare"), path)} {
		assert.False(t, verdict.Addr.IsValid())
		assert.True(t, verdict.Doubt)
	}
}

func TestLabel(t *testing.T) {
	for node, want := range map[string]string{"a": "node-a", "abc": "abc", strings.Repeat("x", 40): strings.Repeat("x", 32)} {
		assert.Equal(t, want, compat.BackendLabel(node))
	}
}
