package linodetest

import (
	"cmp"
	"strings"
)

// The values of an account's interfaces_for_new_linodes.
const (
	LegacyOnly = "legacy_config_only"
	// LegacyByDefault is what older accounts have, and the simulator's default.
	LegacyByDefault = "legacy_config_default_but_linode_allowed"
	// LinodeInterfacesByDefault is what new accounts have.
	LinodeInterfacesByDefault = "linode_default_but_legacy_config_allowed"
	LinodeInterfacesOnly      = "linode_only"
)

const noPrivateIPs = "Linode interfaces do not support private IPs"

// SetInterfacesForNewLinodes decides the kind of interface of each later Linode that names none.
func (a *Account) SetInterfacesForNewLinodes(setting string) {
	defer a.server.lock()()
	a.interfacesForNewLinodes = setting
}

func (a *Account) defaultGeneration() string {
	if strings.HasPrefix(a.interfacesForNewLinodes, "linode_") {
		return LinodeInterfaces
	}
	return LegacyConfig
}

func getAccountSettings(c *call) (any, error) {
	return object{"interfaces_for_new_linodes": cmp.Or(c.interfacesForNewLinodes, LegacyByDefault)}, nil
}

// checkGeneration holds a new Linode to the account's setting, and to what its kind of interface can have.
func (c *call) checkGeneration(v checker, asked string, privateIP bool) {
	generation := cmp.Or(asked, c.defaultGeneration())
	allowed := generation == c.defaultGeneration() || !strings.HasSuffix(c.interfacesForNewLinodes, "_only")
	v.require(allowed, "interface_generation", "The account's settings do not allow this kind of interface")
	v.require(!privateIP || generation == LegacyConfig, "private_ip", noPrivateIPs)
}

// addPrivateIP is the only use of POST /linode/instances/{id}/ips that the simulator plays.
func addPrivateIP(c *call) (any, error) {
	l, err := c.linode()
	if err != nil {
		return nil, err
	}
	var body struct {
		Type   string
		Public bool
	}
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	v := newChecker()
	v.require(body.Type == "ipv4" && !body.Public, "public", "Additional public addresses need a support ticket")
	v.require(l.InterfaceGeneration == LegacyConfig, "", noPrivateIPs)
	v.require(l.PrivateIPv4 == "", "", "The Linode has a private IP already")
	if err := v.err(); err != nil {
		return nil, err
	}
	changed := l.clone()
	changed.PrivateIPv4 = Auto
	return object{"address": c.storeLinode(changed).PrivateIPv4, "type": "ipv4", "public": false, "linode_id": l.ID}, nil
}
