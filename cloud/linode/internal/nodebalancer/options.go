package nodebalancer

import (
	"github.com/linode/linodego/v2"
)

// portOptions sends every field that applies, since the API's defaults differ between its versions.
func portOptions(port wantedPort, members []member, want wanted) linodego.NodeBalancerConfigCreateOptions {
	s := port.Settings
	options := linodego.NodeBalancerConfigCreateOptions{
		Port: port.Number, Protocol: s.Protocol, ProxyProtocol: s.ProxyProtocol, Algorithm: s.Algorithm, Stickiness: s.Stickiness,
		Check: s.Check, CheckPath: s.CheckPath, CheckBody: s.CheckBody, CheckInterval: s.CheckInterval,
		CheckTimeout: s.CheckTimeout, CheckAttempts: s.CheckAttempts, CheckPassive: &s.CheckPassive,
	}
	if port.UDP {
		options.UDPCheckPort = &s.UDPCheckPort
	}
	if port.Certificate != nil && s.Protocol == linodego.ProtocolHTTPS {
		options.SSLCert, options.SSLKey = port.Certificate.Chain, port.Certificate.Key
	}
	for _, m := range members {
		options.Nodes = append(options.Nodes, memberOptions(m, port, want))
	}
	return options
}

func memberOptions(m member, port wantedPort, want wanted) linodego.NodeBalancerNodeCreateOptions {
	options := linodego.NodeBalancerNodeCreateOptions{Address: m.address.String(), Label: m.label, Weight: memberWeight}
	if m.inVPC {
		options.SubnetID = want.path.SubnetID()
	}
	if !port.UDP {
		options.Mode = linodego.ModeAccept
	}
	return options
}

// rebuildOptions carries the ID of every backend that stays. Without them the NodeBalancer reloads, and drops connections.
func rebuildOptions(c change, want wanted) linodego.NodeBalancerConfigRebuildOptions {
	o := portOptions(c.port, nil, want)
	options := linodego.NodeBalancerConfigRebuildOptions{
		Port: o.Port, Protocol: o.Protocol, ProxyProtocol: o.ProxyProtocol, Algorithm: o.Algorithm, Stickiness: o.Stickiness,
		Check: o.Check, CheckPath: o.CheckPath, CheckBody: o.CheckBody, CheckInterval: o.CheckInterval,
		CheckTimeout: o.CheckTimeout, CheckAttempts: o.CheckAttempts, CheckPassive: o.CheckPassive,
		UDPCheckPort: o.UDPCheckPort, SSLCert: o.SSLCert, SSLKey: o.SSLKey,
	}
	for _, m := range c.members {
		options.Nodes = append(options.Nodes, linodego.NodeBalancerConfigRebuildNodeOptions{
			ID: m.id, NodeBalancerNodeCreateOptions: memberOptions(m, c.port, want),
		})
	}
	return options
}
