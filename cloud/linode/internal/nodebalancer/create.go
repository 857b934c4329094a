package nodebalancer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/backend"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/notes"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// mostCertificateBytes bounds a create, which has a copy of its certificate for each port. The other ports are added one by one.
const mostCertificateBytes = 1 << 20

// createStep makes the NodeBalancer with its firewall, ports and backends in one call.
func (d *driver) createStep(j *job, marks balancer.Marks, ports []portChange) step {
	change := cloud.Change{Action: cloud.Create, Target: "NodeBalancer " + j.Name, Product: product(j.Spec.placement.Path.Region, j.Spec.placement.Type)}
	for _, p := range ports {
		change.Details = append(change.Details, fmt.Sprintf("%s: %s", p.PortKey, p.Details[0]))
	}
	if j.Spec.rename != "" {
		change.Details = append(change.Details, fmt.Sprintf("then label it %q", j.Spec.rename))
	}
	if j.Spec.FirewallID != 0 {
		change.Details = append(change.Details, fmt.Sprintf("behind firewall %d", j.Spec.FirewallID))
	}
	return step{Change: change, Phase: balancer.Open, Creates: true, Do: func(ctx context.Context, s state) (state, error) {
		s, err := d.create(ctx, j, s, marks, portsOfCreate(j, ports))
		return s, labelTaken(err, change)
	}}
}

func portsOfCreate(j *job, ports []portChange) []portChange {
	if j.Spec.placement.Frontend.SubnetID != 0 {
		// The API may ignore a private frontend, so no port is opened until the attachments have been read back.
		return nil
	}
	size := 0
	for i, p := range ports {
		if p.certificate == nil {
			continue
		}
		if size += len(p.certificate.Chain) + len(p.certificate.Key); size > mostCertificateBytes && i > 0 {
			return ports[:i]
		}
	}
	return ports
}

func (d *driver) create(ctx context.Context, j *job, s state, marks balancer.Marks, ports []portChange) (state, error) {
	options, attached := createOptions(j, wantedTags(j, s, marks), ports)
	guarded := d.keeper(j).ForCreate(s.firewall, &options.FirewallID)
	nb, err := d.client.CreateNodeBalancer(ctx, options)
	if err != nil {
		s.firewallInDoubt = s.firewallInDoubt || cloudapi.Blames(err, "firewall_id")
		if j.NewAddress() != "" && cloudapi.Blames(err, "ipv4") {
			return s, addressRefused(err, j.NewAddress())
		}
		return s, d.learnFromRefusal(adviseOnUDP(j, err, ports...), s.path, ports)
	}
	s = state{Summary: nb, path: s.path, firewall: guarded, firewallAt: time.Now()}
	j.Notes.Attachments, j.Notes.UserFirewall = attached, j.Spec.FirewallID
	for _, c := range ports {
		opened := port{PortKey: c.PortKey, settings: c.settings, backends: c.backends}
		s.ports = append(s.ports, opened)
		noteUpload(j.Notes, opened, c.certificate)
	}
	s.ports = sortPorts(s.ports)
	if len(j.Notes.Certificates) > 0 {
		s = d.readFingerprints(ctx, j, s, ports)
	}
	return s, nil
}

// addressRefused names the field that the API's refusal is about.
func addressRefused(err error, asked string) error {
	problem := cloudapi.Explain(err, "No NodeBalancer can be created at %s, which spec.loadBalancerIP names", asked)
	problem.Reason, problem.Fix = balancer.AddressUnavailable, spec.AddressFix
	return balancer.Failure{Kind: balancer.Rejected, Problem: problem}
}

// createOptions also returns where in a VPC a success shows the NodeBalancer to be, or nil if it shows nothing.
func createOptions(j *job, tags []string, ports []portChange) (options api.NewNodeBalancer, attached *notes.VPCAttachments) {
	w := &j.Spec
	options.NodeBalancerCreateOptions = linodego.NodeBalancerCreateOptions{
		Label: &j.Name, Region: w.placement.Path.Region, Type: w.placement.Type, Tags: tags, ClientConnThrottle: &w.Throttle,
	}
	if reserved := cmp.Or(w.ReservedIPv4, j.NewAddress()); reserved != "" {
		options.IPv4 = &reserved
	}
	if side := w.placement.Backend; side.SubnetID != 0 {
		// The API takes backends in a subnet only if the NodeBalancer is in it.
		options.VPCs = []linodego.NodeBalancerVPCOptions{side.NodeBalancerVPCOptions}
		attached = &notes.VPCAttachments{Backend: notes.VPCAttachment{Subnet: side.SubnetID}}
		if !side.IPv4RangeAutoAssign {
			attached.Backend.IPv4 = side.IPv4Range
		}
	}
	if side := w.placement.Frontend; side.SubnetID != 0 {
		options.FrontendVPCs, attached = []linodego.NodeBalancerVPCOptions{side.NodeBalancerVPCOptions}, nil
	}
	for _, c := range ports {
		config := portOptions(c, port{})
		for _, b := range c.backends {
			config.Nodes = append(config.Nodes, backendOptions(b, w.placement.Path))
		}
		options.Configs = append(options.Configs, config)
	}
	return options, attached
}

// readFingerprints reads what the reply to a create lacks. Left unread, they cost at most one more upload.
func (d *driver) readFingerprints(ctx context.Context, j *job, s state, ports []portChange) state {
	configs, _ := d.client.Ports(ctx, s.ID)
	for _, config := range configs {
		read := portFrom(config)
		if i := slices.IndexFunc(ports, func(c portChange) bool { return c.PortKey == read.PortKey }); i >= 0 {
			read.backends = ports[i].backends
			s = s.with(read)
			noteUpload(j.Notes, read, ports[i].certificate)
		}
	}
	return s
}

// learnFromRefusal turns a refusal of one backend or one port into another try without it.
func (d *driver) learnFromRefusal(err error, path backend.Path, ports []portChange) error {
	if !cloudapi.Is(err, cloudapi.Rejected) || cloudapi.Blames(err, "label") {
		return err
	}
	if d.noteRefusals(err, path, func(port, backend int) []portBackend {
		for _, sent := range at(ports, port) {
			return at(sent.backends, backend)
		}
		return nil
	}) {
		return &balancer.Replan{}
	}
	var named, udp []balancer.PortKey
	for _, reason := range cloudapi.Reasons(err) {
		index, _, _ := fieldPath(reason.Field)
		for _, sent := range at(ports, index) {
			if !slices.Contains(named, sent.PortKey) {
				named = append(named, sent.PortKey)
			}
		}
	}
	for _, sent := range ports {
		if sent.UDP {
			udp = append(udp, sent.PortKey)
		}
	}
	// UDP is offered on some accounts and types only, and a clash of numbers may be blamed on either port.
	for _, blamed := range [][]balancer.PortKey{udp, named} {
		if len(blamed) > 0 && len(blamed) < len(ports) {
			return &balancer.Replan{Postponed: blamed}
		}
	}
	return err
}

// adviseOnUDP adds the fix to a refusal of UDP ports. They are sent all the same, since the API has been seen to take them.
func adviseOnUDP(j *job, err error, sent ...portChange) error {
	sentUDP := slices.ContainsFunc(sent, func(c portChange) bool { return c.UDP })
	overProtocol := slices.ContainsFunc(cloudapi.Reasons(err), func(reason cloudapi.Reason) bool {
		return strings.HasSuffix(reason.Field, "protocol") || strings.Contains(strings.ToLower(reason.Reason), "premium")
	})
	if !sentUDP || !overProtocol || j.Spec.placement.Type != linodego.NBTypeCommon {
		return err
	}
	return cloudapi.WithFix(err, "Linode offers UDP only on premium NodeBalancers, which cost more and need VPC or IPv6 backends: "+
		"set the nodebalancer-type annotation to premium, and create the Service anew if it has a NodeBalancer already")
}

func product(region string, plan linodego.NodeBalancerPlanType) string {
	return region + "/" + string(plan)
}
