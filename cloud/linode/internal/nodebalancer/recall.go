package nodebalancer

import (
	"fmt"
	"unique"

	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// digest covers each port's settings, which are all that recall takes from the Service.
func digest(w wish) (settings []byte) {
	for _, p := range w.Ports {
		settings = fmt.Appendf(settings, "%v %#v\n", p.PortKey, p.Settings)
	}
	return settings
}

// recall leaves the firewall to Observe, which has one list for them all.
func recall(j *job, recorded []balancer.OpenPort) (state, bool) {
	settings := make(map[balancer.PortKey]spec.Settings, len(j.Spec.Ports))
	for _, p := range j.Spec.Ports {
		settings[p.PortKey] = p.Settings
	}
	inVPC := j.Notes.Attachments != nil && j.Notes.Attachments.Backend.Subnet != 0
	s := state{Summary: summaryOf(j.Balancer)}
	for _, open := range recorded {
		p := port{PortKey: open.PortKey, id: int(open.ID), settings: settings[open.PortKey], recalled: true}
		if p.settings == (spec.Settings{}) {
			return state{}, false
		}
		for b := range open.Backends {
			t := target{addr: b.Addr, mode: modeOf(b.State, p.PortKey), weight: backendWeight, inVPC: inVPC && b.Addr.Is4()}
			p.backends = append(p.backends, portBackend{int(b.ID), unique.Make(t), b.NodePort})
		}
		s.ports = append(s.ports, p)
	}
	s.ports = sortPorts(s.ports)
	return s, true
}
