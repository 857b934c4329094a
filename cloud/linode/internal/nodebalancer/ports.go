package nodebalancer

import (
	"fmt"
	"reflect"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// portCall is how a port is changed.
type portCall int

const (
	createPort portCall = iota
	// updatePort changes settings or the certificate, editBackends changes backends one call each, and rebuildPort does both at once.
	updatePort
	editBackends
	rebuildPort
)

// portChange is how one port differs from what it is to be.
type portChange struct {
	cloud.Change
	balancer.PortKey
	call portCall
	// opens is set if it has no backend yet, and reconfigures if its settings or its certificate change.
	opens, reconfigures bool
	settings            spec.Settings
	certificate         *spec.Certificate
	backendChange
}

func diffPorts(j *job, s state, desired []balancer.DesiredPort) (changes []portChange) {
	for _, p := range desired {
		if p.Withheld || s.ID == 0 && p.Postponed {
			continue
		}
		if change, differs := diffPort(j, s, p); differs {
			changes = append(changes, change)
		}
	}
	return changes
}

func diffPort(j *job, s state, p balancer.DesiredPort) (c portChange, differs bool) {
	existing, exists := s.port(p.PortKey)
	c = portChange{
		PortKey: p.PortKey, opens: len(existing.backends) == 0, settings: j.Spec.Ports[p.Index].Settings,
		certificate: j.Spec.upload(p.Certificate), backendChange: diffBackends(existing, p, s.path.Subnet != nil),
	}
	if !exists {
		c.Change = cloud.Change{Action: cloud.Create, Target: p.PortKey.String(), Details: []string{
			fmt.Sprintf("%s to nodePort %d, backends: %d%s", c.settings.Protocol, p.NodePort, len(c.backends), countModes(c.backends)),
		}}
		return c, !p.Frozen && len(c.backends) > 0
	}
	current := existing.settings.Effective()
	if p.Frozen {
		c.settings = current
	}
	reconfigured := diffSettings(current, c.settings)
	if certificateDue(existing, c.certificate, j.Notes.Certificates) {
		reconfigured = append(reconfigured, "new certificate "+c.certificate.Fingerprint)
	}
	if c.reconfigures = len(reconfigured) > 0; !c.reconfigures && len(c.edits) == 0 {
		return c, false
	}
	c.Change = cloud.Change{Action: cloud.Update, Target: p.PortKey.String(), Details: append(reconfigured, c.edits...)}
	if current.Protocol != c.settings.Protocol || current.ProxyProtocol != c.settings.ProxyProtocol {
		c.Disruption = "clients or pods that expect the former protocol fail"
	}
	// An https rebuild needs the certificate again.
	cannotRebuild := c.settings.Protocol == linodego.ProtocolHTTPS && c.certificate == nil
	switch {
	case len(c.edits) == 0:
		c.call = updatePort
	case !c.reconfigures && (len(c.edits) == 1 || cannotRebuild):
		c.call = editBackends
	default:
		c.call = rebuildPort
	}
	return c, true
}

func diffSettings(observed, desired spec.Settings) (details []string) {
	if observed == desired {
		return nil
	}
	from, to := reflect.ValueOf(observed), reflect.ValueOf(desired)
	for i := range from.NumField() {
		if a, b := from.Field(i).Interface(), to.Field(i).Interface(); a != b {
			details = append(details, fmt.Sprintf("%s %#v -> %#v", from.Type().Field(i).Tag.Get("name"), a, b))
		}
	}
	return details
}
