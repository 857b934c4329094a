package nodebalancer

import (
	"cmp"
	"regexp"
	"strconv"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/backend"
)

// portOptions sends every field that applies: the API's defaults differ between its versions, and it may keep a field that is omitted.
func portOptions(c portChange, known port) linodego.NodeBalancerConfigCreateOptions {
	s := c.settings.Complete(known.settings)
	options := linodego.NodeBalancerConfigCreateOptions{
		Port: c.Number, Protocol: s.Protocol, ProxyProtocol: s.ProxyProtocol, Algorithm: s.Algorithm, Stickiness: s.Stickiness,
		Check: s.Check, CheckPath: s.CheckPath, CheckBody: s.CheckBody, CheckInterval: s.CheckInterval,
		CheckTimeout: s.CheckTimeout, CheckAttempts: s.CheckAttempts, CheckPassive: &s.CheckPassive,
		CipherSuite: cmp.Or(known.cipher, linodego.CipherRecommended),
	}
	if c.UDP {
		options.UDPCheckPort, options.CipherSuite = &s.UDPCheckPort, ""
	}
	if c.certificate != nil && s.Protocol == linodego.ProtocolHTTPS {
		options.SSLCert, options.SSLKey = c.certificate.Chain, c.certificate.Key
	}
	return options
}

func backendOptions(b portBackend, path backend.Path) linodego.NodeBalancerNodeCreateOptions {
	t := b.target.Value()
	options := linodego.NodeBalancerNodeCreateOptions{Address: b.address().String(), Label: t.label, Weight: t.weight, Mode: t.mode}
	if t.inVPC {
		options.SubnetID = path.SubnetID()
	}
	return options
}

// rebuildOptions carries the ID of every backend that stays. Without them the NodeBalancer reloads, and drops connections.
func rebuildOptions(c portChange, known port, path backend.Path) linodego.NodeBalancerConfigRebuildOptions {
	o := portOptions(c, known)
	options := linodego.NodeBalancerConfigRebuildOptions{
		Port: o.Port, Protocol: o.Protocol, ProxyProtocol: o.ProxyProtocol, Algorithm: o.Algorithm, Stickiness: o.Stickiness,
		Check: o.Check, CheckPath: o.CheckPath, CheckBody: o.CheckBody, CheckInterval: o.CheckInterval,
		CheckTimeout: o.CheckTimeout, CheckAttempts: o.CheckAttempts, CheckPassive: o.CheckPassive,
		UDPCheckPort: o.UDPCheckPort, CipherSuite: o.CipherSuite, SSLCert: o.SSLCert, SSLKey: o.SSLKey,
	}
	for _, b := range c.backends {
		options.Nodes = append(options.Nodes, linodego.NodeBalancerConfigRebuildNodeOptions{ID: b.id, NodeBalancerNodeCreateOptions: backendOptions(b, path)})
	}
	return options
}

// The API names what it refuses by a path such as configs[0].nodes[2].address.
var refusedField = regexp.MustCompile(`(?s)^(?:configs\[(\d+)\]\.?)?(?:nodes\[(\d+)\]\.)?(.*)$`)

// fieldPath splits a path into the port's index, the backend's index (each -1 if absent) and the field.
func fieldPath(path string) (port, backend int, field string) {
	parts := refusedField.FindStringSubmatch(path)
	port, _ = strconv.Atoi(cmp.Or(parts[1], "-1"))
	backend, _ = strconv.Atoi(cmp.Or(parts[2], "-1"))
	return port, backend, parts[3]
}

// noteRefusals remembers each new backend whose address the API refused, so that it is left out, and reports whether there was one.
func (d *driver) noteRefusals(err error, path backend.Path, sent func(port, backend int) []portBackend) (noted bool) {
	for _, reason := range cloudapi.Reasons(err) {
		port, index, field := fieldPath(reason.Field)
		for _, b := range sent(port, index) {
			if field == "address" && b.id == 0 {
				d.locator.Refuse(path, b.address().Addr(), reason.Reason)
				noted = true
			}
		}
	}
	return noted
}

// at returns the one item with this index, or none.
func at[T any](items []T, i int) []T {
	if i < 0 || i >= len(items) {
		return nil
	}
	return items[i : i+1]
}
