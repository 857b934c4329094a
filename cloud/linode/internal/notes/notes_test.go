package notes

import (
	"encoding/json"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Every later release must read this text with this meaning.
func TestStoredNotesKeepTheirForm(t *testing.T) {
	const stored = `{"firewall":true,"firewallSent":"2026-01-02T03:04:05Z","firewallsInDoubt":1,"userFirewall":5,"defaultFirewall":7,"openFirewall":8,` +
		`"ownAccess":true,"defaultAccess":{"firewall":9,"deny":true,"ranges":["192.0.2.0/24"],"tooLong":true},` +
		`"certificates":{"443":{"digest":"ab","fingerprint":"CD"}},"links":{"of":3,"backend":{"subnet":6,"ipv4":"10.0.0.4/30"}},` +
		`"frontendIgnored":true,"releasing":"192.0.2.1","tags":["team"],"tagsRefused":"2"}`
	var got Notes
	require.NoError(t, json.Unmarshal([]byte(stored), &got))
	assert.Equal(t, Notes{
		Firewall: true, FirewallSent: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), FirewallsInDoubt: 1, UserFirewall: 5, DefaultFirewall: 7, OpenFirewall: 8,
		OwnAccess: true, DefaultAccess: &Access{Firewall: 9, Deny: true, Ranges: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}, TooLong: true},
		Certificates: map[int]Upload{443: {"ab", "CD"}}, Attachments: &VPCAttachments{Of: 3, Backend: VPCAttachment{Subnet: 6, IPv4: "10.0.0.4/30"}},
		FrontendIgnored: true, Releasing: "192.0.2.1", Tags: []string{"team"}, TagsRefused: "2",
	}, got)
	written, err := json.Marshal(got)
	require.NoError(t, err)
	assert.Equal(t, stored, string(written))
}
