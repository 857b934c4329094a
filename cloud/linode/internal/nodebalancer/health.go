package nodebalancer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/placement"
)

// readHealth makes one read of the ports.
func (m *Manager) readHealth(ctx context.Context, request cloud.Request) ([]cloud.PortHealth, error) {
	journal, err := ownership.Open(request.Record, nil)
	if err != nil || journal.NodeBalancer == 0 {
		return nil, err
	}
	configs, err := m.client.Ports(cloudapi.WithShare(ctx, cloudapi.Idle), journal.NodeBalancer)
	if err != nil {
		return nil, cloudapi.Explain(err, "The ports of NodeBalancer %d cannot be read", journal.NodeBalancer)
	}
	var ports []port
	for _, config := range configs {
		ports = append(ports, portFrom(config))
	}
	o, remember := m.memory(request.Service.UID).open(time.Time{}, false)
	for _, read := range ports {
		// The reply to a create lacks the IDs, which the next change would have to read. An https port needs its fingerprint too.
		if known, exists := o.port(read.PortKey); o.ID == journal.NodeBalancer && exists && known.id == 0 && !known.terminatesTLS() {
			known.id = read.id
			o = o.with(known)
		}
	}
	remember(o)
	return health(ports, o.kinds(), journal.Record), nil
}

func health(ports []port, kinds placement.Kinds, r ownership.Record) []cloud.PortHealth {
	source := "192.168.255.0/24"
	if kinds.IPv6 {
		source = "the NodeBalancer's IPv6 addresses"
	} else if attached := cmp.Or(r.Attachments, &ownership.VPCAttachments{}).Backend; attached.Subnet != 0 {
		source = cmp.Or(attached.IPv4, fmt.Sprint("the NodeBalancer's range in VPC subnet ", attached.Subnet))
	}
	report := make([]cloud.PortHealth, 0, len(ports))
	for _, p := range slices.SortedFunc(slices.Values(ports), func(a, b port) int { return cmp.Or(a.Number-b.Number, cmp.Compare(a.String(), b.String())) }) {
		checked := "the nodePort"
		if p.UDP {
			checked = fmt.Sprint("TCP port ", p.shown.UDPCheckPort, " (udp-check-port)")
		}
		advice := fmt.Sprintf("if a firewall on the Nodes blocks %s, let it reach %s", source, checked)
		switch p.shown.Check {
		case linodego.CheckHTTP:
			advice += fmt.Sprintf("; if %s does not answer with 2xx or 3xx, correct check-path", p.shown.CheckPath)
		case linodego.CheckHTTPBody:
			advice += fmt.Sprintf("; if the reply to %s does not match check-body, correct that or check-path", p.shown.CheckPath)
		}
		if kinds.IPv6 {
			advice += "; if the Service has no IPv6 family, make it dual-stack"
		}
		report = append(report, cloud.PortHealth{Port: p.String(), Up: p.checks.Up, Down: p.checks.Down, Advice: advice})
	}
	return report
}
