package nodefirewall

import (
	"fmt"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/controllers"
)

func parseFlags(t *testing.T, args ...string) *options {
	o, flags := &options{}, pflag.NewFlagSet("", pflag.ContinueOnError)
	o.addFlags(flags)
	for _, arg := range args {
		require.NoError(t, flags.Parse([]string{"--node-firewall-" + arg}))
	}
	return o
}

func TestRulesAreReadAsPeopleTypeThem(t *testing.T) {
	request, err := parseFlags(t, "control-plane-sources= 192.0.2.7, 2001:DB8::/32,\n", "ssh-sources=None ", "allow= UDP 53, 8000 - 8010,9-9  From 10.0.0.0/8 ,::/0\n").request()
	require.NoError(t, err)
	require.Equal(t, "{control-plane TCP [6443] [192.0.2.7/32 2001:db8::/32]}", fmt.Sprint(request.ControlPlane))
	require.Equal(t, "[{ssh TCP [22] []} {allow1 UDP [53 8000-8010 9] [10.0.0.0/8 ::/0]}]", fmt.Sprint(request.Rules))
}

func TestRuleMayNameAnyProtocol(t *testing.T) {
	for text, want := range map[string]string{
		"ESP": "50 []", "gre": "47 []", "all": "ALL []", "0112": "112 []", "sctp 9": "SCTP [9]", "17 53": "UDP [53]",
	} {
		rule, err := parseAllow(text + " from ::/0")
		require.NoError(t, err)
		require.Equal(t, want, fmt.Sprintf("%s %v", rule.Protocol, rule.Ports))
	}
}

func TestEtcdHasItsOwnSources(t *testing.T) {
	request, err := parseFlags(t, "control-plane-sources=0.0.0.0/0", "ssh-sources=none", "control-plane-ports=6443,2379,2000-2999", "etcd-sources=192.0.2.7").request()
	require.NoError(t, err)
	require.Equal(t, []string{"6443", "2000-2378", "2381-2999"}, request.ControlPlane.Ports)
	require.Equal(t, "{etcd TCP [2379-2380] [192.0.2.7/32]}", fmt.Sprint(request.Rules[1]))
}

func TestBadFlagsAreRefused(t *testing.T) {
	const controlPlane, ssh = "control-plane-sources=none", "ssh-sources=none"
	for says, args := range map[string][]string{
		"control-plane-sources is needed": {ssh},
		"ssh-sources is needed":           {controlPlane, "ssh-sources= ,"},
		`"none", which is not an address`: {controlPlane, "ssh-sources=none,10.0.0.0/8"},
		"leaves the firewall's rules":     {"id=1", ssh},
		"names no port":                   {controlPlane, ssh, "control-plane-ports="},
		"names only etcd's ports":         {controlPlane, ssh, "control-plane-ports=2379-2380"},
		"write it as":                     {controlPlane, ssh, "allow=tcp 1 to ::/0"},
		`the protocol "256"`:              {controlPlane, ssh, "allow=256 from ::/0"},
		"has ports for esp":               {controlPlane, ssh, "allow=esp 500 from ::/0"},
		"allow names no port":             {controlPlane, ssh, "allow=006 from ::/0"},
		`"9-1", which is not a port`:      {controlPlane, ssh, "allow=tcp 9-1 from ::/0"},
		`"65536", which is not a port`:    {controlPlane, ssh, "allow=tcp 65536 from ::/0"},
		"no source":                       {controlPlane, ssh, "allow=tcp 1 from ,"},
		"must be above 0":                 {"id=1", "trial-period=0s"},
	} {
		require.ErrorContains(t, parseFlags(t, args...).check(controllers.Settings{}), says)
	}
	require.NoError(t, parseFlags(t, "id=1").check(controllers.Settings{}))
}
