package nodebalancer

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/notes"
)

// readHealth takes one read of the ports.
func (d *driver) readHealth(ctx context.Context, j *job, s state) (state, []cloud.PortHealth, error) {
	id := int(j.Record.ID)
	configs, err := d.client.Ports(cloudapi.WithShare(ctx, cloudapi.Idle), id)
	if err != nil {
		return s, nil, cloudapi.Explain(err, "The ports of NodeBalancer %d cannot be read", id)
	}
	var ports []port
	for _, config := range configs {
		read := portFrom(config)
		// The reply to a create lacks the IDs, which the next change would have to read. An https port needs its fingerprint too.
		if known, exists := s.port(read.PortKey); s.ID == id && exists && known.id == 0 && !known.terminatesTLS() {
			known.id = read.id
			s = s.with(known)
		}
		ports = append(ports, read)
	}
	return s, health(sortPorts(ports), s, j.Notes.Attachments), nil
}

// checksToRise allows for the checks that a Node with a new pod must pass. One that loses its pod is put on standby.
const checksToRise = 3

func health(ports []port, s state, attachments *notes.VPCAttachments) []cloud.PortHealth {
	source, kinds := "192.168.255.0/24", s.kinds()
	if kinds.IPv6 {
		source = cmp.Or(s.BackendIPv6Prefix, "the NodeBalancer's IPv6 addresses")
	} else if attached := cmp.Or(attachments, &notes.VPCAttachments{}).Backend; attached.Subnet != 0 {
		source = cmp.Or(attached.IPv4, fmt.Sprint("the NodeBalancer's range in VPC subnet ", attached.Subnet))
	}
	report := make([]cloud.PortHealth, 0, len(ports))
	for _, p := range ports {
		checked := "the nodePort"
		if p.UDP {
			checked = fmt.Sprint("TCP port ", p.settings.UDPCheckPort, " (udp-check-port)")
		}
		advice := fmt.Sprintf("if a firewall on the Nodes blocks %s, let it reach %s", source, checked)
		switch p.settings.Check {
		case linodego.CheckHTTP:
			advice += fmt.Sprintf("; if %s does not answer with 2xx or 3xx, correct check-path", p.settings.CheckPath)
		case linodego.CheckHTTPBody:
			advice += fmt.Sprintf("; if the reply to %s does not match check-body, correct that or check-path", p.settings.CheckPath)
		}
		if kinds.IPv6 {
			advice += "; if the Service has no IPv6 family, make it dual-stack"
		}
		report = append(report, cloud.PortHealth{
			Port: p.String(), Up: p.checks.Up, Down: p.checks.Down, Advice: advice,
			CheckDelay: checksToRise * time.Duration(p.settings.Effective().CheckInterval) * time.Second,
		})
	}
	return report
}
